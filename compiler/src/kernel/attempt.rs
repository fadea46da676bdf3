//! Compiles the selected source once: the crates that were read, and then the kernel's own.

use std::fs;
use std::process::Command;

use super::Job;
use super::features::{self, Outcome};
use super::whole::{Built, Rlib};
use crate::cache::{self, Scratch};
use crate::diagnostic::Diagnostic;
use crate::reach::{CrateSource, Library, Source};
use crate::{Error, child};

/// The libraries that the source can use.
#[derive(Clone)]
pub struct Available {
    pub crates: Built,
    pub has_std: bool,
}

/// What the child compilers left.
#[derive(Default)]
pub struct Attempt {
    pub errors: Vec<Diagnostic>,
    pub log: String,
    pub ir: Option<String>,
    pub ptx: Option<String>,
}

impl Job<'_> {
    /// Compiles `source`. The text `appended` is added to the kernel's crate, and every crate gets
    /// `flags`.
    pub fn attempt(
        &self,
        source: &Source,
        available: &Available,
        appended: &str,
        flags: &[&str],
    ) -> Result<Attempt, Error> {
        let Some((own, dependencies)) = source.0.split_last() else {
            return Ok(Attempt::default());
        };
        let mut available = available.clone();
        for krate in dependencies {
            match self.library(krate, &available, flags)? {
                Ok(rlib) => available.crates.extend(krate.unit.artifact.map(|it| (it, Some(rlib)))),
                Err(Outcome { errors, log, .. }) => {
                    return Ok(Attempt { errors, log, ..Attempt::default() });
                }
            }
        }
        let scratch = Scratch::new()?;
        let externs = self.externs(own, &available);
        let pins = Rlib::pins(externs.iter().map(|(_, it)| it));
        let mut command = self.crate_command(own, &externs, available.has_std)?;
        command.args(child::kernel_flags(&self.request.options)).args(flags);
        command.args(child::stage_flags(self.backend.is_some()));
        command
            .args(own.write_into(&scratch, &(pins + appended))?)
            .arg("--out-dir")
            .arg(&scratch.0);
        // A constant that a detached kernel cannot see would become a variable in a pattern.
        const MISTAKEN_CONSTANT: &str = "non_snake_case";
        command.args(self.anchor.is_detached.then(|| format!("--force-warn={MISTAKEN_CONSTANT}")));
        let Outcome { has_succeeded, mut errors, log } =
            features::run_with_features(command, available.has_std)?;
        let mistaken = Diagnostic::lints_in(&log, MISTAKEN_CONSTANT)
            .into_iter()
            .find(|it| it.message.starts_with("variable"));
        // If LLVM dies, the files keep their temporary names.
        let read = |extension: &str| {
            let mut files = fs::read_dir(&scratch.0).ok()?.flatten().map(|it| it.path());
            let file = files.find(|it| it.extension().is_some_and(|it| it == extension))?;
            fs::read_to_string(file).ok().filter(|_| mistaken.is_none())
        };
        let (ir, ptx) = (read("ll"), read("s").filter(|_| has_succeeded));
        errors.extend(mistaken);
        Ok(Attempt { errors, log, ir, ptx })
    }

    fn externs(&self, krate: &CrateSource, available: &Available) -> Vec<(&'static str, Rlib)> {
        let built = |artifact| {
            self.given(Library::of(artifact)).or_else(|| available.crates.get(&artifact)?.clone())
        };
        let named =
            krate.externs.iter().filter_map(|&(name, artifact)| Some((name, built(artifact)?)));
        named.chain(self.given(Library::Runtime).map(|it| ("__warplend", it))).collect()
    }

    fn crate_command(
        &self,
        krate: &CrateSource,
        externs: &[(&str, Rlib)],
        has_std: bool,
    ) -> Result<Command, Error> {
        let mut command = self.command(externs, has_std)?;
        command.args(krate.unit.flags()).args(self.inlining_of(krate.unit));
        Ok(command)
    }

    /// Builds what is selected of a dependency, unless another kernel has selected the same.
    fn library(
        &self,
        krate: &CrateSource,
        available: &Available,
        flags: &[&str],
    ) -> Result<Result<Rlib, Outcome>, Error> {
        let externs = self.externs(krate, available);
        let entry = cache::entry(
            "crates",
            (
                self.libraries,
                krate.identity(),
                self.inlining_of(krate.unit),
                &externs,
                available.has_std,
                flags,
            ),
        )?;
        if !cache::is_present(&entry) {
            let scratch = Scratch::new()?;
            let mut command = self.crate_command(krate, &externs, available.has_std)?;
            command
                .args(["--crate-type=rlib", "--error-format=json"])
                .args(child::CONVERGENT)
                .args(flags);
            command.arg(format!("-Cmetadata={}", entry.display()));
            command.args(krate.write_into(&scratch, "")?).arg("--out-dir").arg(&scratch.0);
            let outcome = features::run_with_features(command, available.has_std)?;
            if !outcome.has_succeeded {
                return Ok(Err(outcome));
            }
            scratch.publish(&entry)?;
        }
        Ok(Ok(Rlib::new(
            entry.join(format!("lib{}.rlib", krate.unit.name)),
            &externs,
            available.has_std,
        )))
    }
}
