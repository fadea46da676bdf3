//! The repository's chores, run as `cargo xtask`.

mod bundle;
mod cargo;
mod compat;
mod mpi;
mod plots;
mod ptxas;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The chores of the warplend repository. Each first makes sure of rust-src.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Get the standard library's sources, which kernels are compiled against
    Setup,
    /// Run the first program
    Demo,
    /// Run all tests, on the device that WARPLEND_DEVICE names
    Test {
        /// Passed on to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Assemble the PTX that can reach a driver with ptxas, which must be on PATH
    Ptxas,
    /// Check that the last release's API, examples and tests still hold
    Compat,
    /// Draw the manual's plots of CG
    Plots {
        /// The output of `warplend-bench --json cg_sweep`
        #[arg(value_name = "FILE")]
        results: PathBuf,
    },
    /// Collect the tests, examples and benchmarks for a GPU machine that has no Rust
    Bundle {
        /// The folder to fill
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Collect only these parts
        #[arg(long, value_delimiter = ',')]
        only: Vec<bundle::Part>,
    },
}

fn perform(task: Task) -> Result<()> {
    let sources = warplend_compiler::setup().map_err(|error| error.to_string())?;
    match task {
        Task::Setup => {
            println!("The standard library's sources are in {}", sources.display());
            Ok(())
        }
        Task::Demo => cargo::run(&["run", "--package", "warplend-examples", "--bin", "saxpy"]),
        Task::Test { arguments } => {
            let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
            let test = |chosen| {
                cargo::run(&[&["test", chosen, "--no-fail-fast"], &arguments[..]].concat())
            };
            // Targets and packages that the arguments name are the main workspace's.
            let names_targets = |it: &&str| {
                ["--test", "--bin", "--package", "-p"].iter().any(|flag| it.starts_with(flag))
            };
            let is_narrowed = arguments.iter().take_while(|it| **it != "--").any(names_targets);
            let outcome = test("--workspace");
            outcome.and(if !is_narrowed && mpi::is_installed("tests") {
                test(mpi::MANIFEST)
            } else {
                Ok(())
            })
        }
        Task::Ptxas => ptxas::assemble_all(),
        Task::Compat => compat::check(),
        Task::Plots { results } => plots::draw(&results),
        Task::Bundle { folder, only } => bundle::collect(&folder, &only),
    }
}

fn main() -> ExitCode {
    match perform(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
