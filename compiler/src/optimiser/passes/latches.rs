//! Gives each loop one way back to its start.
//!
//! LLVM would make two nested loops of one with `continue`. Neither would be counted, and the lanes
//! of a warp would drift to different turns.

use crate::optimiser::analysis::Flow;
use crate::optimiser::ir::{Function, Id};

pub fn join_back_edges(function: &mut Function) {
    let flow = Flow::of(function);
    for &header in &flow.order {
        let latches: Vec<Id> = flow
            .predecessors(header)
            .iter()
            .copied()
            .filter(|&it| flow.dominates(header, it))
            .collect();
        if latches.len() < 2 {
            continue;
        }
        let joined = function.new_block();
        for phi in function.phis(header) {
            let (back, others): (Vec<_>, Vec<_>) =
                function[phi].operands.chunks(2).partition(|it| latches.contains(&it[1]));
            let (back, others) = (back.concat(), others.concat());
            let carried = function.new_phi(joined, &function[phi].ty.clone());
            function[carried].operands = back;
            function[phi].operands = [others, vec![carried, joined]].concat();
        }
        function.jump(joined, header);
        for latch in latches {
            let end = function.terminator(latch);
            function[end]
                .operands
                .iter_mut()
                .filter(|it| **it == header)
                .for_each(|it| *it = joined);
        }
    }
}
