//! Draws the manual's plots from the output of `warplend-bench --json cg_sweep`.

// Depending on the examples would make every chore compile their kernels first.
#[path = "../../examples/src/plot.rs"]
mod plot;

use std::fs;
use std::path::Path;

use plot::{Axis, Plot};
use serde_json::Value;

use crate::Result;

const ITERATIONS: f64 = 20.0;

/// One size of the sweep, with both solvers' times in milliseconds.
struct Case {
    rows: f64,
    entries: f64,
    ours: f64,
    synchronous: f64,
}

impl Case {
    fn parse(case: &Value) -> Option<Self> {
        let mut counts = case["case"].as_str()?.split(' ').filter_map(|word| word.parse().ok());
        Some(Self {
            rows: counts.next()?,
            entries: counts.next()?,
            ours: case["ours"].as_f64()?,
            synchronous: case["baseline"].as_f64()?,
        })
    }

    /// An iteration has a product, three dots, three updates and a Jacobi scaling.
    fn gigaflops(&self, milliseconds: f64) -> f64 {
        ITERATIONS * (2.0 * self.entries + 13.0 * self.rows) / milliseconds / 1e6
    }
}

pub fn draw(results: &Path) -> Result<()> {
    let text = fs::read_to_string(results)
        .map_err(|error| format!("cannot read {}: {error}", results.display()))?;
    let cases: Vec<Case> = text
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find(|result| result["name"] == "cg_sweep")
        .and_then(|sweep| sweep["cases"].as_array()?.iter().map(Case::parse).collect())
        .ok_or("the file lacks the output of `warplend-bench --json cg_sweep`")?;

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/plots");
    fs::create_dir_all(&folder)?;
    let both = |title, y_axis, figure: fn(&Case, f64) -> f64| {
        let mut plot = Plot::new(title, Axis::log("non-zeros"), y_axis);
        plot.line("warplend", cases.iter().map(|c| (c.entries, figure(c, c.ours))));
        plot.line("synchronous CG", cases.iter().map(|c| (c.entries, figure(c, c.synchronous))));
        plot
    };
    both("Time to solution", Axis::log("ms"), |_, time| time).save(folder.join("cg-time.svg"))?;
    both("Rate", Axis::log("GFLOP/s"), Case::gigaflops).save(folder.join("cg-flops.svg"))?;

    let mut ratio =
        Plot::new("Ratio to the synchronous CG", Axis::log("non-zeros"), Axis::linear("ratio"));
    ratio.line("warplend", cases.iter().map(|c| (c.entries, c.synchronous / c.ours)));
    Ok(ratio.save(folder.join("cg-ratio.svg"))?)
}
