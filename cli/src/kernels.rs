//! Tells of the kernels that a build has embedded.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;

use serde_json::Value;
use warplend_compiler::Embedded;

use crate::{Result, cargo};

/// Builds the current package, and gives the kernels that `wanted` names.
fn find(wanted: &str, arguments: &[String]) -> Result<Vec<Embedded>> {
    let output = cargo()
        .args(["build", "--message-format=json-render-diagnostics"])
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("the build failed".into());
    }
    let mut kernels = BTreeMap::new();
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
                    .map(|kernel| ((kernel.name.clone(), kernel.bodies()), kernel)),
            );
        }
    }
    let is_wanted = |name: &str| {
        [name, name.split('<').next().unwrap_or(name)]
            .iter()
            .any(|name| *name == wanted || name.ends_with(&format!("::{wanted}")))
    };
    let (found, others): (Vec<_>, Vec<_>) =
        kernels.into_values().partition(|it| is_wanted(&it.name));
    if found.is_empty() {
        let mut names: Vec<_> = others.iter().map(|it| it.name.as_str()).collect();
        names.dedup();
        return Err(format!("the build has no kernel `{wanted}`, only [{}]; a program leaves out those that it never launches", names.join(", ")).into());
    }
    Ok(found)
}

/// A closed pipe, as behind `head`, is no failure.
fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

pub fn print_ptx(wanted: &str, variant: Option<&str>, arguments: &[String]) -> Result<()> {
    for kernel in find(wanted, arguments)? {
        let bodies = kernel.bodies();
        let names = bodies.iter().map(|it| it.0.as_str()).collect::<Vec<_>>().join(", ");
        let Some((name, ptx)) = bodies.iter().find(|it| variant.is_none_or(|name| name == it.0))
        else {
            let variant = variant.unwrap_or_default();
            return Err(
                format!("`{}` has no variant `{variant}`, only [{names}]", kernel.name).into()
            );
        };
        eprintln!("`{}`, variant `{name}` of [{names}]", kernel.name);
        print(ptx);
    }
    Ok(())
}

pub fn print_findings(wanted: &str, arguments: &[String]) -> Result<()> {
    for kernel in find(wanted, arguments)? {
        let findings = kernel.findings();
        let verdict = match (kernel.is_optimised(), &*findings) {
            (false, _) => {
                "is not optimised, so nothing is known of it; remove `optimise = false`, or see `cargo warplend doctor`"
            }
            (true, []) => "has no check in a loop, and no array in local memory",
            (true, _) => "has",
        };
        print(&format!("`{}` {verdict}\n", kernel.name));
        findings.iter().for_each(|(file, line, what)| print(&format!("  {file}:{line}: {what}\n")));
    }
    Ok(())
}

fn uses_warplend(manifest: &str) -> bool {
    std::fs::read_to_string(manifest)
        .is_ok_and(|text| text.contains("warplend") || text.contains("workspace"))
}
