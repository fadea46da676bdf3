//! Makes plainly written kernels fast. The README beside this file explains the steps.

mod analysis;
mod facts;
mod findings;
mod floats;
mod ir;
mod passes;
mod pipelines;
mod texts;

use std::collections::BTreeSet;

use warplend_device::abi::{Facts, TEXT};

use self::analysis::Inputs;
use self::ir::{Module, Op};
use self::passes::{RECORD, RECORD_NUMBERS};
use self::texts::{Text, Texts};
use crate::ir::{Backend, Passes};
use crate::{Error, Options, Step, ptx};

/// How often unrolling may uncover more loops of constant length.
const MOST_ROUNDS: usize = 4;

/// One entry point, with all that it needs and no more.
pub struct Kernel<'a> {
    backend: &'a Backend,
    options: &'a Options,
    ir: String,
    /// The texts of its panics. Every body has the same number for each.
    numbering: Vec<Text>,
}

/// A kernel, optimised for some launches.
pub struct Body {
    pub ir: String,
    /// PTX comments with the texts that its panics name by number.
    pub texts: String,
    /// The places of the checks that are left in loops, as `line:column:file`.
    pub checks_in_loops: BTreeSet<String>,
    pub has_local_arrays: bool,
}

#[derive(Clone)]
pub struct LocalArray {
    pub bytes: i128,
    /// The calls that lead to each use of it.
    pub uses: Vec<Vec<Step>>,
}

impl<'a> Kernel<'a> {
    pub fn new(
        backend: &'a Backend,
        ir: &str,
        entry: &str,
        options: &'a Options,
    ) -> Result<Self, Error> {
        let kept = [entry, RECORD, RECORD_NUMBERS].map(|it| format!("preserve-gv={it}")).join(";");
        let passes = format!("internalize<{kept}>,globaldce");
        let mut module = Module::read(&backend.run(ir, &[Passes::for_gpu(&passes)])?);
        for function in &mut module.functions {
            passes::join_back_edges(function);
            for id in function.instructions() {
                // Threads may have to meet in a user's assembly, which LLVM must then not copy.
                let text = &function[id].text;
                if function[id].op == Op::Opaque
                    && text.contains(" asm ")
                    && let Some(end) = text.rfind(')')
                {
                    function[id].text =
                        format!("{}) convergent{}", &text[..end], &text[end + 1..]).into();
                }
            }
        }
        let ir = backend.run(&floats::allow_fusing(module.to_string(), options), &[])?;
        Ok(Self { backend, options, numbering: Texts::of(ir.lines()).sorted(), ir })
    }

    /// The sets of facts that are worth a body of their own, from the most to none.
    pub fn worthwhile_facts(&self) -> Vec<Facts> {
        facts::worthwhile(&self.ir, self.options)
    }

    fn after(&self, module: &Module, passes: &[Passes<'_>]) -> Result<Module, Error> {
        Ok(Module::read(&self.backend.run(&module.to_string(), passes)?))
    }

    /// The steps that decide which loops and local arrays there are.
    fn unrolled(&self, facts: Facts) -> Result<Module, Error> {
        let mut module = Module::read(&self.ir);
        module
            .functions
            .iter_mut()
            .for_each(|function| facts::apply(function, facts, self.options));
        module = self.after(&module, pipelines::UNTANGLE)?;
        for _ in 0..MOST_ROUNDS {
            let mut has_changed = false;
            for index in 0..module.functions.len() {
                let function = &mut module.functions[index];
                if passes::simplify_back_edges(function) {
                    has_changed = true;
                } else {
                    let latches = passes::loops_to_unroll(function, self.options.unroll_threshold);
                    has_changed |= !latches.is_empty();
                    module.mark_loops(index, &latches, "llvm.loop.unroll.full");
                }
            }
            if !has_changed {
                break;
            }
            module = self.after(&module, pipelines::UNROLL)?;
        }
        let tables: Vec<_> =
            module.functions.iter_mut().flat_map(passes::read_tables_in_place).collect();
        module.rest.extend(tables);
        Ok(module)
    }

    /// The optimised body for the launches of which `facts` are true.
    pub fn optimised(&self, facts: Facts) -> Result<Body, Error> {
        let mut module = self.unrolled(facts)?;
        let has_local_arrays =
            module.functions.iter().any(|it| !findings::local_arrays(it).is_empty());
        let texts = Texts::of(module.rest.iter().map(String::as_str));
        let mut checks_in_loops = BTreeSet::new();
        for index in 0..module.functions.len() {
            let function = &mut module.functions[index];
            let mut inputs = Inputs::take_from(function);
            passes::widen_copies(function);
            passes::merge_counters(function);
            let latches = passes::add_fast_loops(
                function,
                &mut inputs,
                self.options.unroll_threshold != Some(0),
            );
            checks_in_loops.extend(findings::checks_in_loops(function, &texts, &latches.slow));
            passes::merge_checks(function, &inputs);
            module.mark_loops(
                index,
                &[latches.slow, latches.remainders].concat(),
                "llvm.loop.unroll.disable",
            );
        }

        module = self.after(&module, pipelines::TIDY)?;
        let mut used = BTreeSet::new();
        for function in &mut module.functions {
            passes::separate_failures(function);
            passes::merge_counters(function);
            passes::narrow(function);
            passes::name_address_spaces(function);
            used.extend(passes::report_in_place(function, &texts, &self.numbering));
        }
        let ir = floats::use_hardware(
            self.backend.run(&module.to_string(), pipelines::FINISH)?,
            self.options,
        );
        let comment = |number: usize| match &self.numbering[number - 1] {
            Text::Message(bytes) => format!("{TEXT}{number} {}\n", ptx::ascii(bytes)),
            Text::Place(place) => format!("{TEXT}{number} {}\n", ptx::ascii(place)),
        };
        Ok(Body {
            ir,
            texts: used.into_iter().map(comment).collect(),
            checks_in_loops,
            has_local_arrays,
        })
    }

    /// The arrays that stay in local memory. The IR must have lines.
    pub fn local_arrays(&self, facts: Facts) -> Result<Vec<LocalArray>, Error> {
        let module = self.unrolled(facts)?;
        let metadata = module.rest.join("\n");
        let arrays = module.functions.iter().flat_map(findings::local_arrays);
        Ok(arrays
            .map(|(bytes, places)| LocalArray {
                bytes,
                uses: crate::ir::steps_to(&metadata, &places),
            })
            .collect())
    }
}
