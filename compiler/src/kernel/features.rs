//! Runs a compiler on expanded code.
//!
//! The standard macros expand to unstable items, which only they may use. Which those are differs
//! between versions of Rust, so each feature is turned on when the compiler asks for it.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::Error;
use crate::diagnostic::Diagnostic;

pub struct Outcome {
    pub has_succeeded: bool,
    pub errors: Vec<Diagnostic>,
    pub log: String,
}

pub fn run(command: &mut Command) -> Result<Outcome, Error> {
    let program = Path::new(command.get_program()).to_owned();
    let output = command.output().map_err(Error::io("run", &program))?;
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    Ok(Outcome { has_succeeded: output.status.success(), errors: Diagnostic::errors_in(&log), log })
}

/// Runs the compiler again with each feature that it asks for. The features are remembered apart
/// for crates with `std` and without, since the latter do not know those of `std`.
pub fn run_with_features(mut command: Command, has_std: bool) -> Result<Outcome, Error> {
    static ASKED_FOR: Mutex<[BTreeSet<String>; 2]> = Mutex::new([BTreeSet::new(), BTreeSet::new()]);
    let mut known = ASKED_FOR.lock().unwrap_or_else(PoisonError::into_inner);
    let known = &mut known[usize::from(has_std)];
    let stated: Vec<_> = command.get_args().map(|it| it.to_string_lossy().into_owned()).collect();
    let is_stated = |feature: &str| {
        let lists = stated
            .iter()
            .filter_map(|it| it.strip_prefix("-Zcrate-attr=")?.trim().strip_prefix("feature"));
        lists.flat_map(|list| list.split(['(', ')', ',', ' '])).any(|it| it == feature)
    };
    let mut fresh: Vec<_> = known.iter().filter(|it| !is_stated(it)).cloned().collect();
    loop {
        let outcome =
            run(command.args(fresh.iter().map(|it| format!("-Zcrate-attr=feature({it})"))))?;
        let asked_for = outcome.errors.iter().filter_map(|error| error.feature.clone());
        fresh = asked_for.filter(|it| known.insert(it.clone())).collect();
        if fresh.is_empty() {
            return Ok(outcome);
        }
    }
}
