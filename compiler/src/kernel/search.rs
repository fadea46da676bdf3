//! Finds the fewest libraries with which a kernel compiles.
//!
//! It starts with those that the kernel surely uses. Code that misses another is set aside, and only
//! if the kernel turns out to reach it is that library built.

use std::collections::BTreeSet;

use super::attempt::{Attempt, Available};
use super::whole::{Built, Rlib};
use super::{Job, Product, instances, on_host};
use crate::host::{Artifact, Unit};
use crate::ptx::{Flaw, Ptx};
use crate::reach::{Blocked, ItemId, Library, Machine, Plan, Program, Selection, Source};
use crate::{Entry, Error, Step, ir};

type Libraries = BTreeSet<Library>;

const TYPES: &str = "-Cdebuginfo=2";
const LINE_TABLES: &str = "-Cdebuginfo=line-tables-only";

/// Why a set of libraries gave no PTX.
enum Setback {
    Missing(Libraries),
    Blocked(Blocked),
    Failed(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Blocked> for Setback {
    fn from(blocked: Blocked) -> Self {
        Self::Blocked(blocked)
    }
}

impl Job<'_> {
    /// Gives the PTX of each entry, and the source that it was compiled from.
    pub fn search(&self, program: &mut Program) -> Result<(Vec<String>, Source), Error> {
        let mut libraries = Libraries::new();
        let mut built = Built::new();
        let mut first_error = None;
        loop {
            libraries.extend(self.everything(program).surely_needed(&[]));
            let Some(available) = self.build(program, &mut libraries, &mut built)? else {
                continue;
            };
            let mut selection = Selection::new(program, self.anchor, Plan::with(libraries.clone()));
            let blocked = match self.settle(program, &mut selection, &available, &libraries) {
                Ok(compiled) => return Ok(compiled),
                Err(Setback::Failed(error)) => return Err(error),
                Err(Setback::Missing(more)) => {
                    libraries.extend(more);
                    continue;
                }
                Err(Setback::Blocked(blocked)) => blocked,
            };
            if let Some(more) = self.remedy(program, &selection, &blocked, &libraries)? {
                libraries.extend(more);
                continue;
            }
            // What the kernel misses may be in a crate that was built as for no system, like libc.
            let needed = selection.surely_needed(&blocked.items);
            let lacking = available.crates.iter().find(|&(&artifact, rlib)| {
                needed.contains(&Library::Crate(artifact))
                    && rlib.as_ref().is_some_and(Rlib::lacks_system)
            });
            let error = first_error.get_or_insert(blocked.error);
            match lacking {
                Some((&artifact, _)) if !blocked.is_final => self.read_crate(program, artifact)?,
                _ => return Err(error.clone()),
            }
        }
    }

    fn read_crate(&self, program: &mut Program, artifact: Artifact) -> Result<(), Error> {
        program.read(Unit::of(artifact, self.invocation)?)?;
        program.read_reached(self.anchor)
    }

    fn everything<'a>(&'a self, program: &'a Program) -> Selection<'a> {
        Selection::new(program, self.anchor, Plan::everything())
    }

    /// Builds each library whole. If one does not compile as it is, its source is read instead, and
    /// this gives `None` so that the search starts again.
    fn build(
        &self,
        program: &mut Program,
        libraries: &mut Libraries,
        built: &mut Built,
    ) -> Result<Option<Available>, Error> {
        let mut crates = Built::new();
        for library in libraries.clone() {
            let Library::Crate(artifact) = library else { continue };
            if artifact.is_proc_macro || program.is_read(artifact) {
                continue;
            }
            let Some(rlib) = self.whole(artifact, built)? else {
                self.read_crate(program, artifact)?;
                return Ok(None);
            };
            libraries.extend(rlib.uses_std.then_some(Library::Std));
            crates.insert(artifact, Some(rlib));
        }
        Ok(Some(Available { crates, has_std: libraries.contains(&Library::Std) }))
    }

    /// Compiles the selection, and checks that nothing left out of it matters.
    fn settle(
        &self,
        program: &Program,
        selection: &mut Selection<'_>,
        available: &Available,
        libraries: &Libraries,
    ) -> Result<(Vec<String>, Source), Setback> {
        let (source, attempt) = loop {
            if let Some(more) = new_among(selection.missed_libraries().iter().copied(), libraries) {
                return Err(Setback::Missing(more));
            }
            let source = selection.render(Machine::Gpu);
            let attempt = self.attempt(&source, available, "", &[])?;
            if attempt.ir.is_some() || attempt.errors.is_empty() {
                break (source, attempt);
            }
            selection.repair(&source, &attempt.errors)?;
        };
        selection.check_removals()?;
        selection.check_kernel()?;
        let modules = self.finish(selection, &source, available, attempt)?;

        let doubtful = selection.doubtful_imports();
        let used = match on_host::used_imports(self.invocation, selection)? {
            Some(used) => used,
            None => self
                .used_by_everything(program, doubtful)?
                .unwrap_or_else(|| doubtful.iter().copied().collect()),
        };
        let (needed, failure) = selection.libraries_of(&used);
        match (new_among(needed, libraries), failure) {
            (Some(more), _) => Err(Setback::Missing(more)),
            (None, Some(blocked)) => Err(blocked.into()),
            (None, None) => Ok((modules, source)),
        }
    }

    fn used_by_everything(
        &self,
        program: &Program,
        imports: &BTreeSet<ItemId>,
    ) -> Result<Option<Vec<ItemId>>, Error> {
        on_host::used_imports(self.invocation, &self.everything(program).doubting(imports.clone()))
    }

    /// The libraries to try next, the likeliest first.
    fn remedy(
        &self,
        program: &Program,
        selection: &Selection<'_>,
        blocked: &Blocked,
        libraries: &Libraries,
    ) -> Result<Option<Libraries>, Error> {
        if blocked.is_final {
            return Ok(None);
        } else if let Some(more) = new_among(selection.surely_needed(&blocked.items), libraries) {
            return Ok(Some(more));
        }
        let used = self.used_by_everything(program, selection.doubtful_imports())?;
        if let Some(more) =
            new_among(selection.libraries_of(&used.unwrap_or_default()).0, libraries)
        {
            return Ok(Some(more));
        } else if on_host::has_errors(self.invocation) {
            return Ok(None);
        }
        let everything = self.everything(program);
        let rest =
            everything.named_libraries().iter().chain(everything.missed_libraries()).copied();
        let imported =
            selection.libraries_of(&Vec::from_iter(selection.doubtful_imports().iter().copied())).0;
        Ok(new_among([Library::Std], libraries)
            .or_else(|| new_among(rest.chain(imported), libraries)))
    }

    /// The checked PTX of each entry.
    fn finish(
        &self,
        selection: &Selection<'_>,
        source: &Source,
        available: &Available,
        mut attempt: Attempt,
    ) -> Result<Vec<String>, Setback> {
        if self.product == Product::Types {
            let ir = self.attempt(source, available, "", &[TYPES])?.ir.unwrap_or_default();
            return Ok(vec![ir.split_inclusive('\n').filter(|it| it.starts_with('!')).collect()]);
        }
        let helpers = attempt.ir.as_deref().map(ir::needed_helpers).unwrap_or_default();
        if !helpers.is_empty() {
            attempt = self.attempt(source, available, &helpers, &[])?;
        }
        if let Some(ir) = &attempt.ir
            && let Some(ptx) = ir::mend(&self.invocation.toolchain, self.libraries.arch, ir)?
        {
            attempt.ptx = Some(ptx);
        }
        let (Some(ptx), Some(ir)) = (&attempt.ptx, &attempt.ir) else {
            let logged = attempt.log.lines().next().unwrap_or("no reason given");
            let cause = attempt.errors.first().map_or(logged, |error| &error.message);
            let message = format!(
                "LLVM cannot turn it into PTX ({cause}); simplify it, and report this to warplend"
            );
            return Err(Error::new(message).into());
        };
        let ptx = Ptx::parse(ptx);
        let options = &self.request.options;
        let variants = self.variants(ptx, ir);
        for (index, entry) in self.request.entries.iter().enumerate() {
            if let Some(flaw) = variants.modules(index).find_map(|it| it.flaw(entry, options, ir)) {
                return Err(self.explain(flaw, entry, selection, source, available).into());
            }
        }
        let with_lines = || self.attempt(source, available, "", &[LINE_TABLES]).ok()?.ir;
        let is_users = |step: &Step| selection.original(source, &step.site).is_some();
        let mut modules = self.pack(variants, with_lines, is_users);
        if self.product == Product::Instances {
            let attempt = self.attempt(source, available, &self.anchor.probes, &[TYPES])?;
            let types = ir::Types::of(attempt.ir.as_deref().unwrap_or_default());
            for (index, ptx) in modules.iter_mut().enumerate() {
                ptx.insert_str(0, &instances::note_fields(&types, index));
            }
        }
        Ok(modules)
    }

    /// Finds the calls that lead to a flaw, by a second build that has line tables.
    fn explain(
        &self,
        flaw: Flaw,
        entry: &Entry,
        selection: &Selection<'_>,
        source: &Source,
        available: &Available,
    ) -> Blocked {
        let stub = selection.cause_of_stub(&flaw.symbol);
        let is_stub = stub.is_some();
        let mut blocked = stub.unwrap_or(Blocked::for_good(flaw.message));
        let can_be_mended = !blocked.is_final
            && selection.surely_needed(&blocked.items).iter().any(|it| match it {
                Library::Crate(artifact) => !available.crates.contains_key(artifact),
                _ => !available.has_std,
            });
        if can_be_mended {
            return blocked;
        }
        let attempt = self.attempt(source, available, "", &[LINE_TABLES]);
        let ir = attempt.ok().and_then(|attempt| attempt.ir).unwrap_or_default();
        let mut chain: Vec<Step> = Vec::new();
        for step in ir::path_to(&ir, &entry.symbol, &flaw.symbol) {
            let is_dependency = || step.site.file.is_absolute() && !step.name.starts_with('{');
            let Some(step) = selection
                .original(source, &step.site)
                .or_else(|| is_dependency().then(|| step.clone()))
            else {
                continue;
            };
            // The entry point and each closure count as the function around them.
            chain.pop_if(|last| last.name == step.name && last.site.file == step.site.file);
            chain.push(step);
        }
        // A stub has no lines of its own, so its step gives way to the exact one in the cause.
        chain.pop_if(|last| {
            is_stub && blocked.error.chain.first().is_some_and(|it| it.name == last.name)
        });
        blocked.error.chain.splice(..0, chain);
        blocked
    }
}

/// The optional libraries among `wanted` that are not among `known`, if there are any.
fn new_among(wanted: impl IntoIterator<Item = Library>, known: &Libraries) -> Option<Libraries> {
    let new: Libraries =
        wanted.into_iter().filter(|it| it.is_optional() && !known.contains(it)).collect();
    (!new.is_empty()).then_some(new)
}
