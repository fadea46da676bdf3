//! Assembles every kernel's PTX, which finds what a GPU's driver would refuse without needing one.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use rayon::prelude::*;

use crate::{Result, cargo};

pub fn assemble_all() -> Result<()> {
    Command::new("ptxas").arg("--version").output().map_err(|error| {
        format!("cannot run ptxas ({error}): put the CUDA toolkit or conda-forge's cuda-nvcc-tools on PATH")
    })?;

    // Keyed by text, because a library's kernels are also in each program that uses it.
    let mut kernels = BTreeMap::new();
    for artifact in cargo::build(&["build", "--workspace", "--bins", "--examples", "--tests"])? {
        if artifact.kind != "proc-macro" && artifact.name != "warplend_compiler" {
            for kernel in warplend_compiler::embedded_kernels(&fs::read(&artifact.path)?) {
                kernels.insert(kernel.ptx, kernel.name);
            }
        }
    }
    if kernels.is_empty() {
        return Err("the build holds no kernels".into());
    }

    let failures: Vec<_> = kernels
        .par_iter()
        .filter_map(|(ptx, name)| assemble(ptx).err().map(|error| format!("{name}: {error}")))
        .collect();
    if !failures.is_empty() {
        let (failed, all) = (failures.len(), kernels.len());
        return Err(
            format!("ptxas refused {failed} of {all} kernels\n{}", failures.join("\n")).into()
        );
    }
    println!("ptxas assembled {} kernels", kernels.len());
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
