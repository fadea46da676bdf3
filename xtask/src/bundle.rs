//! Collects stripped programs, and a script that runs them, for a machine with a GPU and no Rust.

use std::fs;
use std::path::Path;
use std::process::Command;

use clap::ValueEnum;

use crate::Result;
use crate::cargo::{self, Artifact};

const MIB: u64 = 1 << 20;
/// The test programs that use a device. The others need cargo and rustc.
const DEVICE_TESTS: [&str; 6] =
    ["language", "runtime", "library", "optimiser", "warplend", "warplend_kernels"];

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    Tests,
    Examples,
    Benchmarks,
}

impl Part {
    fn folder(self) -> &'static str {
        match self {
            Self::Tests => "tests",
            Self::Examples => "examples",
            Self::Benchmarks => "benchmarks",
        }
    }

    fn build(self) -> Result<Vec<Artifact>> {
        let arguments: &[&str] = match self {
            Self::Tests => &["test", "--workspace", "--tests", "--no-run"],
            Self::Examples => &["build", "--release", "--package=warplend-examples", "--bins"],
            Self::Benchmarks => &["build", "--release", "--package=warplend-bench"],
        };
        let mut artifacts = cargo::build(arguments)?;
        artifacts.retain(|artifact| match self {
            Self::Tests => artifact.is_test && DEVICE_TESTS.contains(&artifact.name.as_str()),
            Self::Examples => artifact.kind == "bin",
            Self::Benchmarks => artifact.kind == "bin",
        });
        Ok(artifacts)
    }
}

pub fn collect(bundle: &Path, only: &[Part]) -> Result<()> {
    let mut bytes = 0;
    for part in if only.is_empty() { Part::value_variants() } else { only } {
        let folder = bundle.join(part.folder());
        fs::create_dir_all(&folder)?;
        for artifact in part.build()? {
            bytes += strip(&artifact.path, &folder.join(&artifact.name))?;
        }
    }
    // Copying keeps the script executable.
    let script = bundle.join("run.sh");
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("run.sh"), &script)?;

    let size = bytes.div_ceil(MIB);
    println!("The bundle takes {size} MiB. `{} --help` says how to run it.", script.display());
    Ok(())
}

/// Copies a program without its symbols, and gives the new size.
fn strip(from: &Path, to: &Path) -> Result<u64> {
    let status = Command::new("strip").arg("-o").arg(to).arg(from).status();
    if !status.map_err(|error| format!("cannot run strip ({error}): install binutils"))?.success() {
        return Err(format!("strip failed on {}", from.display()).into());
    }
    Ok(fs::metadata(to)?.len())
}
