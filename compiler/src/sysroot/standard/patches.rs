//! Changes to `alloc` and `std` that fit them to the GPU and to the device crate.

use std::env::consts::OS;

use super::{lacks, tables};
use crate::sysroot::edit::Edit::{self, Append, Body, Inline, Prepend, Remove, Replace};
use crate::sysroot::sources::{Sources, files_under};
use crate::{Error, Toolchain};

/// Panics as `core` does, with the message that the host would print.
const BEGIN_PANIC: &str = r#"
    let message = &msg as &dyn Any;
    if let Some(&text) = message.downcast_ref::<&'static str>() { core::panicking::panic(text) }
    if let Some(text) = message.downcast_ref::<String>() { core::panic!("{text}") }
    core::panic!("Box<dyn Any>")
"#;

const PRINT: &str = r#"
    unsafe extern "Rust" {
        #[rustc_std_internal_symbol]
        safe fn warplend_print(args: fmt::Arguments<'_>);
    }
    warplend_print(args)
"#;

/// The pure part of `std::os::unix`, which crates such as serde name under `cfg(unix)`.
const UNIX: &str = r#"
#[stable(feature = "rust1", since = "1.0.0")]
pub mod unix { pub mod ffi; }
"#;

const CUDA: &str = r#"target_os = "cuda""#;
/// Takes the code for a target that has no threads and no system either.
const AS_BARE_TARGET: Edit<'_> = Replace(r#"target_os = "zkvm""#, CUDA);

/// The locks for such targets refuse one that has threads. Here they never run.
const ALLOW_THREADS: Edit<'_> =
    Replace("#[cfg(target_has_threads)] compile_error!", "#[cfg(false)] compile_error!");

/// Where one of these finds nothing to change, either it is not needed, or `std` or the kernel that
/// needs it fails to build.
const FITTING: &[(&str, Edit<'_>)] = &[
    // The allocator.
    (
        "alloc/src/lib.rs",
        Replace("#![needs_allocator]", "#![needs_allocator] #![default_lib_allocator]"),
    ),
    ("alloc/src/lib.rs", Append(include_str!("shims/allocator.rs"))),
    ("std/src/alloc.rs", Remove("mod __default_lib_allocator")),
    ("std/src/alloc.rs", Remove("fn rust_oom")),
    ("std/src/sys/alloc/mod.rs", AS_BARE_TARGET),
    ("std/src/sys/alloc/mod.rs", Replace(r#"target_arch = "x86_64""#, CUDA)),
    ("std/src/sys/alloc/zkvm.rs", Remove("use crate::sys::pal")),
    // The parts of `sys` that have no default.
    ("std/src/sys/thread_local/mod.rs", AS_BARE_TARGET),
    ("std/src/sys/io/error/mod.rs", AS_BARE_TARGET),
    ("std/src/sys/random/mod.rs", Replace(r#"target_os = "xous""#, CUDA)),
    // The device crate handles panics. A thread that panics ends at once, and drops nothing.
    ("std/src/lib.rs", Replace("#![needs_panic_runtime]", "")),
    ("std/src/lib.rs", Replace("#![feature(panic_unwind)]", "")),
    ("std/src/panicking.rs", Remove("fn panic_handler")),
    ("std/src/panicking.rs", Remove("static EMPTY_PANIC")),
    ("std/src/panicking.rs", Body("begin_panic", BEGIN_PANIC)),
    ("std/src/panicking.rs", Inline("begin_panic")),
    ("std/src/panicking.rs", Body("panicking", "false")),
    ("std/src/thread/functions.rs", Body("panicking", "false")),
    // The device crate also prints, and has the methods of floats.
    ("std/src/io/stdio.rs", Body("_print", PRINT)),
    ("std/src/io/stdio.rs", Body("_eprint", PRINT)),
    ("std/src/lib.rs", Replace("#![feature(float_gamma)]", "")),
    ("std/src/num/f16.rs", Remove("impl f16")),
    ("std/src/num/f32.rs", Remove("impl f32")),
    ("std/src/num/f64.rs", Remove("impl f64")),
    ("std/src/num/f128.rs", Remove("impl f128")),
    // No error has a number, but the code that prints one would need a heap.
    ("std/src/sys/io/error/generic.rs", Body("error_string", "String::new()")),
    ("std/src/lib.rs", Append("mod warplend_tables;")),
];

pub fn apply(sources: &Sources, toolchain: &Toolchain) -> Result<(), Error> {
    let root = sources.path("std/src");
    for file in files_under(&root)? {
        if let Some(what) = lacks::needed_by(file.strip_prefix(&root).unwrap_or(&file)) {
            sources.change(&file, |text| Some(lacks::guard(text, what)))?;
        }
        if file.ends_with("no_threads.rs") {
            sources.change(&file, |text| ALLOW_THREADS.applied_to(text))?;
        }
    }
    sources.change("std/src/sys/alloc/zkvm.rs", |text| Some(lacks::hollow(text, "alloc")))?;
    sources.write("std/src/warplend_tables.rs", include_str!("shims/tables.rs"))?;
    for file in ["std/src/collections/hash/map.rs", "std/src/collections/hash/set.rs"] {
        sources.change(file, tables::without_hashbrown)?;
    }
    let unix = cfg!(unix).then_some(("std/src/os/mod.rs", Append(UNIX)));
    for (file, edit) in FITTING.iter().chain(&unix) {
        sources.change(file, |text| edit.applied_to(text))?;
    }

    // Without one of these, a kernel could differ from the host in silence.
    let host = format!("target_os = \"{OS}\"");
    let lacks_random = lacks::call("random") + "; KEYS.with";
    sources.change("std/src/hash/random.rs", |text| {
        Replace("KEYS.with", &lacks_random).applied_to(text)
    })?;
    let lacks_io = lacks::call("io") + ";";
    let essential = [
        ("std/src/sys/env_consts.rs", Replace(&host, CUDA)),
        ("std/src/io/error.rs", Prepend("from_raw_os_error", &lacks_io)),
        ("std/src/io/error.rs", Prepend("last_os_error", &lacks_io)),
    ];
    for (file, edit) in essential {
        if !sources.change(file, |text| edit.applied_to(text))? {
            return Err(toolchain.unfit(&format!("warplend does not know its `{file}`")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_installed_std_loses_what_the_device_crate_supplies() {
        let toolchain = Toolchain::on_path().unwrap();
        let sources = Sources::copy(&toolchain.sources().unwrap(), &["std/src"]).unwrap();
        apply(&sources, &toolchain).unwrap();
        let read = |file: &str| fs::read_to_string(sources.path("std/src").join(file)).unwrap();
        assert!(!read("panicking.rs").contains("\n#[panic_handler]"));
        assert!(read("panicking.rs").contains(BEGIN_PANIC));
        assert!(!read("num/f32.rs").contains("pub fn sqrt"));
        assert_eq!(read("io/stdio.rs").matches(PRINT).count(), 2);
        assert!(read("sys/time/unsupported.rs").contains("warplend_lacks_time"));
    }

    #[test]
    fn a_std_that_could_differ_in_silence_is_refused() {
        let library = tempfile::tempdir().unwrap();
        fs::create_dir_all(library.path().join("std/src")).unwrap();
        fs::write(library.path().join("std/src/lib.rs"), "").unwrap();
        let sources = Sources::copy(library.path(), &["std"]).unwrap();
        let error = apply(&sources, &Toolchain::on_path().unwrap()).unwrap_err();
        assert!(error.message.contains("env_consts.rs"));
    }

    #[test]
    fn the_device_crate_has_every_stable_float_method() {
        let library = Toolchain::on_path().unwrap().sources().unwrap();
        let device = std::path::Path::new(warplend_device::__private::SOURCE_DIR);
        let methods = fs::read_to_string(device.join("src/math/methods.rs")).unwrap();
        for file in ["std/src/num/f32.rs", "std/src/num/f64.rs"] {
            let text = fs::read_to_string(library.join(file)).unwrap();
            let names: Vec<_> = text
                .split("\n    #[stable(")
                .skip(1)
                .filter_map(|rest| rest.split_once("fn ")?.1.split('(').next())
                .collect();
            assert!(names.contains(&"sqrt"));
            for name in names {
                let is_defined = |before| methods.contains(&format!("{before} {name}("));
                assert!(is_defined("fn]") || is_defined("fn"), "`{name}` of {file} is missing");
            }
        }
    }
}
