//! Which attributes and macros are the compiler's own, and what becomes of them on the GPU.

use std::ops::Range;

use super::config::Config;
use super::lexer::Tokens;

/// The attributes that are copied: they change the code, and the child compiler knows them.
const KEPT: [&str; 7] =
    ["inline", "repr", "cold", "track_caller", "default", "derive", "link_name"];
/// The attributes that are left out, since they do not change what code on the GPU does.
const DROPPED: [&str; 28] = [
    "allow",
    "automatically_derived",
    "cfg",
    "clippy",
    "deny",
    "deprecated",
    "diagnostic",
    "doc",
    "expect",
    "export_name",
    "forbid",
    "ignore",
    "link",
    "link_section",
    "macro_export",
    "macro_use",
    "must_use",
    "no_mangle",
    "non_exhaustive",
    "path",
    "rustfmt",
    "should_panic",
    "target_feature",
    "test",
    "unsafe",
    "used",
    "warn",
    "kernel",
];
/// The attributes of a crate's root that decide whether it compiles.
const OF_CRATE: [&str; 3] = ["feature", "recursion_limit", "type_length_limit"];

const DERIVES: [&str; 9] =
    ["Clone", "Copy", "Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"];
/// The standard macros that need no expansion: they define no item, and mean the same in both
/// builds once `cfg!` is evaluated.
const MACROS: [&str; 32] = [
    "addr_of",
    "addr_of_mut",
    "asm",
    "assert",
    "assert_eq",
    "assert_ne",
    "cfg",
    "column",
    "concat",
    "dbg",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "eprint",
    "eprintln",
    "file",
    "format",
    "format_args",
    "line",
    "matches",
    "module_path",
    "offset_of",
    "panic",
    "print",
    "println",
    "stringify",
    "todo",
    "unimplemented",
    "unreachable",
    "vec",
    "write",
    "writeln",
];

/// The prefix of a kernel's key, in the documentation that marks it in an expansion.
pub const KERNEL_MARK: &str = "warplend kernel ";

pub fn is_built_in_attribute(name: &str) -> bool {
    KEPT.contains(&name) || DROPPED.contains(&name)
}

pub fn is_built_in_derive(name: &str) -> bool {
    DERIVES.contains(&name)
}

pub fn is_built_in_macro(name: &str) -> bool {
    MACROS.contains(&name)
}

impl Tokens {
    /// The key of the kernel that the attribute whose contents start at `at` marks.
    pub fn kernel_key(&self, at: usize) -> Option<&'static str> {
        let text = Some(self.text(at + 2)).filter(|_| self.text(at) == "doc")?;
        text.trim_matches('"').strip_prefix(KERNEL_MARK)
    }
}

impl Config<'_> {
    /// The text for the attribute whose `#` is at `at`. Any that is not built in has been expanded,
    /// or served a derive that has.
    pub fn translated_attribute(&self, at: usize) -> String {
        let tokens = &self.file.tokens;
        let is_expanded = tokens.0[at].context.is_some();
        let translate = |attribute: Range<usize>| match tokens.text(attribute.start) {
            "cfg" if self.is_active(std::slice::from_ref(&attribute)) => None,
            "cfg" => Some("cfg(any())".to_owned()),
            "default" if is_expanded => None,
            name => KEPT.contains(&name).then(|| tokens.source(attribute)),
        };
        let mark = if tokens.text(at + 1) == "!" { "#!" } else { "#" };
        let translated = self.attributes(at..at + 1).into_iter().filter_map(translate);
        translated.map(|text| format!("{mark}[{text}]")).collect()
    }

    /// The inner attributes that the file starts with.
    fn of_file(&self) -> Vec<Range<usize>> {
        let tokens = &self.file.tokens;
        let mut end = 0;
        while tokens.text(end) == "#" && tokens.text(end + 1) == "!" {
            end = tokens.next(end + 2);
        }
        self.attributes(0..end)
    }

    /// For a crate's root: the attributes that its copy needs.
    pub fn crate_attributes(&self) -> Vec<String> {
        let tokens = &self.file.tokens;
        let needed =
            self.of_file().into_iter().filter(|it| OF_CRATE.contains(&tokens.text(it.start)));
        needed.map(|attribute| tokens.source(attribute)).collect()
    }

    /// Whether the file, which is a crate's root, has `#![no_std]`.
    pub fn is_no_std(&self) -> bool {
        self.of_file().iter().any(|it| self.file.tokens.text(it.start) == "no_std")
    }
}
