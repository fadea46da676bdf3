//! Optimises each entry point for each kind of launch, and packs the results.

use warplend_device::abi::{Facts, pack};

use super::Job;
use super::parallel::in_parallel;
use crate::embedded::{SLOW, UNOPTIMISED};
use crate::ir::{self, Backend};
use crate::optimiser::{Body, Kernel};
use crate::ptx::{self, Ptx, WARNING};
use crate::{Entry, Error, Options, Request, Step};

/// An entry point's bodies, each with its PTX. The usual launch runs the first.
type Bodies = Vec<(Facts, Body, String)>;

impl Job<'_> {
    /// The text to embed for each entry. `plain` is what rustc made of `ir`, and has no flaw.
    /// `with_lines` compiles the IR again with line tables, and `is_users` knows the user's files.
    pub fn pack_variants(
        &self,
        plain: &Ptx,
        ir: &str,
        with_lines: impl Fn() -> Option<String>,
        is_users: impl Fn(&Step) -> bool,
    ) -> Vec<String> {
        let Request { name, entries, options, .. } = self.request;
        let symbols: Vec<_> = entries.iter().map(|it| &*it.symbol).collect();
        let (mut all, mut warning) = (Vec::new(), String::new());
        match self.backend.as_ref().map(|backend| optimised(backend, ir, &symbols, options)) {
            Some(Ok(bodies)) => all = bodies,
            // A later LLVM may write IR that the optimiser cannot read, which must not stop a build.
            Some(Err(cause)) => {
                let cause = ptx::ascii(cause.message.lines().next().unwrap_or_default());
                warning =
                    format!("{WARNING}`{name}` is not optimised, and may be slow, since {cause}\n");
            }
            None => {}
        }
        let ir_with_lines =
            all.iter().any(|it| it[0].1.has_local_arrays).then(with_lines).flatten();
        let packed = |(index, entry): (usize, &Entry)| {
            let finished = |ptx: &Ptx| ptx.reachable_from(entry).finish(entry, options);
            let mut text = warning.clone() + &ptx::note_layouts(&plain.layouts_of(index));
            let Some(bodies) = all.get(index) else {
                return text
                    + UNOPTIMISED
                    + &pack(&[(Facts::default(), finished(plain))], &entry.constants);
            };
            let (facts, usual, _) = &bodies[0];
            text.extend(usual.checks_in_loops.iter().map(|place| slow(place, "a check in a loop")));
            if let Some(ir) = ir_with_lines.as_ref().filter(|_| usual.has_local_arrays) {
                text.extend(self.local_arrays(ir, entry, *facts, &is_users).unwrap_or_default());
            }
            let mut texts: Vec<_> =
                bodies.iter().flat_map(|it| it.1.texts.split_inclusive('\n')).collect();
            texts.sort_unstable();
            texts.dedup();
            let modules: Vec<_> = without_repeats(bodies)
                .map(|(facts, _, ptx)| (*facts, finished(&Ptx::parse(ptx))))
                .collect();
            text + &texts.concat() + &pack(&modules, &entry.constants)
        };
        entries.iter().enumerate().map(packed).collect()
    }

    /// A comment for each array in local memory, at the first of the user's lines that uses it.
    fn local_arrays(
        &self,
        ir: &str,
        entry: &Entry,
        facts: Facts,
        is_users: impl Fn(&Step) -> bool,
    ) -> Option<Vec<String>> {
        let (backend, options, symbol) =
            (self.backend.as_ref()?, &self.request.options, &entry.symbol);
        let arrays =
            in_parallel(&[ir], |ir| Kernel::new(backend, ir, symbol, options)?.local_arrays(facts))
                .ok()?
                .concat();
        let comment = |(bytes, uses): (i128, Vec<Vec<Step>>)| {
            let site = &uses.iter().find_map(|calls| calls.iter().rfind(|it| is_users(it)))?.site;
            let place = format!("{}:{}:{}", site.line, site.column, site.file.display());
            Some(slow(&place, &format!("an array of {bytes} bytes in local memory")))
        };
        Some(arrays.into_iter().filter_map(comment).collect())
    }
}

fn slow(place: &str, what: &str) -> String {
    format!("{SLOW}{} {what}\n", ptx::ascii(place).replace(' ', "%20"))
}

/// Leaves out each body that the next one, which needs less, equals.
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
