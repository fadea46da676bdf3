//! What is still slow in an optimised kernel.

use std::collections::BTreeSet;

use super::analysis::{Flow, root};
use super::ir::{Function, Id, Op};
use super::passes::failure_path;
use super::texts::Texts;

/// The places of the checks that run on every turn of a loop. `slow_latches` are those of the loops
/// that only finish what a fast copy leaves.
pub fn checks_in_loops(
    function: &Function,
    texts: &Texts,
    slow_latches: &[Id],
) -> BTreeSet<String> {
    let flow = Flow::of(function);
    let mut in_loops = BTreeSet::new();
    let mut in_slow_loops = BTreeSet::new();
    // Inner loops come later.
    for (_, blocks) in flow.cycles() {
        for &latch in slow_latches.iter().filter(|it| blocks.contains(it)) {
            in_slow_loops.retain(|&(known, _)| known != latch);
            in_slow_loops.extend(blocks.iter().map(|&block| (latch, block)));
        }
        in_loops.extend(blocks);
    }
    in_slow_loops.iter().for_each(|(_, block)| _ = in_loops.remove(block));
    let place = |block: Id| {
        let path = failure_path(function, flow.check(function, block)?.3)?;
        texts.place_on(function, block, &path).map(str::to_owned)
    };
    in_loops.into_iter().filter_map(place).collect()
}

/// For each array that stays in local memory, its bytes and, if the IR has lines, the metadata of
/// the places where it is used, in order.
pub fn local_arrays(function: &Function) -> Vec<(i128, Vec<String>)> {
    let code = function.instructions();
    let array = |&local: &Id| {
        let Op::Local(bytes) = function[local].op else { return None };
        let uses = |id: &&Id| function[**id].operands.iter().any(|&it| root(function, it) == local);
        let users: Vec<_> = code.iter().filter(uses).map(|&it| &function[it]).collect();
        // The arguments of a message are on the stack too, but only while it is written.
        let is_indexed = users.iter().any(|it| {
            it.op == Op::Phi
                || matches!(it.op, Op::Offset(_)) && function.as_number(it.operands[1]).is_none()
        });
        let places = users
            .iter()
            .filter_map(|it| Some(it.text.split_once("!dbg ")?.1.split(',').next()?.to_owned()));
        is_indexed.then(|| (bytes, places.collect()))
    };
    function.code(function.blocks[0]).iter().filter_map(array).collect()
}
