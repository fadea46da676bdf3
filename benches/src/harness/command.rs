//! The command line: choosing, preparing and running benchmarks.

use std::process::ExitCode;
use std::thread;

use clap::Parser;

use super::{Benchmark, Comparison, Context, Group, Place, Result, ensure};

/// Times warplend against its baselines. A ratio above 1 means that warplend is faster.
#[derive(Parser)]
#[command(name = "warplend-bench")]
struct Options {
    /// Run the benchmarks whose name contains one of these, and the groups of these names
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// A filter must be a benchmark's whole name
    #[arg(long)]
    exact: bool,
    /// Print one JSON object for each benchmark
    #[arg(long)]
    json: bool,
    /// Only build the CUDA C++ baselines
    #[arg(long)]
    prepare: bool,
    /// Only print the names
    #[arg(long)]
    list: bool,
}

type Chosen = (&'static Group, &'static Benchmark);

impl Options {
    fn choose(&self, groups: &[&'static Group]) -> Result<Vec<Chosen>> {
        let matches = |filter: &str, (group, benchmark): Chosen| match self.exact {
            true => benchmark.name == filter,
            false => benchmark.name.contains(filter) || group.name == filter,
        };
        let mut all: Vec<Chosen> = groups
            .iter()
            .flat_map(|&group| group.benchmarks.iter().map(move |benchmark| (group, benchmark)))
            .collect();
        for filter in &self.filters {
            let found = all.iter().any(|&one| matches(filter, one));
            ensure!(found, "no benchmark matches `{filter}`: --list prints the names");
        }
        if !self.filters.is_empty() {
            all.retain(|&one| self.filters.iter().any(|filter| matches(filter, one)));
        }
        Ok(all)
    }
}

pub fn main(groups: &[&'static Group]) -> ExitCode {
    let options = Options::parse();
    let outcome = options.choose(groups).and_then(|chosen| {
        if options.list {
            chosen.iter().for_each(|(_, benchmark)| println!("{}", benchmark.name));
            Ok(())
        } else if options.prepare {
            prepare(&chosen)
        } else {
            run_all(&chosen, options.json)
        }
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Builds the baselines of the chosen groups side by side.
fn prepare(chosen: &[Chosen]) -> Result<()> {
    let mut groups: Vec<_> =
        chosen.iter().filter(|(_, b)| b.place == Place::Gpu).map(|(g, _)| g).collect();
    groups.dedup_by_key(|group| group.name);
    thread::scope(|scope| {
        let builds: Vec<_> = groups
            .iter()
            .filter_map(|group| Some((group.name, group.cuda.as_ref()?)))
            .map(|(name, source)| scope.spawn(move || source.build(name).map(drop)))
            .collect();
        builds.into_iter().try_for_each(|build| build.join().expect("a build panicked"))
    })
}

fn run_all(chosen: &[Chosen], json: bool) -> Result<()> {
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, so its times mean little: use --release");
    }
    let mut failed = Vec::new();
    for &(group, benchmark) in chosen {
        let outcome = Context::new(group, benchmark).and_then(|context| {
            print(benchmark, context.device.name(), &(benchmark.run)(&context)?, json)
        });
        if let Err(error) = outcome {
            eprintln!("{}: {error}", benchmark.name);
            failed.push(benchmark.name);
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

fn print(benchmark: &Benchmark, device: &str, cases: &[Comparison], json: bool) -> Result<()> {
    let worst = cases.iter().min_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    let worst = worst.ok_or("nothing was measured")?;
    let summary = if benchmark.is_mean { &Comparison::mean(cases) } else { worst };
    let name = benchmark.name;
    if json {
        let mut object = summary.to_json();
        object["name"] = name.into();
        object["device"] = device.into();
        object["cases"] = cases.iter().map(Comparison::to_json).collect();
        println!("{object}");
    } else {
        println!("{name:<24}{summary}");
        if cases.len() > 1 {
            cases.iter().for_each(|case| println!("{:<24}{case}", "  case"));
        }
    }
    Ok(())
}
