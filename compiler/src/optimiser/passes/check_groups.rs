//! Makes one branch of the checks in straight code, so that the loads between them can overlap.
//!
//! Only the tests move. If one fails, a [replay](super::replay) of the code as it was finds the
//! check that fails first.

use std::collections::{BTreeSet, HashMap};

use super::quick_tests::Tests;
use super::replay::{add_replay, failure_path};
use crate::optimiser::analysis::{Flow, Inputs, Ranges, conjuncts, root};
use crate::optimiser::ir::{Function, Id, Op};

/// The most checks that are looked at for one group. Each may keep an index in a register.
const MOST_CHECKS: usize = 128;

pub fn merge_checks(function: &mut Function, inputs: &Inputs) {
    let flow = Flow::of(function);
    let has_several =
        |chain: &Vec<Id>| chain.iter().filter_map(|&it| flow.check(function, it)).count() > 1;
    let chains: Vec<_> = chains(function, &flow).into_iter().filter(has_several).collect();
    if chains.is_empty() {
        return;
    }
    let ranges = Ranges::of(function, &flow);
    for chain in chains {
        // Each index that has been checked, with its limit.
        let mut passed = Vec::new();
        for start in 0..chain.len() {
            if flow
                .check(function, chain[start])
                .is_some_and(|it| failure_path(function, it.3).is_some())
            {
                let group =
                    Group::gather(function, &chain[start..], &flow, &ranges, (inputs, &passed));
                passed.extend(group.tests.bounds());
                group.merge(function, &chain[start..], &flow);
            }
        }
    }
}

/// Runs of blocks that always follow each other, unless a check fails.
fn chains(function: &Function, flow: &Flow) -> Vec<Vec<Id>> {
    let next = |block: &Id| {
        let onward = match *function.successors(*block) {
            [only] => only,
            _ => flow.check(function, *block)?.2,
        };
        (flow.predecessors(onward).len() == 1).then_some(onward)
    };
    let followers: BTreeSet<_> = flow.order.iter().filter_map(next).collect();
    let starts = flow.order.iter().filter(|it| !followers.contains(it) && !flow.is_doomed(**it));
    starts.map(|&start| std::iter::successors(Some(start), next).collect()).collect()
}

/// Checks that can all be made where the first is.
struct Group {
    /// The positions in the chain of the blocks that end in these checks.
    members: Vec<usize>,
    tests: Tests,
    /// The instructions that must move up for the tests.
    moved: BTreeSet<Id>,
}

impl Group {
    fn gather(
        function: &Function,
        chain: &[Id],
        flow: &Flow,
        ranges: &Ranges<'_>,
        (inputs, passed): (&Inputs, &[[Id; 2]]),
    ) -> Self {
        let mut group =
            Self { members: Vec::new(), tests: Tests::default(), moved: BTreeSet::new() };
        // For each instruction after the first check, whether it can move above that.
        let mut can_move = HashMap::new();
        let mut has_written = false;
        let mut seen = 0;
        for (position, &block) in chain.iter().enumerate() {
            for &id in function.code(block).iter().filter(|_| position > 0) {
                let node = &function[id];
                if node.op == Op::Opaque {
                    return group;
                }
                has_written |= is_global_write(function, id);
                let is_ready = node.operands.iter().all(|it| can_move.get(it) != Some(&false));
                can_move.insert(
                    id,
                    is_ready && (is_harmless(function, id) || inputs.holds(function, id, passed)),
                );
            }
            let Some((condition, goes_on, _, failure)) = flow.check(function, block) else {
                continue;
            };
            seen += 1;
            if seen > MOST_CHECKS || failure_path(function, failure).is_none() {
                break;
            }
            let conditions = conjuncts(function, condition, goes_on);
            let tests: Vec<_> =
                conditions.iter().map(|&it| Tests::read(function, ranges, chain[0], it)).collect();
            let needed: Vec<_> = tests.iter().flat_map(|it| group.tests.needs(it)).collect();
            // Loads cannot pass a store, so an index that moved above one would only take a register.
            if has_written && needed.iter().any(|it| can_move.contains_key(it)) {
                break;
            } else if needed.iter().any(|it| can_move.get(it) == Some(&false)) {
                group.tests.skip();
                continue;
            }
            group.members.push(position);
            tests.into_iter().for_each(|it| group.tests.add(it));
        }
        group
    }

    fn merge(mut self, function: &mut Function, chain: &[Id], flow: &Flow) {
        let [_, .., last] = *self.members else { return };
        let first = chain[0];
        let chain = &chain[..=last];
        let replay = add_replay(function, flow, chain);
        for &position in &self.members {
            if let Some((_, _, onward, failure)) = flow.check(function, chain[position]) {
                function.remove_edge(chain[position], failure);
                function.jump(chain[position], onward);
            }
        }

        let later: Vec<_> = chain[1..].iter().flat_map(|&it| function.code(it)).copied().collect();
        let is_later: BTreeSet<_> = later.iter().copied().collect();
        self.tests.find_grids(function);
        let mut pending = self.tests.operands();
        while let Some(id) = pending.pop() {
            if is_later.contains(&id) && self.moved.insert(id) {
                pending.extend(&function[id].operands);
            }
        }
        let mut code = Vec::new();
        for id in later.iter().copied().filter(|it| self.moved.contains(it)) {
            function.remove(id);
            function.forget_promises(id);
            code.push(id);
        }
        let stays = |it: &Id| is_later.contains(it) && !self.moved.contains(it);
        self.tests.share_extensions(function, stays);
        let staying: Vec<_> = later.iter().copied().filter(stays).collect();
        self.tests.shrink_indices(function, &mut code, &staying);
        self.tests.end_block(function, code, first, [chain[1], replay]);
    }
}

fn is_harmless(function: &Function, id: Id) -> bool {
    let node = &function[id];
    node.op.is_speculatable()
        || node.op.is_division() && function.as_number(node.operands[1]).is_some_and(|it| it > 0)
}

fn is_global_write(function: &Function, id: Id) -> bool {
    let node = &function[id];
    match node.op {
        Op::Store(_) => !matches!(function[root(function, node.operands[1])].op, Op::Local(_)),
        Op::SharedWrite => node.text.contains(".global"),
        op => op == Op::Effect,
    }
}
