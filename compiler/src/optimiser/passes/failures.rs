//! Reports each panic with a constant message where it happens, by numbers that stand for its texts.
//!
//! A call would do it in less code. But ptxas keeps values out of its uniform registers around
//! every call, and that costs a kernel that never panics up to a quarter of its speed.

use std::collections::{BTreeMap, BTreeSet};

use super::replay::{copy_failure, failure_path};
use crate::optimiser::analysis::Flow;
use crate::optimiser::ir::{Builder, Function, Id, Op};
use crate::optimiser::texts::{Text, Texts};

/// The device crate's function that copies a panic's texts into the report.
pub const RECORD: &str = "warplend_record";
/// The form of that function which is inlined, and takes the texts' numbers in the place of their
/// addresses.
pub const RECORD_NUMBERS: &str = "warplend_record_numbers";
/// The positions of the message and the place among the arguments of both functions.
const TEXT_POSITIONS: [usize; 2] = [2, 7];

/// Gives each check a panic of its own. Where two share one, ptxas makes the threads that fail wait
/// for each other, with an instruction for each branch around the check.
pub fn separate_failures(function: &mut Function) {
    const MOST_CHECKS: usize = 64;
    let flow = Flow::of(function);
    let shared = |&block: &Id| {
        let failure = flow.check(function, block)?.3;
        let is_shared =
            failure_path(function, failure)?.iter().any(|&it| flow.predecessors(it).len() > 1);
        is_shared.then_some([block, failure])
    };
    let checks: Vec<_> = flow.order.iter().filter_map(shared).collect();
    for &[block, failure] in checks.iter().filter(|_| checks.len() <= MOST_CHECKS) {
        let own = function.new_block();
        let end = function.terminator(block);
        copy_failure(function, [block, failure], own, &mut Default::default());
        function.remove_edge(block, failure);
        function[end].operands.iter_mut().filter(|it| **it == failure).for_each(|it| *it = own);
    }
}

struct Site {
    block: Id,
    arguments: Vec<(String, Id)>,
}

/// `numbering` has the texts, from number 1 on. Gives the numbers that it has used.
pub fn report_in_place(
    function: &mut Function,
    texts: &Texts,
    numbering: &[Text],
) -> BTreeSet<usize> {
    let flow = Flow::of(function);
    let mut numbers =
        Numbers { function, texts, numbering, made: BTreeMap::new(), used: BTreeSet::new() };
    // Once a thread is sure to panic, the panics that it can still reach share their code at no
    // cost.
    let mut groups: BTreeMap<Id, Vec<Site>> = BTreeMap::new();
    for &block in &flow.order {
        if let Some(site) = numbers.site(block) {
            groups.entry(flow.start_of_doom(block)).or_default().push(site);
        }
    }
    let used = numbers.used;
    for sites in groups.into_values() {
        let shared = function.new_block();
        let phis: Vec<_> =
            sites[0].arguments.iter().map(|(ty, _)| (ty, function.new_phi(shared, ty))).collect();
        for Site { block, arguments } in &sites {
            function.remove(function.code(*block)[function.code(*block).len() - 2]);
            function.jump(*block, shared);
            phis.iter().zip(arguments).for_each(|((_, phi), (_, value))| {
                function[*phi].operands.extend([*value, *block])
            });
        }
        let arguments: Vec<_> = phis.iter().map(|(ty, phi)| format!("{ty} {phi}")).collect();
        let mut builder = Builder::new(function);
        builder.effect(&format!("call void @{RECORD_NUMBERS}({})", arguments.join(", ")));
        builder.effect("unreachable");
        builder.place_in(shared);
    }
    used
}

struct Numbers<'a> {
    function: &'a mut Function,
    texts: &'a Texts,
    numbering: &'a [Text],
    /// For each pointer that has been looked at, its number.
    made: BTreeMap<Id, Option<Id>>,
    used: BTreeSet<usize>,
}

impl Numbers<'_> {
    fn site(&mut self, block: Id) -> Option<Site> {
        let &[.., call, _] = self.function.code(block) else { return None };
        let mut arguments = self.function.arguments_of_call(call, RECORD)?;
        for position in TEXT_POSITIONS {
            let pointer = arguments.get(position).filter(|it| it.0 == "ptr")?.1;
            arguments[position] = ("i32".to_owned(), self.of(pointer)?);
        }
        Some(Site { block, arguments })
    }

    /// The number of the text that a pointer leads to, if it is chosen among constants.
    fn of(&mut self, pointer: Id) -> Option<Id> {
        if let Some(&known) = self.made.get(&pointer) {
            return known;
        }
        self.made.insert(pointer, None);
        let node = self.function[pointer].clone();
        let number = match (node.op, &*node.operands) {
            (Op::Constant, _) => {
                let number = 1 + self.numbering.binary_search(self.texts.get(&node.text)?).ok()?;
                self.used.insert(number);
                self.function.number(number as i128, 32)
            }
            (Op::Phi, pairs) => {
                let pairs = pairs
                    .chunks(2)
                    .map(|it| Some([self.of(it[0])?, it[1]]))
                    .collect::<Option<Vec<_>>>()?;
                let phi = self.function.new_phi(node.block?, "i32");
                self.function[phi].operands = pairs.concat();
                phi
            }
            (Op::Select, &[condition, a, b]) => {
                let a = self.of(a)?;
                let b = self.of(b)?;
                let block = node.block?;
                let chosen = Builder::new(self.function).select(condition, a, b);
                let mut code = self.function.code(block).to_vec();
                code.insert(code.iter().position(|&it| it == pointer)?, chosen);
                self.function.set_code(block, code);
                chosen
            }
            _ => return None,
        };
        self.made.insert(pointer, Some(number));
        Some(number)
    }
}
