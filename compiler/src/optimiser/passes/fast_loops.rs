//! Puts an unrolled copy without checks in front of each innermost loop that is counted.
//!
//! The loop itself stays, with all its checks. It runs if a check might fail, and after the copy if
//! the count was not exact. So a panic is always that of the very access that fails first.

use super::loop_plan::Plan;
use crate::optimiser::analysis::{Flow, Inputs, Loop, Ranges, conjuncts};
use crate::optimiser::ir::{Builder, Function, Id, Op, Predicate, Renaming};

/// Sizes are in instructions. A larger loop gains too little from a second copy.
const LARGEST_LOOP: usize = 2000;
/// The largest size of an unrolled body: first for a loop with a constant count, then for any
/// other.
const UNROLLED_SIZES: [usize; 2] = [800, 240];
const MOST_COPIES: [usize; 2] = [32, 4];
/// With a step that is no constant, each load of an unrolled body has registers for its own address.
const MOST_STRIDED_LOADS: usize = 16;

/// The loops that take few turns or seldom run, so that LLVM gains nothing by unrolling them.
#[derive(Default)]
pub struct Latches {
    /// The latches of the loops that have got a fast copy.
    pub slow: Vec<Id>,
    /// The latches of the copies that take the turns which an unrolled copy leaves.
    pub remainders: Vec<Id>,
}

pub fn add_fast_loops(function: &mut Function, inputs: &mut Inputs, may_unroll: bool) -> Latches {
    let flow = Flow::of(function);
    let is_wanted = |it: &Loop| {
        let code = it.instructions(function);
        it.is_innermost
            && code.len() <= LARGEST_LOOP
            && code.iter().all(|&id| function[id].op != Op::Opaque)
    };
    let loops: Vec<_> = flow.loops(function).into_iter().filter(is_wanted).collect();
    if loops.is_empty() {
        return Latches::default();
    }
    let ranges = Ranges::of(function, &flow);
    let mut latches = Latches::default();
    for the_loop in &loops {
        let Some(plan) = Plan::of(function, the_loop, &flow, &ranges, inputs) else { continue };
        let copies = if may_unroll { copies(function, the_loop, &plan) } else { 1 };
        if copies > 1 || plan.has_checks && !(plan.has_variable_step && writes(function, the_loop))
        {
            latches
                .remainders
                .extend(FastLoop { function, the_loop, plan: &plan, inputs }.add(copies));
            latches.slow.push(the_loop.latch);
        }
    }
    latches
}

fn writes(function: &Function, the_loop: &Loop) -> bool {
    let code = the_loop.instructions(function);
    code.iter().any(|&id| matches!(function[id].op, Op::Store(_) | Op::SharedWrite | Op::Effect))
}

fn copies(function: &Function, the_loop: &Loop, plan: &Plan) -> usize {
    // A loop that strides over the grid takes few turns, and its loads cannot pass its stores.
    if plan.has_variable_step && writes(function, the_loop) {
        return 1;
    }
    let costs = |id: &Id| !function[*id].op.is_free() && plan.known.iter().all(|it| it.0 != *id);
    let size = the_loop.instructions(function).into_iter().filter(costs).count();
    let kind = usize::from(plan.constant_turns.is_none());
    let is_strided = |id: &Id| plan.has_variable_step && matches!(function[*id].op, Op::Load(_));
    let strided = the_loop.instructions(function).into_iter().filter(is_strided).count();
    let most = (UNROLLED_SIZES[kind] / size).min(MOST_STRIDED_LOADS / strided.max(1));
    let most = most.clamp(1, MOST_COPIES[kind]);
    match plan.constant_turns.map(|it| it as usize) {
        Some(turns) => (most.div_ceil(2)..=most)
            .rev()
            .find(|it| turns % it == 0)
            .unwrap_or(most.min(turns).clamp(1, 4)),
        None => 1 << most.min(plan.most_turns.max(1) as usize).ilog2(),
    }
}

fn has_turns(builder: &mut Builder<'_>, turns: Id, least: usize) -> Id {
    let least = builder.number(least as i128, turns);
    builder.compare(Predicate::AT_MOST, least, turns)
}

