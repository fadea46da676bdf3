//! What of other crates exists on the GPU.

use crate::Invocation;

/// The modules of `std` that `core` lacks.
const STD_ONLY: [&str; 15] = [
    "backtrace",
    "boxed",
    "collections",
    "env",
    "fs",
    "io",
    "net",
    "os",
    "path",
    "process",
    "rc",
    "string",
    "thread",
    "vec",
    "thread_local",
];
/// The traits of `warplend` that have methods for kernels.
const RUNTIME_TRAITS: [&str; 7] =
    ["FloatExt", "HalfBits", "SliceExt", "Pod", "Zeroable", "Float16", "Multiply"];

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Core,
    Runtime,
    Dependency,
    /// It is on the host only.
    Missing,
}

/// `path` starts with a crate's name.
pub fn origin(invocation: &Invocation, path: &[&str]) -> Origin {
    match *path {
        ["std", module, ..] if STD_ONLY.contains(&module) => Origin::Missing,
        ["std", "sync", item, ..] if item != "atomic" => Origin::Missing,
        ["std", "time", item, ..] if item != "Duration" => Origin::Missing,
        ["std" | "core", ..] => Origin::Core,
        [name, ..] if invocation.dependencies.contains(name) => Origin::Dependency,
        [name, ..] if invocation.runtime_names().contains(&name) => Origin::Runtime,
        _ => Origin::Missing,
    }
}

/// Whether importing `path` may bring methods into scope on the GPU.
pub fn may_be_trait(invocation: &Invocation, path: &[&str]) -> bool {
    let name = path.last().copied().unwrap_or_default();
    match origin(invocation, path) {
        Origin::Core | Origin::Dependency => {
            super::syntax::is_capitalised(name) && name != name.to_uppercase()
        }
        Origin::Runtime => RUNTIME_TRAITS.contains(&name),
        Origin::Missing => false,
    }
}

/// Why a path whose origin is missing cannot be used.
pub fn explain(path: &[&str]) -> String {
    match path.first() {
        Some(&("std" | "alloc")) | None => {
            format!("`{}` does not exist on the GPU, where there is only `core`", path.join("::"))
        }
        Some(name) => format!(
            "the crate `{name}` is not built for the GPU; if it is `no_std`, add `device-dependencies = [\"{name}\"]` under `[package.metadata.warplend]` in Cargo.toml"
        ),
    }
}
