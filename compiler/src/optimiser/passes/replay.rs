//! Copies straight code with its checks, for when one of them is known to fail.

use std::collections::BTreeSet;

use super::failures::RECORD;
use crate::optimiser::analysis::{Flow, root};
use crate::optimiser::ir::{Builder, Function, Id, Op, Renaming};

/// The blocks from a failed check to its panic, if they do not branch and can be copied.
pub fn failure_path(function: &Function, start: Id) -> Option<Vec<Id>> {
    let mut path = vec![start];
    loop {
        let block = path[path.len() - 1];
        // No thread comes back from a panic's call, so none waits for another in it.
        let mut code = function.code(block).iter().rev().skip(2);
        if code.any(|&id| function[id].op == Op::Opaque) {
            return None;
        }
        match *function.successors(block) {
            [] => return Some(path),
            [next] => path.push(next),
            _ => return None,
        }
    }
}

/// Adds a copy of `chain` from the check that ends its first block, and gives where that starts.
/// It does only what decides the panic, since a panic poisons all that the thread would write.
pub fn add_replay(function: &mut Function, flow: &Flow, chain: &[Id]) -> Id {
    let needed = needed(function, flow, chain);
    let start = function.new_block();
    let mut block = start;
    let mut renaming = hide_inputs(function, chain, &needed, start);
    for (position, &original) in chain.iter().enumerate() {
        if position > 0 {
            let is_needed = |id| needed.contains(&id);
            copy_code(function, [chain[position - 1], original], block, &mut renaming, is_needed);
        }
        let Some((condition, goes_on, _, failure)) = flow.check(function, original) else {
            continue;
        };
        let [onward, panic] = [(); 2].map(|()| function.new_block());
        function.fork(
            block,
            renaming.of(condition),
            if goes_on { [onward, panic] } else { [panic, onward] },
        );
        copy_failure(function, [original, failure], panic, &mut renaming);
        block = onward;
    }
    function.end_with(block, "unreachable");
    start
}

/// Fills the block `copy` with all that follows when the check that ends `from` fails.
pub fn copy_failure(
    function: &mut Function,
    [mut from, failure]: [Id; 2],
    copy: Id,
    renaming: &mut Renaming,
) {
    for step in failure_path(function, failure).unwrap_or_default() {
        copy_code(function, [from, step], copy, renaming, |_| true);
        from = step;
    }
    function.end_with(copy, "unreachable");
}

/// Keeps a long replay from sharing its arithmetic with the code that it is a copy of.
fn hide_inputs(
    function: &mut Function,
    chain: &[Id],
    needed: &BTreeSet<Id>,
    start: Id,
) -> Renaming {
    const LONG: usize = 24;
    let copied: BTreeSet<_> =
        chain[1..].iter().flat_map(|&it| function.code(it)).copied().collect();
    let arithmetic: Vec<_> =
        copied.intersection(needed).filter(|&&it| function[it].bits >= 32).collect();
    if arithmetic.len() < LONG || !function.is_entry() {
        return Renaming::default();
    }
    let operands = arithmetic
        .iter()
        .filter(|&&&it| function[it].op != Op::Phi)
        .flat_map(|&&it| &function[it].operands);
    let is_input = |id: &&Id| {
        !copied.contains(id) && function[**id].block.is_some() && function[**id].bits >= 32
    };
    let inputs: BTreeSet<_> = operands.filter(is_input).copied().collect();
    let mut builder = Builder::new(function);
    let hidden = builder.hide(&Vec::from_iter(inputs));
    builder.place_in(start);
    hidden
}

/// Adds to `copy` what `block` does after `from`, but for its end.
fn copy_code(
    function: &mut Function,
    [from, block]: [Id; 2],
    copy: Id,
    renaming: &mut Renaming,
    is_needed: impl Fn(Id) -> bool,
) {
    let code = function.code(block).to_vec();
    for &id in &code[..code.len() - 1] {
        if function[id].op == Op::Phi {
            let value = function.incoming(id, from).map(|it| renaming.of(it));
            renaming.0.extend(value.map(|it| (id, it)));
        } else if is_needed(id) && function[id].op != Op::Scope {
            let own = function.copy(id, renaming);
            function.forget_promises(own);
            function.push(copy, own);
            renaming.0.insert(id, own);
        }
    }
}

/// The instructions of a chain on which its checks and their messages may depend.
fn needed(function: &Function, flow: &Flow, chain: &[Id]) -> BTreeSet<Id> {
    // In a loop, a phi may want a value that comes later in the chain, of the turn before.
    let mut wanted = BTreeSet::<Id>::new();
    let mut needed = BTreeSet::new();
    let mut is_read_later = false;
    let reads = |id: Id| match function[id].op {
        // A panic with a constant message uses only these two, which read nothing that the kernel
        // writes.
        _ if ["__warplend_header", RECORD].iter().any(|it| function[id].text.contains(it)) => false,
        op => matches!(op, Op::Load(_) | Op::Copy | Op::Quiet | Op::Effect | Op::Opaque),
    };
    for &block in chain.iter().rev() {
        let path = flow.check(function, block).and_then(|it| failure_path(function, it.3));
        for &id in path.iter().flatten().flat_map(|&it| function.code(it)) {
            wanted.extend(&function[id].operands);
            is_read_later |= reads(id);
        }
        for &id in function.code(block).iter().rev() {
            let is_needed = match function[id].op {
                // This stores into a buffer, since the kernel gets a buffer's address as a number.
                Op::Store(_)
                    if function[root(function, function[id].operands[1])]
                        .text
                        .starts_with("inttoptr") =>
                {
                    is_read_later
                }
                Op::SharedWrite => is_read_later,
                Op::Store(_) | Op::Copy | Op::Fill | Op::Effect | Op::Lifetime | Op::Branch => true,
                _ => wanted.contains(&id),
            };
            if is_needed {
                needed.insert(id);
                wanted.extend(&function[id].operands);
                is_read_later |= reads(id);
            }
        }
    }
    needed
}
