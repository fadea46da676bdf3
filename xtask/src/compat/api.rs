//! Compares the present API with the release's.
//!
//! cargo-semver-checks takes longer to build than CI can spare. It also sees neither the types in a
//! signature nor what `warplend` re-exports from its inner crates.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::promises::{Crates, Promises};
use crate::{Result, cargo};

/// The crates that users depend on, and those whose items they re-export.
const PUBLIC: [&str; 4] =
    ["warplend", "warplend_kernels", "warplend_algorithms", "warplend_random"];
const INNER: [&str; 2] = ["warplend_device", "warplend_macros"];

/// Signatures that differ from the release's only in taking more types.
const WIDENED: [&str; 13] = [
    // An operand may be a buffer or a view, besides a `Vector`.
    "function warplend_kernels::Vector::axpby",
    "function warplend_kernels::Vector::axpy",
    "function warplend_kernels::Vector::aypx",
    "function warplend_kernels::Vector::copy_from",
    "function warplend_kernels::Vector::div_assign",
    "function warplend_kernels::Vector::dot",
    "function warplend_kernels::Vector::dot_into",
    "function warplend_kernels::Vector::mul_assign",
    "function warplend_kernels::Vector::pointwise_div",
    "function warplend_kernels::Vector::pointwise_mul",
    "function warplend_kernels::Vector::waxpy",
    // The elements may be `f64`, besides `f32`.
    "function warplend_kernels::dense::gemm",
    "function warplend_kernels::dense::softmax_rows",
];

/// `warplend` explains why these cannot be exported by name.
const THROUGH_GLOBS: [&str; 2] = ["warplend::Pod", "warplend::Zeroable"];

pub fn compare(release: &Path, target: &Path) -> Result<()> {
    let released = promises_in(release, target)?;
    let present = promises_in(&cargo::workspace(), target)?;

    let changed: BTreeSet<_> =
        released.all.difference(&present.all).map(|it| &*it.subject).collect();
    let globbed: BTreeSet<_> = present.through_globs.iter().map(String::as_str).collect();
    let widened = BTreeSet::from(WIDENED);
    let mut faults = Vec::new();
    for subject in &changed {
        if !widened.contains(subject) || !present.all.iter().any(|it| it.subject == *subject) {
            faults.push(format!("changed or gone: {subject}"));
        }
    }
    faults.extend(widened.difference(&changed).map(|it| format!("listed, but unchanged: {it}")));
    faults.extend(
        globbed.difference(&THROUGH_GLOBS.into()).map(|it| format!("through a glob: {it}")),
    );
    if !faults.is_empty() {
        let advice = "If a signature only accepts more than before, list it as `WIDENED`";
        return Err(
            format!("the API is at fault\n{}\n{advice} in {}", faults.join("\n"), file!()).into()
        );
    }
    println!("The {} promises of the release's API hold", released.all.len());
    Ok(())
}

fn promises_in(workspace: &Path, target: &Path) -> Result<Promises> {
    let lock = fs::read_to_string(workspace.join("Cargo.lock"))?;
    let package = |name: &str| name.replace('_', "-");
    let exists = |name: &&str| lock.contains(&format!("name = \"{}\"", package(name)));
    let names: Vec<_> = PUBLIC.into_iter().chain(INNER).filter(exists).collect();

    // Both workspaces write files of the same names, so neither's may pass for fresh.
    let output = target.join("doc");
    let _ = fs::remove_dir_all(&output);
    let mut doc = cargo::command(&["doc", "--quiet", "--no-deps"]);
    doc.args(names.iter().map(|name| format!("--package={}", package(name))));
    doc.arg("--features=warplend/ndarray,warplend/rust-cuda");
    // No kernel is compiled, so optimising the compiler would be a waste.
    doc.arg("--config=profile.dev.package.warplend-compiler.opt-level=0");
    doc.env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json").env("RUSTC_BOOTSTRAP", "1");
    cargo::succeed(doc.current_dir(workspace).env("CARGO_TARGET_DIR", target))?;

    let mut crates = Crates::new();
    for name in names {
        let json = fs::read(output.join(name).with_extension("json"))?;
        crates.insert(name.to_owned(), serde_json::from_slice(&json)?);
    }
    Ok(Promises::of(&crates, &PUBLIC))
}
