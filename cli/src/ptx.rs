//! Prints a kernel's PTX, from what a build has embedded.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::Result;

pub fn print(wanted: &str, arguments: &[String]) -> Result<()> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    let output = cargo
        .args(["build", "--message-format=json-render-diagnostics"])
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("the build failed".into());
    }
    let mut kernels = BTreeSet::new();
    for message in String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
    {
        let files = message["filenames"].as_array().into_iter().flatten().filter_map(Value::as_str);
        for file in files.filter(|file| {
            message["executable"] == *file
                || file.ends_with(".rlib")
                    && message["manifest_path"].as_str().is_some_and(uses_warplend)
        }) {
            kernels.extend(
                warplend_compiler::embedded_kernels(&std::fs::read(file)?)
                    .into_iter()
                    .map(|kernel| (kernel.name, kernel.ptx)),
            );
        }
    }
    let is_wanted = |name: &str| {
        [name, name.split('<').next().unwrap_or(name)]
            .iter()
            .any(|name| *name == wanted || name.ends_with(&format!("::{wanted}")))
    };
    let text: String =
        kernels.iter().filter(|(name, _)| is_wanted(name)).map(|(_, ptx)| ptx.as_str()).collect();
    if text.is_empty() {
        let names: Vec<_> = kernels.iter().map(|(name, _)| name.as_str()).collect();
        return Err(format!("the build has no kernel `{wanted}`, only [{}]; a program leaves out those that it never launches", names.join(", ")).into());
    }
    // A closed pipe, as behind `head`, is no failure.
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(())
}

fn uses_warplend(manifest: &str) -> bool {
    std::fs::read_to_string(manifest)
        .is_ok_and(|text| text.contains("warplend") || text.contains("workspace"))
}
