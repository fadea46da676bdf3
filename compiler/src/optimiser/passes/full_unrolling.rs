//! Chooses the loops of constant length that LLVM is to unroll completely.

use std::collections::BTreeSet;

use crate::optimiser::analysis::{Flow, Induction, Loop, comparison, conjuncts, root};
use crate::optimiser::ir::{Function, Id, Op};

/// The instructions that an unrolled loop may come to.
const MOST_INSTRUCTIONS: i128 = 1000;
/// The same, where unrolling moves an array into registers or a table into the code.
const MOST_FOR_ARRAYS: i128 = 12_000;
/// A thread has 255 registers of 4 bytes.
const LARGEST_ARRAY: i128 = 1020;

/// Gives the latches of the loops to unroll. A kernel's own `threshold` takes the place of both
/// limits.
pub fn loops_to_unroll(function: &mut Function, threshold: Option<u32>) -> Vec<Id> {
    let [most, most_for_arrays] =
        [MOST_INSTRUCTIONS, MOST_FOR_ARRAYS].map(|it| threshold.map_or(it, i128::from));
    let flow = Flow::of(function);
    let loops = flow.loops(function);
    let counts: Vec<_> = loops.iter().map(|it| constant_turns(function, it, &flow)).collect();
    // For each loop that has been looked at, the instructions that unrolling it adds.
    let mut growth = vec![0; loops.len()];
    let mut chosen = BTreeSet::new();
    for (position, the_loop) in loops.iter().enumerate().rev() {
        let Some(turns) = counts[position] else { continue };
        let inner: Vec<_> = (position + 1..loops.len())
            .filter(|&it| the_loop.has_block(loops[it].header))
            .collect();
        let frees_array = indexes_array(function, the_loop);
        // The count of an inner loop may follow from this one's turn, as in a triangle.
        let guessed = |&it: &usize| {
            if counts[it].is_none() { size(function, &loops[it]) * turns / 2 } else { growth[it] }
        };
        let body = size(function, the_loop) + inner.iter().map(guessed).sum::<i128>();
        let fits = match frees_array {
            true => turns.saturating_mul(body) <= most_for_arrays,
            false => {
                turns.saturating_mul(body) <= most && inner.iter().all(|it| chosen.contains(it))
            }
        };
        if fits {
            growth[position] = (turns - 1) * body;
            chosen.insert(position);
        }
    }
    chosen.into_iter().map(|it| loops[it].latch).collect()
}

fn size(function: &Function, the_loop: &Loop) -> i128 {
    the_loop.instructions(function).iter().filter(|&&it| !function[it].op.is_free()).count() as i128
}

fn constant_turns(function: &mut Function, the_loop: &Loop, flow: &Flow) -> Option<i128> {
    let exits = the_loop.blocks.iter().filter(|&&it| flow.dominates(it, the_loop.latch));
    let exits = exits.filter_map(|&it| the_loop.exit(function, it));
    let conditions = exits
        .filter(|it| !flow.is_doomed(it.2))
        .flat_map(|(condition, stays, _)| conjuncts(function, condition, stays));
    let tests: Vec<_> = conditions.filter_map(|it| comparison(function, it)).collect();
    let mut induction = Induction::new(function, the_loop);
    let passes = tests
        .into_iter()
        .filter_map(|it| induction.test(it).and_then(|it| induction.constant_passes(&it)));
    passes.min().map(|passes| passes + 1)
}

/// Whether the loop indexes a small array by its counter, in a way that unrolling makes constant.
fn indexes_array(function: &Function, the_loop: &Loop) -> bool {
    let is_array = |pointer| {
        let mut start = root(function, pointer);
        if function[start].op == Op::Phi {
            start =
                function.incoming(start, the_loop.preheader).map_or(start, |it| root(function, it));
        }
        matches!(function[start].op, Op::Constant | Op::Local(..=LARGEST_ARRAY))
    };
    let follows_turn = |address| {
        let mut pending = vec![address];
        let mut seen = BTreeSet::new();
        let mut has_own_counter = false;
        while let Some(id) = pending.pop() {
            let node = &function[id];
            let is_computed =
                node.op.is_speculatable() || node.op.is_division() || node.op == Op::Phi;
            let is_from_table = matches!(node.op, Op::Load(_)) && is_array(node.operands[0]);
            match node.op {
                Op::Number(_) | Op::Constant | Op::Block | Op::Local(_) => {}
                _ if !is_computed && !is_from_table
                    || node.text.starts_with("call") && node.operands.is_empty() =>
                {
                    return false;
                }
                _ if seen.insert(id) => pending.extend(&node.operands),
                _ => {}
            }
            has_own_counter |= node.op == Op::Phi && node.block == Some(the_loop.header);
        }
        has_own_counter
    };
    let is_address =
        |&id: &Id| matches!(function[id].op, Op::Offset(_)) && is_array(id) && follows_turn(id);
    the_loop.instructions(function).iter().any(is_address)
}
