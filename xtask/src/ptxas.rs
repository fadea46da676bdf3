//! Assembles the PTX that can reach a driver, which finds what one would refuse without a GPU.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use rayon::prelude::*;
use serde_json::Value;

use crate::cargo::{self, Artifact};
use crate::{Result, mpi};

/// The example that prints what expressions and fusion write at run time.
const GENERATOR: &str = "generated_ptx";

/// A body of more lines takes ptxas up to many seconds. Such a kernel is not tried with the other
/// starts, which are alike for all kernels.
const LONG: usize = 1000;

/// Names, keyed by text, because a library's kernels are also in each program that uses it.
type Modules = BTreeMap<String, String>;

pub fn assemble_all() -> Result<()> {
    Command::new("ptxas").arg("--version").output().map_err(|error| {
        format!("cannot run ptxas ({error}): put the CUDA toolkit or conda-forge's cuda-nvcc-tools on PATH")
    })?;
    let mut artifacts = cargo::build(&["build", "--workspace", "--bins", "--examples", "--tests"])?;
    if mpi::is_installed("kernels") {
        artifacts.extend(cargo::build(&["build", mpi::MANIFEST, "--examples", "--tests"])?);
    }
    let sources = [
        ("kernels", embedded(&artifacts)?),
        ("hand-written files", hand_written(&cargo::workspace())?),
        ("expressions", generated(&artifacts, "expressions")?),
        ("fusion", generated(&artifacts, "fusion")?),
    ];
    sources.iter().try_for_each(|(source, modules)| assemble_each(source, modules))
}

fn embedded(artifacts: &[Artifact]) -> Result<Modules> {
    let mut modules = Modules::new();
    for artifact in artifacts {
        if artifact.kind != "proc-macro" && artifact.name != "warplend_compiler" {
            for kernel in warplend_compiler::embedded_kernels(&fs::read(&artifact.path)?) {
                if let Some(warning) = kernel.warnings().pop() {
                    return Err(warning.into());
                }
                let mut texts: Vec<_> = kernel.bodies().into_iter().map(|(_, ptx)| ptx).collect();
                let is_short = texts.iter().all(|ptx| ptx.lines().count() <= LONG);
                // The tests have hundreds of kernels, whose starts and rarer bodies differ little.
                match (artifact.is_test, is_short) {
                    (true, false) => texts.truncate(1),
                    (false, true) => texts.extend(kernel.other_starts()),
                    _ => {}
                }
                modules.extend(texts.into_iter().map(|ptx| (ptx, kernel.name.clone())));
            }
        }
    }
    Ok(modules)
}

/// The `.ptx` files under a folder, apart from those in hidden folders and in cargo's output.
fn hand_written(folder: &Path) -> Result<Modules> {
    let mut modules = Modules::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.ends_with(".ptx") {
            modules.insert(fs::read_to_string(&path)?, path.display().to_string());
        } else if entry.file_type()?.is_dir() && name != "target" && !name.starts_with('.') {
            modules.extend(hand_written(&path)?);
        }
    }
    Ok(modules)
}

fn generated(artifacts: &[Artifact], source: &str) -> Result<Modules> {
    let generator = artifacts.iter().find(|it| it.name == GENERATOR && !it.is_test);
    let generator = generator.ok_or(format!("the build has no `{GENERATOR}`"))?;
    let output = Command::new(&generator.path).output()?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(format!("`{GENERATOR}` failed:\n{log}").into());
    }
    let mut modules = Modules::new();
    for line in String::from_utf8(output.stdout)?.lines() {
        let module: Value = serde_json::from_str(line)?;
        let field = |name: &str| module[name].as_str().unwrap_or_default().to_owned();
        if field("source") == source {
            modules.insert(field("ptx"), field("name"));
        }
    }
    Ok(modules)
}

fn assemble_each(source: &str, modules: &Modules) -> Result<()> {
    if modules.is_empty() {
        return Err(format!("no PTX came from {source}").into());
    }
    let failures: Vec<_> = modules
        .par_iter()
        .filter_map(|(ptx, name)| assemble(ptx).err().map(|error| format!("{name}: {error}")))
        .collect();
    if !failures.is_empty() {
        let (failed, all, log) = (failures.len(), modules.len(), failures.join("\n"));
        return Err(format!("ptxas refused {failed} of {all} modules of {source}\n{log}").into());
    }
    println!("ptxas assembled {} modules of {source}", modules.len());
    Ok(())
}

fn assemble(ptx: &str) -> Result<()> {
    let target = ptx.lines().find_map(|line| line.strip_prefix(".target "));
    let target = target.and_then(|rest| rest.split(',').next()).ok_or("the PTX names no target")?;
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("kernel.ptx"), ptx)?;
    let output = Command::new("ptxas")
        .current_dir(&folder)
        .args(["--gpu-name", target.trim(), "kernel.ptx", "--output-file", "kernel.cubin"])
        .output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}
