//! Takes one kernel from its source to its PTX.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::cache::{self, Scratch};
use crate::child::{self, Arch};
use crate::dependencies::Built;
use crate::diagnostic::Diagnostic;
use crate::ptx::{self, Flaw, Ptx};
use crate::reach::{Selection, Source};
use crate::sysroot::Libraries;
use crate::{Error, Invocation, Module, Request, ir};

struct Build<'a> {
    invocation: &'static Invocation,
    request: &'a Request,
    libraries: Libraries<'a>,
    flags: Vec<String>,
}

/// What one run of the child compiler left.
#[derive(Default)]
struct Attempt {
    errors: Vec<Diagnostic>,
    log: String,
    ir: Option<String>,
    ptx: Option<String>,
}

pub fn compile(invocation: &'static Invocation, request: &Request) -> Result<Vec<Module>, Error> {
    let mut selection = Selection::new(invocation, request)?;
    let libraries = Libraries::new(
        &invocation.toolchain,
        Arch::of(&request.options),
        request.options.fast_math,
    )?;
    let dependencies = if selection.uses_dependencies() {
        built_dependencies(invocation, &libraries)?
    } else {
        Built::default()
    };
    let mut flags = child::kernel_flags(&request.options);
    flags.extend([
        format!("--crate-name={}", invocation.crate_name),
        format!("--edition={}", invocation.edition),
    ]);
    flags.extend(
        invocation
            .runtime_names()
            .iter()
            .map(|name| format!("--extern={name}={}", libraries.device_crate().display())),
    );
    flags.extend(invocation.shared_flags.iter().chain(&dependencies.flags).cloned());

    let source = selection.render();
    let entry = cache::entry(
        "kernels",
        (&libraries, &flags, &dependencies, &request.options, source.identity()),
    )?;
    if !cache::is_present(&entry) {
        libraries.build()?;
        let modules = Build { invocation, request, libraries, flags }.run(&mut selection)?;
        let scratch = Scratch::new()?;
        modules
            .iter()
            .enumerate()
            .try_for_each(|(index, ptx)| scratch.write(&format!("{index}.ptx"), ptx))?;
        scratch.publish(&entry)?;
    }

    // Where the lines stand in the user's files is left out of the cache, so moving them is free.
    let module = |(index, instance): (usize, &crate::Entry)| {
        let path = entry.join(format!("{index}.ptx"));
        let ptx = fs::read_to_string(&path).map_err(Error::io("read", &path))?;
        let title = format!(
            "{}{}::{}{}",
            crate::embedded::MARKER.concat(),
            invocation.crate_name,
            request.name,
            instance.instance
        );
        Ok(Module {
            layouts: ptx::layouts(&ptx),
            ptx: format!("{}\n{}{ptx}", ptx::ascii(&title), source.line_table()),
        })
    };
    request.entries.iter().enumerate().map(module).collect()
}

fn built_dependencies(invocation: &Invocation, libraries: &Libraries<'_>) -> Result<Built, Error> {
    static BY_ARCH: LazyLock<Mutex<HashMap<String, Result<Built, Error>>>> =
        LazyLock::new(Mutex::default);
    let mut by_arch = BY_ARCH.lock().unwrap_or_else(PoisonError::into_inner);
    by_arch
        .entry(libraries.arch.0.to_owned())
        .or_insert_with(|| invocation.dependencies.build(invocation, libraries))
        .clone()
}

impl Build<'_> {
    fn run(&self, selection: &mut Selection<'_>) -> Result<Vec<String>, Error> {
        let mut source = selection.render();
        let mut attempt = self.attempt(&source, &[])?;
        while attempt.ir.is_none() && !attempt.errors.is_empty() {
            selection.repair(&source, &attempt.errors)?;
            source = selection.render();
            attempt = self.attempt(&source, &[])?;
        }
        let helpers = attempt.ir.as_deref().map(ir::needed_helpers).unwrap_or_default();
        if !helpers.is_empty() {
            source.append(&helpers);
            attempt = self.attempt(&source, &[])?;
        }
        if let Some(ir) = &attempt.ir
            && let Some(ptx) = ir::mend(&self.invocation.toolchain, self.libraries.arch, ir)?
        {
            attempt.ptx = Some(ptx);
        }
        let (Some(ptx), Some(ir)) = (&attempt.ptx, &attempt.ir) else {
            let cause = attempt
                .errors
                .first()
                .map_or(attempt.log.lines().next().unwrap_or("no reason given"), |error| {
                    &error.message
                });
            return Err(Error::new(format!("LLVM cannot turn this kernel into PTX; simplify it, and report it to warplend ({cause})")).at(self.request.site.clone()));
        };
        let ptx = Ptx::parse(ptx);
        let finish = |(index, entry)| {
            let module = ptx.reachable_from(entry);
            match module.flaw(entry, &self.request.options, ir) {
                Some(flaw) => Err(self.explain(flaw, selection, &source)),
                None => Ok(module.finish(entry, &self.request.options, &ptx.layouts_of(index))),
            }
        };
        self.request.entries.iter().enumerate().map(finish).collect()
    }

    /// Finds the user's line, by a second build that has line tables.
    fn explain(&self, flaw: Flaw, selection: &Selection<'_>, source: &Source) -> Error {
        let cause = selection.cause_of_stub(&flaw.symbol).unwrap_or(Error::new(flaw.message));
        if cause.site.is_some() {
            return cause;
        }
        let ir = self
            .attempt(source, &["-Cdebuginfo=line-tables-only"])
            .ok()
            .and_then(|attempt| attempt.ir);
        let sites = ir.map(|ir| ir::uses_of(&ir, &flaw.symbol)).unwrap_or_default();
        cause.at(sites.iter().find_map(|site| source.original(site)).or(self.request.site.clone()))
    }

    fn attempt(&self, source: &Source, extra_flags: &[&str]) -> Result<Attempt, Error> {
        let scratch = Scratch::new()?;
        let mut command = child::command(
            &self.invocation.toolchain,
            self.libraries.arch,
            &self.libraries.sysroot,
        );
        command
            .args(&self.flags)
            .args(extra_flags)
            .args(source.write_into(&scratch)?)
            .current_dir(&scratch.0);
        let output =
            command.output().map_err(Error::io("run", self.invocation.toolchain.path()))?;
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        let read = |extension: &str| {
            let mut files = fs::read_dir(&scratch.0).ok()?.flatten().map(|file| file.path());
            fs::read_to_string(
                files.find(|file| file.extension() == Some(Path::new(extension).as_os_str()))?,
            )
            .ok()
        };
        Ok(Attempt {
            errors: Diagnostic::all_in(&log),
            log,
            ir: read("ll"),
            ptx: read("s").filter(|_| output.status.success()),
        })
    }
}
