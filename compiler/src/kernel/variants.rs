//! Optimises each entry point for each kind of launch, and packs the results.

use std::collections::BTreeSet;

use warplend_device::abi::{Facts, pack};

use super::Job;
use super::parallel::in_parallel;
use crate::embedded::{SLOW, UNOPTIMISED};
use crate::ir::{self, Backend};
use crate::optimiser::{Body, Kernel, LocalArray};
use crate::ptx::{self, Ptx, WARNING};
use crate::{Entry, Error, Options, Request, Step};

/// An entry point's bodies, each with its PTX. The usual launch runs the first.
type Bodies = Vec<(Facts, Body, String)>;

pub struct Variants {
    /// For each entry, its modules. They are cut down to that entry, but not finished.
    modules: Vec<Vec<(Facts, Ptx)>>,
    /// For each entry, comments on its parameters and its panics.
    comments: Vec<String>,
    /// For each entry, if the usual launch has arrays in local memory, that launch's facts.
    with_arrays: Vec<Option<Facts>>,
}

impl Variants {
    pub fn modules(&self, entry: usize) -> impl Iterator<Item = &Ptx> {
        self.modules[entry].iter().map(|(_, ptx)| ptx)
    }
}

impl Job<'_> {
    /// `plain` is what rustc made of `ir`.
    pub fn variants(&self, plain: Ptx, ir: &str) -> Variants {
        let Request { name, entries, options, .. } = self.request;
        let symbols: Vec<_> = entries.iter().map(|it| &*it.symbol).collect();
        let mut all = Vec::new();
        let mut excuse = UNOPTIMISED.to_owned();
        match self.backend.as_ref().map(|backend| optimised(backend, ir, &symbols, options)) {
            Some(Ok(bodies)) => all = bodies,
            // A later LLVM may write IR that the optimiser cannot read, which must not stop a build.
            Some(Err(cause)) => {
                let cause = ptx::ascii(cause.message.lines().next().unwrap_or_default());
                excuse += &format!(
                    "{WARNING}`{name}` is not optimised, and may be slow, since {cause}\n"
                );
            }
            None => {}
        }
        let mut variants =
            Variants { modules: Vec::new(), comments: Vec::new(), with_arrays: Vec::new() };
        for (index, entry) in entries.iter().enumerate() {
            let bodies = all.get(index);
            let layouts = ptx::note_layouts(&plain.layouts_of(index));
            let parsed = |(facts, _, ptx): &(Facts, Body, String)| {
                (*facts, Ptx::parse(ptx).reachable_from(entry))
            };
            variants.modules.push(match bodies {
                Some(bodies) => without_repeats(bodies).map(parsed).collect(),
                None => vec![(Facts::default(), plain.reachable_from(entry))],
            });
            variants.comments.push(layouts + &bodies.map_or(excuse.clone(), comments));
            variants
                .with_arrays
                .push(bodies.and_then(|it| it[0].1.has_local_arrays.then_some(it[0].0)));
        }
        variants
    }

    /// The text to embed for each entry. `with_lines` compiles the IR again with line tables, and
    /// `is_users` knows the user's files.
    pub fn pack(
        &self,
        variants: Variants,
        with_lines: impl Fn() -> Option<String>,
        is_users: impl Fn(&Step) -> bool,
    ) -> Vec<String> {
        let Variants { modules, mut comments, with_arrays } = variants;
        let ir = with_arrays.iter().any(Option::is_some).then(with_lines).flatten();
        for ((index, entry), modules) in self.request.entries.iter().enumerate().zip(modules) {
            let arrays = ir
                .as_ref()
                .zip(with_arrays[index])
                .and_then(|(ir, facts)| self.local_arrays(ir, entry, facts, &is_users));
            comments[index].extend(arrays.unwrap_or_default());
            let finished =
                |(facts, ptx): (Facts, Ptx)| (facts, ptx.finish(entry, &self.request.options));
            comments[index] +=
                &pack(&modules.into_iter().map(finished).collect::<Vec<_>>(), &entry.constants);
        }
        comments
    }

    /// A comment for each array in local memory, at the first of the user's lines that uses it.
    fn local_arrays(
        &self,
        ir: &str,
        entry: &Entry,
        facts: Facts,
        is_users: impl Fn(&Step) -> bool,
    ) -> Option<Vec<String>> {
        let backend = self.backend.as_ref()?;
        let options = &self.request.options;
        let symbol = &entry.symbol;
        let arrays =
            in_parallel(&[ir], |ir| Kernel::new(backend, ir, symbol, options)?.local_arrays(facts))
                .ok()?
                .concat();
        let comment = |LocalArray { bytes, uses }| {
            let site = &uses.iter().find_map(|calls| calls.iter().rfind(|it| is_users(it)))?.site;
            let place = format!("{}:{}:{}", site.line, site.column, site.file.display());
            Some(slow(&place, &format!("an array of {bytes} bytes in local memory")))
        };
        Some(arrays.into_iter().filter_map(comment).collect())
    }
}

fn comments(bodies: &Bodies) -> String {
    let checks = bodies[0].1.checks_in_loops.iter().map(|place| slow(place, "a check in a loop"));
    let texts: BTreeSet<_> =
        bodies.iter().flat_map(|it| it.1.texts.split_inclusive('\n')).collect();
    checks.chain(texts.into_iter().map(str::to_owned)).collect()
}

fn slow(place: &str, what: &str) -> String {
    format!("{SLOW}{} {what}\n", ptx::ascii(place).replace(' ', "%20"))
}

/// Leaves out each body whose PTX equals that of the next, if the next serves all of its launches.
fn without_repeats(bodies: &Bodies) -> impl Iterator<Item = &(Facts, Body, String)> {
    let is_repeat = |at: usize| {
        bodies
            .get(at + 1)
            .is_some_and(|next| bodies[at].0.include(next.0) && next.2 == bodies[at].2)
    };
    (0..bodies.len()).filter(move |&at| !is_repeat(at)).map(|at| &bodies[at])
}

fn optimised(
    backend: &Backend,
    ir: &str,
    symbols: &[&str],
    options: &Options,
) -> Result<Vec<Bodies>, Error> {
    let lowered = ir::lower(ir);
    let ir = lowered.as_deref().unwrap_or(ir);
    let kernels = in_parallel(symbols, |symbol| Kernel::new(backend, ir, symbol, options))?;
    let wanted: Vec<_> = kernels.iter().map(Kernel::worthwhile_facts).collect();
    let jobs: Vec<_> = kernels
        .iter()
        .zip(&wanted)
        .flat_map(|(kernel, all)| all.iter().map(move |&facts| (kernel, facts)))
        .collect();
    let body = |&(kernel, facts): &(&Kernel<'_>, Facts)| {
        let body = kernel.optimised(facts)?;
        ir::emit(backend, &body.ir).map(|ptx| (facts, body, ptx))
    };
    let mut bodies = in_parallel(&jobs, body)?.into_iter();
    Ok(wanted.iter().map(|all| bodies.by_ref().take(all.len()).collect()).collect())
}
