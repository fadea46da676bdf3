//! Makes the parts of `std` that need an operating system fail a kernel's build.
//!
//! For a target that it does not know, `std` returns errors or does nothing, unlike on the host. So
//! each such function first calls `warplend_lacks_<what>`, which nothing defines. The call is in a
//! kernel's PTX only if the kernel can reach it.

use std::path::Path;

use crate::sysroot::edit::File;

/// The text of a call of `warplend_lacks_<what>`. It has the type `!`, so the code after it adds no
/// second error.
pub fn call(what: &str) -> String {
    format!(
        "{{ unsafe extern \"C\" {{ safe fn warplend_lacks_{what}() -> !; }} warplend_lacks_{what}() }}"
    )
}

/// What the GPU lacks for a file under `std/src`. Whatever is new under `sys` counts as lacking.
pub fn needed_by(file: &Path) -> Option<&str> {
    let path = file.to_str()?.strip_suffix(".rs")?;
    match path.split(['/', '\\']).collect::<Vec<_>>()[..] {
        // The target has Unix's rules for paths.
        ["sys", "os_str" | "path", ..] if cfg!(unix) => None,
        ["sys", "mod"] | ["sys", "io", "io_slice" | "kernel_copy", ..] => None,
        // These describe an error's number, and a kernel cannot get an error that has one.
        ["sys", "io", "error", ..] => None,
        ["sys", "pal" | "exit", ..] => Some("process"),
        ["sys", "args" | "paths", ..] => Some("env"),
        ["sys", "thread_local", ..] | ["thread", "local"] => Some("thread_local"),
        ["sys", what, ..] => Some(what),
        // The rest would fail anyway, but for the locks and the memory that they use.
        ["thread", ..] => Some("thread"),
        ["io", "stdio"] => Some("stdio"),
        ["sync", "mpsc" | "mpmc", ..] => Some("sync"),
        ["panicking"] => Some("unwinding"),
        [what @ ("fs" | "env" | "net" | "process" | "backtrace")] => Some(what),
        _ => None,
    }
}

/// Starts every function with the call. A `const fn` cannot ask the system for anything.
pub fn guard(text: &str, what: &str) -> String {
    let mut file = File::new(text);
    // Code that is plainly unreachable could not define the type behind an `impl Trait`.
    let statement = format!("if true {}", call(what));
    for function in file.functions().iter().filter(|function| !function.is_const) {
        file.prepend(function, &statement);
    }
    file.finish()
}

/// Makes the call the whole body of every function, for code that would not compile.
pub fn hollow(text: &str, what: &str) -> String {
    let mut file = File::new(text);
    let body = call(what);
    for function in file.functions().iter().filter(|function| !function.is_const) {
        file.set_body(function, &body);
    }
    file.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_part_of_the_platform_layer_counts_as_lacking() {
        assert_eq!(needed_by(Path::new("sys/fs/unsupported.rs")), Some("fs"));
        assert_eq!(needed_by(Path::new("sys/clipboard.rs")), Some("clipboard"));
        assert_eq!(needed_by(Path::new("io/cursor.rs")), None);
    }

    #[test]
    fn every_function_but_a_const_one_gets_the_call() {
        let text = "const fn new() { 1 } fn open() { fn inner() { 2 } 3 }";
        let marked = |text: String| text.replace(&call("fs"), "LACKS");
        assert_eq!(
            marked(guard(text, "fs")),
            "const fn new() { 1 } fn open() { if true LACKS fn inner() { if true LACKS 2 } 3 }"
        );
        assert_eq!(marked(hollow(text, "fs")), "const fn new() { 1 } fn open() { LACKS }");
    }
}