struct FastLoop<'a> {
    function: &'a mut Function,
    the_loop: &'a Loop,
    plan: &'a Plan,
    inputs: &'a mut Inputs,
}

/// What comes to a copy of the loop from a block.
struct Arrival {
    from: Id,
    turns_left: Id,
    /// The values with which the loop's phis and its widening casts start.
    values: Renaming,
}

impl FastLoop<'_> {
    /// Gives the latch of the copy for the turns that are left over, if there is one.
    fn add(&mut self, copies: usize) -> Option<Id> {
        let &Loop { preheader, header, .. } = self.the_loop;
        let plan = self.plan;
        // If the loop has no checks, it takes the turns that are left over as well as a copy would.
        let divides = plan.constant_turns.is_some_and(|it| it % copies as i128 == 0);
        let has_remainder = plan.has_checks && copies > 1 && !divides;
        let [guard, choice, unrolled] = [(); 3].map(|()| self.function.new_block());
        let mut builder = Builder { function: self.function, code: plan.code[0].clone() };
        let [is_long, has_any] =
            [copies, 1].map(|least| has_turns(&mut builder, plan.turns, least));
        builder.place_in(preheader);
        self.function.fork(
            preheader,
            if has_remainder { has_any } else { is_long },
            [guard, header],
        );
        self.function.set_code(guard, plan.code[1].clone());
        self.function.fork(guard, plan.holds, [choice, header]);
        self.function.copy_edge(header, [preheader, guard], &Renaming::default());

        let phis = self.function.phis(header).into_iter();
        let own = phis.filter_map(|phi| Some((phi, self.function.incoming(phi, preheader)?)));
        let widened = plan.carried.iter().map(|(cast, it)| (*cast, it.first));
        let first = Arrival {
            from: choice,
            turns_left: plan.turns,
            values: Renaming(own.chain(widened).collect()),
        };
        let (rest, turn, _) = self.add_copy(unrolled, &[&first], copies);
        if !has_remainder {
            self.function.jump(choice, unrolled);
            self.leave(rest.from, &turn, plan.is_exact && copies == 1);
            return None;
        }

        let [single, end] = [(); 2].map(|()| self.function.new_block());
        self.function.fork(choice, is_long, [unrolled, single]);
        let mut builder = Builder::new(self.function);
        let has_more = has_turns(&mut builder, rest.turns_left, 1);
        builder.place_in(rest.from);
        self.function.fork(rest.from, has_more, [single, end]);
        self.leave(end, &turn, plan.is_exact);
        let (none, turn, latch) = self.add_copy(single, &[&first, &rest], 1);
        self.leave(none.from, &turn, plan.is_exact);
        Some(latch)
    }

    /// Makes a loop from the block `start` on, which takes `copies` turns at a time while that many
    /// are left. Gives what comes out of it, its last turn, and its latch.
    fn add_copy(
        &mut self,
        start: Id,
        arrivals: &[&Arrival],
        copies: usize,
    ) -> (Arrival, Renaming, Id) {
        let mut carried: Vec<_> = arrivals[0].values.0.keys().copied().collect();
        carried.sort();
        let new_phi = |id: Id| (id, self.function.new_phi(start, &self.function[id].ty.clone()));
        let phis: Vec<_> = carried.into_iter().map(new_phi).collect();
        let turns_left = self.function.new_phi(start, "i32");

        let mut latch = start;
        let mut values = Renaming(phis.iter().copied().collect());
        let mut turn = Renaming::default();
        for copy in 1..=copies {
            let next = self.function.new_block();
            turn = self.copy_turn(values, [latch, next], copy == copies);
            (latch, values) = (next, self.after(&turn, next));
        }
        let mut builder = Builder::new(self.function);
        let still_left = builder.with_number(Op::Sub, turns_left, copies as i128);
        // A second round that is not expected is left to the next loop, where there is one.
        let goes_on = match copies > 1 && self.plan.most_turns < 2 * copies as i128 {
            true => builder.function.number(0, 1),
            false => has_turns(&mut builder, still_left, copies),
        };
        builder.place_in(latch);
        let end = self.function.new_block();
        self.function.fork(latch, goes_on, [start, end]);

        let again = Arrival { from: latch, turns_left: still_left, values };
        for Arrival { from, turns_left: left, values } in arrivals.iter().copied().chain([&again]) {
            self.function[turns_left].operands.extend([*left, *from]);
            phis.iter()
                .for_each(|&(id, phi)| self.function[phi].operands.extend([values.of(id), *from]));
        }
        (Arrival { from: end, ..again }, turn, latch)
    }

    /// Ends `block` as the loop's latch would after `turn`. `is_over` says that the loop ends there.
    fn leave(&mut self, block: Id, turn: &Renaming, is_over: bool) {
        let &Loop { header, latch, .. } = self.the_loop;
        let function = &mut *self.function;
        match self.the_loop.exit(function, latch).filter(|_| !self.plan.at_latch.is_empty()) {
            Some((_, _, exit)) if is_over => function.jump(block, exit),
            Some((condition, stays, exit)) => {
                function.fork(
                    block,
                    turn.of(condition),
                    if stays { [header, exit] } else { [exit, header] },
                );
            }
            None => function.jump(block, header),
        }
        for next in function.successors(block) {
            function.copy_edge(next, [latch, block], turn);
        }
    }

    /// The values for the turn after `turn`, which are worked out in `block`.
    fn after(&mut self, turn: &Renaming, block: Id) -> Renaming {
        let mut values = Renaming::default();
        for phi in self.function.phis(self.the_loop.header) {
            values.0.extend(
                self.function.incoming(phi, self.the_loop.latch).map(|it| (phi, turn.of(it))),
            );
        }
        let mut builder = Builder::new(self.function);
        for (cast, progression) in &self.plan.carried {
            values.0.insert(*cast, builder.binary(Op::Add, turn.of(*cast), progression.step));
        }
        builder.place_in(block);
        values
    }

    /// Copies the loop's body from the block `first` on. The copy goes on to `next`.
    fn copy_turn(&mut self, mut turn: Renaming, [first, next]: [Id; 2], is_last: bool) -> Renaming {
        let function = &mut *self.function;
        let the_loop = self.the_loop;
        let plan = self.plan;
        for &[index, half] in &plan.halves {
            let whole =
                function.instruction(&format!("zext nneg i32 {} to i64", turn.of(half)), true);
            function.push(first, whole);
            turn.0.insert(index, whole);
        }
        let at_latch = if is_last { &[][..] } else { &plan.at_latch };
        for &(condition, value) in plan.known.iter().chain(at_latch) {
            turn.0.insert(condition, function.number(value.into(), 1));
        }
        for &block in &the_loop.blocks {
            turn.0
                .insert(block, if block == the_loop.header { first } else { function.new_block() });
        }
        // Pointers that do not overlap within one turn may do so between two.
        let has_scopes =
            the_loop.instructions(function).iter().any(|&id| function[id].op == Op::Scope);
        for &block in &the_loop.blocks {
            let own = turn.of(block);
            for id in function.code(block).to_vec() {
                if turn.0.contains_key(&id) || function[id].op == Op::Scope {
                    continue;
                }
                let copy = function.copy(id, &turn);
                if has_scopes || id == function.terminator(block) {
                    function.forget_promises(copy);
                }
                self.inputs.safe_loads.extend(plan.safe_loads.contains(&id).then_some(copy));
                function.push(own, copy);
                turn.0.insert(id, copy);
            }

            let is_known = |it: &(Id, bool)| {
                plan.known.contains(it) || block == the_loop.latch && plan.at_latch.contains(it)
            };
            if let Some((condition, stays, exit)) = the_loop.exit(function, block)
                && conjuncts(function, condition, stays).iter().all(is_known)
                && let Some(onward) = function.successors(block).into_iter().find(|&it| it != exit)
            {
                function.jump(own, turn.of(onward));
            }
            let end = function.terminator(own);
            function[end].operands.iter_mut().filter(|it| **it == first).for_each(|it| *it = next);
            for exit in function.successors(block).into_iter().filter(|&it| !the_loop.has_block(it))
            {
                if function.successors(own).contains(&exit) {
                    function.copy_edge(exit, [block, own], &turn);
                }
            }
        }
        turn
    }
}
