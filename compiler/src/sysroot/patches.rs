//! Changes to `core` that keep everyday panics away from its formatting code.
//!
//! That code takes 50 registers or more from every thread of any kernel that can reach it. A
//! patched function hands a constant message, and up to three numbers, to the device crate.

use std::fs;
use std::path::Path;

use crate::Error;

#[derive(Hash)]
pub enum Patch {
    /// Inlines the function whose signature starts like this, and puts a statement at its start.
    Divert(&'static str, &'static str),
    Replace(&'static str, &'static str),
    Append(&'static str),
}

const HOOK: &str = r#"
#[inline(always)]
#[track_caller]
#[rustc_do_not_const_check]
#[rustc_const_stable_indirect]
pub(crate) const fn report(message: &str, a: usize, b: usize, c: usize) -> ! {
    unsafe extern "Rust" {
        safe fn warplend_fail(message: &str, a: usize, b: usize, c: usize, location: &Location<'_>) -> !;
    }
    warplend_fail(message, a, b, c, Location::caller())
}
"#;

pub const PATCHES: &[(&str, Patch)] = &[
    ("panicking.rs", Patch::Append(HOOK)),
    (
        "panicking.rs",
        Patch::Divert(
            "pub const fn panic_fmt(",
            "if let Some(text) = fmt.as_str() { report(text, 0, 0, 0) }",
        ),
    ),
    ("panicking.rs", Patch::Divert("pub const fn panic(", "report(expr, 0, 0, 0);")),
    ("panicking.rs", Patch::Divert("pub const fn panic_nounwind(", "report(expr, 0, 0, 0);")),
    ("panicking.rs", Patch::Divert("pub const fn $lang(", "")),
    (
        "panicking.rs",
        Patch::Divert(
            "fn panic_bounds_check(",
            r#"report("index out of bounds: the len is \u{1} but the index is \u{1}", len, index, 0);"#,
        ),
    ),
    ("option.rs", Patch::Divert("const fn unwrap_failed(", "")),
    (
        "option.rs",
        Patch::Divert("const fn expect_failed(", "crate::panicking::report(msg, 0, 0, 0);"),
    ),
    (
        "slice/index.rs",
        Patch::Divert(
            "const fn slice_index_fail(",
            r#"crate::panicking::report("range \u{1}..\u{1} is out of range for a slice of length \u{1}", start, end, len);"#,
        ),
    ),
    // As in `clamp`, which would format floats.
    ("panic.rs", Patch::Replace("$crate::panic!($runtime_msg)", "$crate::panic!($const_msg)")),
];

impl Patch {
    fn applied_to(&self, text: &str) -> Option<String> {
        match *self {
            Self::Append(code) => Some(format!("{text}{code}")),
            Self::Replace(old, new) => text.contains(old).then(|| text.replace(old, new)),
            Self::Divert(signature, statement) => {
                let start = text.find(signature)?;
                let (inline, body) =
                    (text[..start].rfind("inline(never)")?, start + text[start..].find('{')? + 1);
                // `optimize(size)` stays out of the way of `inline(always)`.
                let attributes = text[inline..body]
                    .replacen("inline(never)", "inline(always)", 1)
                    .replace(", optimize(size)", "");
                Some(format!("{}{attributes}{statement}{}", &text[..inline], &text[body..]))
            }
        }
    }
}

pub fn apply(core: &Path, release: &str) -> Result<(), Error> {
    for (file, patch) in PATCHES {
        let path = core.join(file);
        let text = fs::read_to_string(&path).map_err(Error::io("read", &path))?;
        let unknown = || {
            Error::new(format!(
                "warplend does not know the `core/src/{file}` of Rust {release}; use a version that its README lists, or a newer warplend"
            ))
        };
        fs::write(&path, patch.applied_to(&text).ok_or_else(unknown)?)
            .map_err(Error::io("write", &path))?;
    }
    Ok(())
}
