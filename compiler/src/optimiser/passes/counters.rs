//! Leaves one counter in a loop that has two, of which one is a step ahead.
//!
//! `Range::next` moves on before the body runs, so LLVM often carries both `i` and `i + 1`.

use crate::optimiser::analysis::{Flow, Loop, Sum};
use crate::optimiser::ir::{Builder, Function, Id, Op, Renaming};

pub fn merge_counters(function: &mut Function) {
    let mut merged = Renaming::default();
    for the_loop in Flow::of(function).loops(function) {
        for follower in function.phis(the_loop.header) {
            let Some((leader, step)) = leader_of(function, &the_loop, follower) else { continue };
            if merged.0.contains_key(&leader) || merged.0.contains_key(&follower) {
                continue;
            }
            let mut code = function.code(the_loop.header).to_vec();
            let phis = function.phis(the_loop.header).len();
            let ahead = Builder::new(function).flagged(Op::Add, "", follower, step);
            code.insert(phis, ahead);
            function.set_code(the_loop.header, code);
            merged.0.insert(leader, ahead);
        }
    }
    function.rename(&merged);
}

/// The phi whose last value `follower` takes, and the step by which that is always ahead.
fn leader_of(function: &Function, the_loop: &Loop, follower: Id) -> Option<(Id, Id)> {
    let leader = function.incoming(follower, the_loop.latch).filter(|&it| it != follower)?;
    if function[follower].bits < 32 || !function.phis(the_loop.header).contains(&leader) {
        return None;
    }
    let next = function.incoming(leader, the_loop.latch)?;
    let step = *function[next].operands.iter().find(|&&it| {
        !the_loop.defines(function, it) && function[it].bits == function[follower].bits
    })?;
    let [first, second] = [follower, leader].map(|it| function.incoming(it, the_loop.preheader));
    let is_step = |to, from| {
        Sum::of_all(function, &[(to, 1), (from, -1), (step, -1)]).as_constant() == Some(0)
    };
    (is_step(next, leader) && is_step(second?, first?)).then_some((leader, step))
}
