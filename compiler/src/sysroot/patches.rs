//! Changes to `core` that keep everyday panics away from its formatting code.
//!
//! That code takes 50 registers or more from every thread of any kernel that can reach it. A
//! patched function hands a constant message, and up to three numbers, to the device crate. A
//! kernel is correct without any of these changes.

use super::edit::Edit::{self, Append, Inline, Prepend, Replace};
use super::sources::Sources;
use crate::Error;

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

/// The file, the function that is inlined, and the statement put at its start.
const DIVERSIONS: [(&str, &str, &str); 8] = [
    ("panicking.rs", "panic_fmt", "if let Some(text) = fmt.as_str() { report(text, 0, 0, 0) }"),
    ("panicking.rs", "panic", "report(expr, 0, 0, 0);"),
    ("panicking.rs", "panic_nounwind", "report(expr, 0, 0, 0);"),
    // The macro that defines the panics of arithmetic.
    ("panicking.rs", "$lang", ""),
    (
        "panicking.rs",
        "panic_bounds_check",
        r#"report("index out of bounds: the len is \u{1} but the index is \u{1}", len, index, 0);"#,
    ),
    ("option.rs", "unwrap_failed", ""),
    ("option.rs", "expect_failed", "crate::panicking::report(msg, 0, 0, 0);"),
    (
        "slice/index.rs",
        "slice_index_fail",
        r#"crate::panicking::report("range \u{1}..\u{1} is out of range for a slice of length \u{1}", start, end, len);"#,
    ),
];

/// Makes `const_panic!` use its constant message. Otherwise `clamp`, for one, would format floats.
const CONSTANT_MESSAGES: Edit<'_> =
    Replace("$crate::panic!($runtime_msg)", "$crate::panic!($const_msg)");

/// Applies the patches that fit, and names what the others would have changed.
pub fn apply(sources: &Sources) -> Result<Vec<&'static str>, Error> {
    let mut missed = Vec::new();
    let mut patch = |file: &str, name, edits: &[Edit<'_>]| {
        let edited = |text: &str| {
            edits.iter().try_fold(text.to_owned(), |text, edit| edit.applied_to(&text))
        };
        sources
            .change(format!("core/src/{file}"), edited)
            .map(|fits| missed.extend((!fits).then_some(name)))
    };
    patch("panicking.rs", "panicking", &[Append(HOOK)])?;
    for (file, name, statement) in DIVERSIONS {
        patch(file, name, &[Inline(name), Prepend(name, statement)])?;
    }
    patch("panic.rs", "const_panic", &[CONSTANT_MESSAGES])?;
    Ok(missed)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::Toolchain;

    #[test]
    fn every_patch_fits_the_installed_core() {
        let library = Toolchain::on_path().unwrap().sources().unwrap();
        let sources = Sources::copy(&library, &["core/src"]).unwrap();
        assert_eq!(apply(&sources).unwrap(), [""; 0]);
    }

    #[test]
    fn a_patch_that_does_not_fit_is_named_and_the_others_are_applied() {
        let library = tempfile::tempdir().unwrap();
        fs::create_dir_all(library.path().join("core/src")).unwrap();
        let option = "#[inline(never)] fn renamed() {} #[inline(never)] fn unwrap_failed() {}";
        fs::write(library.path().join("core/src/option.rs"), option).unwrap();
        let sources = Sources::copy(library.path(), &["core"]).unwrap();

        let missed = apply(&sources).unwrap();
        assert!(missed.contains(&"expect_failed"));
        assert!(!missed.contains(&"unwrap_failed"));
        assert_eq!(
            fs::read_to_string(sources.path("core/src/option.rs")).unwrap(),
            "#[inline(never)] fn renamed() {}  #[inline(always)] fn unwrap_failed() { }"
        );
    }
}
