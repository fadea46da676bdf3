//! Collects stripped programs, and a script that runs them, for a machine with a GPU and no Rust.

use std::fs;
use std::path::Path;
use std::process::Command;

use clap::ValueEnum;

use crate::cargo::{self, Artifact};
use crate::{Result, mpi};

const MIB: u64 = 1 << 20;
/// The test programs that use a device. The others need cargo and rustc.
const DEVICE_TESTS: [&str; 6] =
    ["language", "runtime", "library", "optimiser", "warplend", "ranks"];

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    Tests,
    /// The tutorial's programs, and a project that launches the open kernels of a library from git
    Projects,
    Examples,
    Benchmarks,
    /// The tests of warplend-mpi
    Mpi,
    /// Its examples, one of which is its benchmark
    MpiExamples,
}

impl Part {
    fn folder(self) -> &'static str {
        match self {
            Self::Tests => "tests",
            Self::Projects => "projects",
            Self::Examples => "examples",
            Self::Benchmarks => "benchmarks",
            // The tests look for the examples where cargo would have put them.
            Self::Mpi => "mpi/deps",
            Self::MpiExamples => "mpi/examples",
        }
    }

    fn build(self) -> Result<Vec<Artifact>> {
        let arguments: &[&str] = match self {
            Self::Tests => &["test", "--workspace", "--tests", "--no-run"],
            Self::Projects => return Ok(Vec::new()),
            Self::Examples => &["build", "--release", "--package=warplend-examples", "--bins"],
            Self::Benchmarks => &["build", "--release", "--package=warplend-bench"],
            Self::Mpi | Self::MpiExamples if !mpi::is_installed("programs") => {
                return Ok(Vec::new());
            }
            Self::Mpi => &["test", mpi::MANIFEST, "--no-run"],
            Self::MpiExamples => &["build", mpi::MANIFEST, "--release", "--examples"],
        };
        let mut artifacts = cargo::build(arguments)?;
        artifacts.retain(|artifact| match self {
            Self::MpiExamples => artifact.kind == "example",
            Self::Tests | Self::Mpi => {
                artifact.is_test && DEVICE_TESTS.contains(&artifact.name.as_str())
            }
            _ => artifact.kind == "bin",
        });
        Ok(artifacts)
    }
}

pub fn collect(bundle: &Path, only: &[Part]) -> Result<()> {
    let mut bytes = 0;
    for part in if only.is_empty() { Part::value_variants() } else { only } {
        let folder = bundle.join(part.folder());
        fs::create_dir_all(&folder)?;
        if matches!(part, Part::Projects) {
            bytes += export_projects(&folder)?;
        }
        for artifact in part.build()? {
            bytes += strip(&artifact.path, &folder.join(&artifact.name))?;
        }
    }
    // Copying keeps the script executable.
    let script = bundle.join("run.sh");
    fs::copy(cargo::workspace().join("xtask/run.sh"), &script)?;
    fs::copy(cargo::workspace().join("mpi/tests/loopback.env"), bundle.join("loopback.env"))?;

    let size = bytes.div_ceil(MIB);
    println!("The bundle takes {size} MiB. `{} --help` says how to run it.", script.display());
    Ok(())
}

/// Runs the tests that build them, which leave their programs in `folder`. Gives their size.
fn export_projects(folder: &Path) -> Result<u64> {
    let mut test = cargo::command(&["test", "--workspace", "--test=builds", "--"]);
    test.args(["generics::a_library_from_git", "tutorial::"]);
    cargo::succeed(test.env("WARPLEND_PROGRAMS", std::path::absolute(folder)?))?;
    fs::read_dir(folder)?.map(|file| Ok(file?.metadata()?.len())).sum()
}

/// Copies a program without its symbols, and gives the new size.
fn strip(from: &Path, to: &Path) -> Result<u64> {
    let status = Command::new("strip").arg("-o").arg(to).arg(from).status();
    if !status.map_err(|error| format!("cannot run strip ({error}): install binutils"))?.success() {
        return Err(format!("strip failed on {}", from.display()).into());
    }
    Ok(fs::metadata(to)?.len())
}
