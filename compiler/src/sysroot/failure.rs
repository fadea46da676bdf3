//! Tells a compiler that cannot build a library from a build that met bad luck.

use std::env;
use std::process::{Command, Stdio};

use crate::{Error, Toolchain};

pub enum Failure {
    /// The compiler refuses the source or the flags, or crashes on them.
    Rejected(Error),
    /// It could not run, was killed, or could not write. The same build may work next time.
    Other(Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Rejected(error) | Failure::Other(error)) = failure;
        error
    }
}

/// Runs the compiler on the library `name`.
pub fn run(toolchain: &Toolchain, name: &str, compiler: &mut Command) -> Result<(), Failure> {
    let output = compiler.arg("--error-format=short").stdin(Stdio::null()).output();
    let output = output.map_err(Error::io("run", toolchain.path())).map_err(Failure::Other)?;
    if output.status.success() {
        return Ok(());
    }
    Err(explain(
        toolchain,
        name,
        &String::from_utf8_lossy(&output.stderr),
        &output.status.to_string(),
    ))
}

/// Judges a failed build by its log. That may have hundreds of errors, so only the first is shown.
fn explain(toolchain: &Toolchain, name: &str, log: &str, status: &str) -> Failure {
    let first =
        log.lines().find(|line| line.to_lowercase().contains("error") || line.contains("panicked"));
    match first {
        Some(line) if !line.contains("os error") && !line.contains("No space left") => {
            let mut cause = format!("`{name}` does not compile for the GPU ({line})");
            if env::var_os("WARPLEND_RUST_SRC").is_some() {
                cause += "; WARPLEND_RUST_SRC must hold the sources of this very version";
            }
            Failure::Rejected(toolchain.unfit(&cause))
        }
        _ => Failure::Other(Error::new(format!(
            "the build of `{name}` for the GPU was cut short ({}); check that there is free memory and disk space, and build again",
            first.unwrap_or(status)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explained(log: &str) -> Failure {
        explain(&Toolchain::on_path().unwrap(), "core", log, "signal: 9")
    }

    #[test]
    fn a_rejection_shows_one_error_and_the_toolchain_file() {
        let log = "warning: unstable\nlib.rs:8:9: error[E0557]: first\nlib.rs:9:9: error: second\n";
        let Failure::Rejected(error) = explained(log) else { panic!("not a rejection") };
        assert!(error.message.contains("(lib.rs:8:9: error[E0557]: first)"));
        assert!(!error.message.contains("second"));
        assert!(error.message.contains("\n[toolchain]\nchannel = "));
    }

    #[test]
    fn a_killed_compiler_and_a_full_disk_are_not_the_toolchains_fault() {
        for log in ["", "error: failed to write: No space left on device (os error 28)"] {
            assert!(matches!(explained(log), Failure::Other(_)));
        }
    }
}
