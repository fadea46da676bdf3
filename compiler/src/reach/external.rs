//! Libraries whose source is not read, and what of them the GPU has.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use warplend_device::__private::SOURCE_DIR;

use super::lexer::Tokens;
use super::syntax::{Path, is_capitalised};
use super::unread;
use crate::host::{Artifact, Invocation};

/// The modules of `std` that `core` lacks. The list only saves a failed attempt without `std`.
const STD_ONLY: [&str; 14] = [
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
];
/// The traits in those modules, besides `std::os`'s, whose names all end in `Ext`.
const STD_TRAITS: [&str; 8] =
    ["BufRead", "IsTerminal", "Read", "Seek", "Termination", "ToSocketAddrs", "ToString", "Write"];
/// The names that those modules give to types of `core`'s, besides numbers and network addresses.
const STD_ALIASES: [&str; 4] = ["Bound", "ParseError", "HANDLE", "SOCKET"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Library {
    Core,
    /// `std` together with `alloc`.
    Std,
    /// warplend, as far as the device crate stands in for it.
    Runtime,
    /// The rest of warplend.
    HostOnly,
    Bytemuck,
    Crate(Artifact),
}

impl Library {
    pub fn of(artifact: Artifact) -> Self {
        match artifact.name() {
            "warplend" | "warplend_device" => Self::Runtime,
            "bytemuck" => Self::Bytemuck,
            _ => Self::Crate(artifact),
        }
    }

    /// Whether it is built for the GPU only if a kernel needs it.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::Std | Self::Crate(_))
    }
}

/// Something in a library. The path starts with the name by which the library was reached.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct External {
    pub root: Library,
    pub path: Path,
}

/// Whether the device crate's `lib.rs` has this word. That file names all that the crate offers at
/// its root, in its prelude and to macros.
fn is_in_device_crate(name: &str) -> bool {
    static WORDS: LazyLock<Option<BTreeSet<&str>>> = LazyLock::new(|| {
        let tokens = Tokens::new(std::fs::read_to_string(format!("{SOURCE_DIR}/src/lib.rs")).ok()?);
        Some(tokens.words(tokens.all()).collect())
    });
    WORDS.as_ref().is_none_or(|words| words.contains(name))
}

impl External {
    pub fn member(&self, name: &'static str) -> Self {
        Self { root: self.root, path: [&self.path[..], &[name]].concat() }
    }

    /// The library that must be built for it.
    pub fn library(&self) -> Library {
        match (self.root, &self.path[..]) {
            (Library::Std, ["alloc", ..] | [_, "format", ..]) => Library::Std,
            // The writer turns these into the device crate's.
            (Library::Std, [_, "io", "_print" | "_eprint"]) => Library::Core,
            (Library::Std, [_, module, ..]) if STD_ONLY.contains(module) => Library::Std,
            (Library::Std, [_, "sync", item, ..]) if *item != "atomic" => Library::Std,
            (Library::Std, [_, "time", item, ..]) if *item != "Duration" => Library::Std,
            (Library::Std, _) => Library::Core,
            (Library::Runtime, [_, "prelude" | "__private", name, ..] | [_, name, ..])
                if !is_in_device_crate(name) =>
            {
                Library::HostOnly
            }
            (root, _) => root,
        }
    }

    /// Whether it may be another name for a type that is not its library's.
    pub fn may_be_alias(&self, invocation: &Invocation) -> bool {
        let name = self.path.last().copied().unwrap_or_default();
        match self.library() {
            Library::Crate(artifact) => !unread::is_own_type(artifact, name, invocation),
            Library::Core | Library::Std => {
                !is_capitalised(name)
                    || name.starts_with("Raw")
                    || name.contains("Addr")
                    || STD_ALIASES.contains(&name)
            }
            _ => false,
        }
    }

    /// Whether importing it may bring methods into scope.
    pub fn may_be_trait(&self) -> bool {
        let name = self.path.last().copied().unwrap_or_default();
        match self.library() {
            // Its traits are sealed, and only the host's types have them.
            Library::HostOnly => false,
            Library::Std if self.path[0] == "std" => {
                name.ends_with("Ext") || STD_TRAITS.contains(&name)
            }
            _ => is_capitalised(name),
        }
    }
}

/// Whether a path that names nothing in the crate is `std`'s prelude's, and not `core`'s.
pub fn is_in_std_prelude(path: &[&str], is_macro: bool) -> bool {
    match path[0] {
        "vec" | "format" => is_macro,
        name => matches!(name, "Vec" | "String" | "Box" | "ToString" | "ToOwned"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn library(root: Library, path: &'static str) -> Library {
        External { root, path: path.split("::").collect() }.library()
    }

    #[test]
    fn std_is_needed_only_for_what_core_lacks() {
        for path in ["std::ops::Add", "std::sync::atomic::Ordering", "std::time::Duration"] {
            assert_eq!(library(Library::Std, path), Library::Core, "{path}");
        }
        for path in ["std::vec::Vec", "std::sync::Arc", "std::time::Instant", "alloc::fmt"] {
            assert_eq!(library(Library::Std, path), Library::Std, "{path}");
        }
    }

    #[test]
    fn the_device_crate_has_a_part_of_warplend() {
        for path in ["gpu::Thread", "gpu::prelude::Cells", "gpu::prelude", "gpu::hardware::Cluster"]
        {
            assert_eq!(library(Library::Runtime, path), Library::Runtime, "{path}");
        }
        for path in ["gpu::Stream", "gpu::prelude::Device", "gpu::__private::Call"] {
            assert_eq!(library(Library::Runtime, path), Library::HostOnly, "{path}");
        }
    }
}
