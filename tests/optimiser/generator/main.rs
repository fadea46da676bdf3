//! Writes one random kernel for each seed, and one of traps, with the optimiser and without it.

mod accesses;
mod arrays;
mod expressions;
mod kernel;
mod loops;
mod statements;
mod traps;
mod writer;

use std::fmt::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

use kernel::Kernel;

const VARIABLE: &str = "WARPLEND_KERNEL_SEEDS";

fn seeds() -> Range<u64> {
    let Ok(range) = env::var(VARIABLE) else { return 0..12 };
    let ends = range.split_once("..").and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
    let (start, end) = ends.unwrap_or_else(|| panic!("{VARIABLE} is a range, such as 100..150"));
    start..end
}

/// Some kernels also get copies in which a few of their parameters are constants.
fn options(seed: u64) -> &'static str {
    if seed % 7 == 3 { "(constants(b, s))" } else { "" }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    let (mut modules, mut list) = (String::new(), String::new());
    let random = seeds().map(|seed| (seed.to_string(), seed, options(seed), Kernel::random(seed)));
    // The seed also chooses the arguments.
    let traps = ("traps".to_owned(), seeds().start, "", Kernel::of_traps());
    for (name, seed, options, kernel) in [traps].into_iter().chain(random) {
        let Kernel { text, is_matrix, is_zipped, races } = kernel;
        // The two files differ in one line, so a panic has the same place in both.
        for (build, option) in [("optimised", options), ("reference", "(optimise = false)")] {
            let path = folder.join(format!("{build}_{name}.rs"));
            fs::write(&path, format!("use crate::support::*;\n#[kernel{option}]\n{text}"))?;
            writeln!(modules, "#[path = {path:?}]\nmod {build}_{name};")?;
        }
        writeln!(
            list,
            "    Subject {{ name: {name:?}, seed: {seed}, is_matrix: {is_matrix}, is_zipped: {is_zipped}, \
             races: &{races:?}, optimised: build!(optimised_{name}, {is_matrix}), \
             reference: build!(reference_{name}, {is_matrix}) }},"
        )?;
    }
    let index = format!("{modules}\npub static SUBJECTS: &[Subject] = &[\n{list}];\n");
    Ok(fs::write(folder.join("subjects.rs"), index)?)
}
