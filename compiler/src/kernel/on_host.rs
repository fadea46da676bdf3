//! Questions that only the host's compiler can answer.

use std::sync::OnceLock;

use super::features;
use crate::Error;
use crate::cache::Scratch;
use crate::diagnostic::Diagnostic;
use crate::host::{DESCRIBING, Invocation};
use crate::ir::{self, Definition};
use crate::reach::{ItemId, Machine, Selection};

/// Whether the crate being compiled has a mistake in plain Rust.
pub fn has_errors(invocation: &Invocation) -> bool {
    static HAS_ERRORS: OnceLock<bool> = OnceLock::new();
    let check = || {
        let scratch = Scratch::new().ok().filter(|_| invocation.unit.root.is_some())?;
        let outcome = features::run(
            invocation.own_command().args(["--emit=metadata", "--out-dir"]).arg(&scratch.0),
        )
        .ok()?;
        Some(!outcome.errors.is_empty())
    };
    *HAS_ERRORS.get_or_init(|| check().unwrap_or(false))
}

/// The types that the crate's kernels take, as the host defines them.
pub fn definitions(invocation: &Invocation) -> Result<&'static [Definition], Error> {
    static DEFINITIONS: OnceLock<Result<Vec<Definition>, Error>> = OnceLock::new();
    let describe = || {
        let scratch = Scratch::new()?;
        let file = scratch.0.join("types.ll");
        let mut command = invocation.own_command();
        command.env(DESCRIBING, "1").args(["-Cdebuginfo=2", "-Ccodegen-units=1"]);
        command.arg("--out-dir").arg(&scratch.0).arg(format!("--emit=llvm-ir={}", file.display()));
        if let Some(error) = features::run(&mut command)?.errors.first() {
            return Err(Error { fails_on_host: true, ..Error::new(&error.message) });
        }
        Ok(ir::definitions(&std::fs::read_to_string(&file).unwrap_or_default()))
    };
    DEFINITIONS.get_or_init(describe).as_deref().map_err(Error::clone)
}

/// The doubtful imports that the selected code uses; `None` if it does not compile for the host.
pub fn used_imports(
    invocation: &Invocation,
    selection: &Selection<'_>,
) -> Result<Option<Vec<ItemId>>, Error> {
    const LINT: &str = "unused_imports";
    if selection.doubtful_imports().is_empty() {
        return Ok(Some(Vec::new()));
    }
    let source = selection.render(Machine::Host);
    let mut used = Vec::new();
    for krate in source.0.iter().filter(|it| !selection.used_imports(&source, it, &[]).is_empty()) {
        let scratch = Scratch::new()?;
        let mut command = invocation.host_command(krate.unit);
        command.args(["--crate-type=lib", "--emit=metadata", "--force-warn", LINT]);
        command.arg("--out-dir").arg(&scratch.0).args(krate.write_into(&scratch, "")?);
        let indirect = krate
            .externs
            .iter()
            .filter(|(name, _)| !krate.unit.externs.iter().any(|it| it.0 == *name));
        command.args(indirect.flat_map(|(name, artifact)| artifact.extern_flags(name)));
        let outcome = features::run_with_features(command, true)?;
        if !outcome.has_succeeded {
            return Ok(None);
        }
        let unused: Vec<_> =
            Diagnostic::lints_in(&outcome.log, LINT).into_iter().flat_map(|it| it.sites).collect();
        used.extend(selection.used_imports(&source, krate, &unused));
    }
    Ok(Some(used))
}
