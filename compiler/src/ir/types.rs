//! Sums up a type from its debug information, which shows every field and variant, even private ones.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::metadata::Metadata;
use crate::reach::SELF;

/// The prefix of the name of a probe: a static that points to a type to sum up. A hexadecimal key
/// follows.
pub const TYPE_PROBE: &str = "__WARPLEND_TYPE_";

/// What one build makes of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    /// The key of its probe.
    pub key: u64,
    /// Equal for types with the same fields and variants in the same places.
    pub summary: u64,
    /// Whether it holds a reference, a pointer or a handle of warplend's.
    pub has_pointer: bool,
}

pub fn definitions(ir: &str) -> Vec<Definition> {
    let metadata = Metadata::of(ir);
    let define = |(key, pointee)| {
        let (summary, has_pointer) = summary(&metadata, pointee, true);
        Definition { key, summary, has_pointer }
    };
    probed(&metadata).map(define).collect()
}

/// The key of each probe, and the type that it points to.
pub fn probed<'a>(metadata: &Metadata<'a>) -> impl Iterator<Item = (u64, &'a str)> {
    let variables = metadata.0.iter().filter(|(_, text)| text.contains("!DIGlobalVariable("));
    variables.filter_map(|(node, _)| {
        let key = metadata.field(node, "name")?.strip_prefix(TYPE_PROBE)?;
        let pointee = metadata.field(metadata.field(node, "type")?, "baseType")?;
        Some((u64::from_str_radix(key, 16).ok()?, pointee))
    })
}

/// Gives a hash of a type's definition, and whether it holds a pointer. Parts with a pointer differ
/// between the builds by design, so they do not count. If it `may_have_handles`, a struct of the
/// device crate counts as a pointer.
pub fn summary(metadata: &Metadata<'_>, node: &str, may_have_handles: bool) -> (u64, bool) {
    let field = |name| metadata.field(node, name);
    let scopes = std::iter::successors(field("scope"), |it| metadata.field(it, "scope"));
    let krate = scopes.filter_map(|it| metadata.field(it, "name")).last();
    let is_handle = may_have_handles
        && krate == Some("warplend_device")
        && field("name").is_some_and(|it| it != "Dim3");
    if field("tag") == Some("DW_TAG_pointer_type")
        || is_handle && field("tag") == Some("DW_TAG_structure_type")
    {
        return (0, true);
    }
    let parts = field("baseType").into_iter().chain(field("discriminator"));
    let parts = parts.chain(metadata.list(node, "elements"));
    let (parts, pointers): (Vec<_>, Vec<_>) =
        parts.map(|it| summary(metadata, it, may_have_handles)).unzip();
    let mut hasher = DefaultHasher::new();
    let has_pointer = pointers.contains(&true);
    parts.hash(&mut hasher);
    if !has_pointer {
        // A composite's own name may hold a crate's path, which differs between the builds.
        let name = field("name").filter(|_| field("elements").is_none());
        let name = name.map(|it| if it == SELF { "self" } else { it });
        let numbers = ["tag", "size", "offset", "count", "value", "extraData"].map(field);
        (name, numbers).hash(&mut hasher);
    }
    (hasher.finish(), has_pointer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Toolchain;

    fn defined(krate: &str, types: &[&str]) -> Vec<Definition> {
        let folder = tempfile::tempdir().unwrap();
        let module = |(key, definition): (usize, &&str)| {
            format!(
                "mod m{key} {{ {definition} #[used] static mut {TYPE_PROBE}{key:x}: *const T = 0 as _; }}"
            )
        };
        let source: String = types.iter().enumerate().map(module).collect();
        std::fs::write(folder.path().join("a.rs"), source).unwrap();
        let mut rustc = Toolchain::on_path().unwrap().rustc();
        rustc.args(["a.rs", "--crate-type=lib", "--emit=llvm-ir=-", "-g", "-Awarnings"]);
        rustc.args(["--crate-name", krate]);
        let mut found =
            definitions(&crate::toolchain::output_of(rustc.current_dir(&folder)).unwrap());
        found.sort_by_key(|it| it.key);
        assert_eq!(found.len(), types.len());
        found
    }

    #[test]
    fn any_change_of_a_field_or_variant_changes_the_summary() {
        let found = defined(
            "app",
            &[
                "enum T { A, B }",
                "enum T { B, A }",
                "enum T { A, B = 7 }",
                "enum T { A, B, C }",
                "enum T { A(u8), B }",
                "enum T { A(bool), B }",
                "#[repr(u8)] enum T { A(bool), B = 9 }",
                "#[repr(u8)] enum T { A(bool), B = 8 }",
                "struct T(char);",
                "struct T(std::num::NonZeroU32);",
                "struct T([u8; 2], [u8; 4]);",
                "struct T([u8; 4], [u8; 2]);",
                "struct T;",
                "enum T { A, B }",
            ],
        );
        let summaries: std::collections::BTreeSet<_> = found.iter().map(|it| it.summary).collect();
        assert_eq!(summaries.len(), found.len() - 1);
        assert_eq!(found[0].summary, found[found.len() - 1].summary);
        assert!(found.iter().all(|it| !it.has_pointer));
    }

    #[test]
    fn the_insides_of_handles_may_differ() {
        let found = defined("warplend_device", &["struct T(usize, bool);", "struct T;"]);
        assert_eq!(found[0].summary, found[1].summary);
        assert!(found[0].has_pointer);
    }

    #[test]
    fn a_pointer_is_found_wherever_it_hides() {
        let found = defined(
            "app",
            &[
                "struct T(u8, [Option<&'static str>; 2]);",
                "enum T { A, B(fn()) }",
                "union T { a: usize, b: *const u8 }",
                "struct T(&'static dyn Send);",
            ],
        );
        assert!(found.iter().all(|it| it.has_pointer));
    }
}
