//! Puts an unrolled copy without checks in front of each innermost loop that is counted.
//!
//! The loop itself stays, with all its checks. It runs the turns that are left over, and all of them
//! if a check might fail. So a panic is always that of the very access that fails first.

use super::loop_plan::Plan;
use crate::optimiser::analysis::{Flow, Inputs, Loop, Ranges, conjuncts};
use crate::optimiser::ir::{Builder, Function, Id, Op, Predicate, Renaming};

/// Sizes are in instructions. A larger loop gains too little from a second copy.
const LARGEST_LOOP: usize = 2000;
/// What an unrolled body may come to, for a constant count and for any other.
const UNROLLED_SIZES: [usize; 2] = [800, 240];
const MOST_COPIES: [usize; 2] = [32, 4];

/// Gives the latches of the loops that now run only what their fast copy leaves.
pub fn add_fast_loops(function: &mut Function, inputs: &mut Inputs, may_unroll: bool) -> Vec<Id> {
    let flow = Flow::of(function);
    let is_wanted = |it: &Loop| {
        let code = it.instructions(function);
        it.is_innermost
            && code.len() <= LARGEST_LOOP
            && code.iter().all(|&id| function[id].op != Op::Opaque)
    };
    let loops: Vec<_> = flow.loops(function).into_iter().filter(is_wanted).collect();
    if loops.is_empty() {
        return Vec::new();
    }
    let ranges = Ranges::of(function, &flow);
    let mut latches = Vec::new();
    for the_loop in &loops {
        let Some(plan) = Plan::of(function, the_loop, &flow, &ranges, inputs) else { continue };
        let copies = if may_unroll { copies(function, the_loop, &plan) } else { 1 };
        if copies > 1 || plan.has_checks && !(plan.has_variable_step && writes(function, the_loop))
        {
            FastLoop { function, the_loop, plan: &plan, inputs }.add(copies);
            latches.push(the_loop.latch);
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
    let most = (UNROLLED_SIZES[kind] / size).clamp(1, MOST_COPIES[kind]);
    match plan.constant_turns.map(|it| it as usize) {
        Some(turns) => (most.div_ceil(2)..=most)
            .rev()
            .find(|it| turns % it == 0)
            .unwrap_or(most.min(turns).clamp(1, 4)),
        None => 1 << most.min(plan.most_turns.max(1) as usize).ilog2(),
    }
}

struct FastLoop<'a> {
    function: &'a mut Function,
    the_loop: &'a Loop,
    plan: &'a Plan,
    inputs: &'a mut Inputs,
}

impl FastLoop<'_> {
    fn add(&mut self, copies: usize) {
        let (&Loop { preheader, header, latch, .. }, plan) = (self.the_loop, self.plan);
        let [guard, start] = [(); 2].map(|()| self.function.new_block());
        let count = self.function.number(copies as i128, 32);
        let mut builder = Builder { function: self.function, code: plan.code[0].clone() };
        let is_long = builder.compare(Predicate::AT_MOST, count, plan.turns);
        builder.place_in(preheader);
        self.function.fork(preheader, is_long, [guard, header]);
        self.function.set_code(guard, plan.code[1].clone());
        self.function.fork(guard, plan.holds, [start, header]);
        self.function.copy_edge(header, [preheader, guard], &Renaming::default());

        // The values that go from turn to turn: the loop's own, and the widened ones.
        let phis = self.function.phis(header);
        let own =
            phis.iter().filter_map(|&phi| Some((phi, self.function.incoming(phi, preheader)?)));
        let firsts: Vec<_> =
            own.chain(plan.extensions.iter().map(|(cast, it)| (*cast, it.first))).collect();
        let turns_left = self.function.new_phi(start, "i32");
        self.function[turns_left].operands = vec![plan.turns, guard];
        let mut carried = Vec::new();
        for (id, first) in firsts {
            let phi = self.function.new_phi(start, &self.function[id].ty.clone());
            self.function[phi].operands = vec![first, guard];
            carried.push((id, phi));
        }

        let (mut block, mut values) = (start, Renaming(carried.iter().copied().collect()));
        let mut turn = Renaming::default();
        for copy in 1..=copies {
            let next = self.function.new_block();
            turn = self.copy_turn(values, [block, next], copy == copies);
            (block, values) = (next, self.after(&turn, next));
        }

        let mut builder = Builder::new(self.function);
        let still_left = builder.binary(Op::Sub, turns_left, count);
        let goes_on = match plan.most_turns < 2 * copies as i128 {
            true => builder.function.number(0, 1),
            false => builder.compare(Predicate::AT_MOST, count, still_left),
        };
        builder.place_in(block);
        let end = self.function.new_block();
        self.function.fork(block, goes_on, [start, end]);
        self.function[turns_left].operands.extend([still_left, block]);
        for (id, phi) in carried {
            self.function[phi].operands.extend([values.of(id), block]);
        }

        self.function.copy_edge(header, [latch, end], &turn);
        match self.the_loop.exit(self.function, latch).filter(|_| !plan.at_latch.is_empty()) {
            Some((condition, stays, exit)) => {
                self.function.fork(
                    end,
                    turn.of(condition),
                    if stays { [header, exit] } else { [exit, header] },
                );
                self.function.copy_edge(exit, [latch, end], &turn);
            }
            None => self.function.jump(end, header),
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
        for (cast, progression) in &self.plan.extensions {
            values.0.insert(*cast, builder.binary(Op::Add, turn.of(*cast), progression.step));
        }
        builder.place_in(block);
        values
    }

    /// Copies the loop's body from the block `first` on. The copy goes on to `next`.
    fn copy_turn(&mut self, mut turn: Renaming, [first, next]: [Id; 2], is_last: bool) -> Renaming {
        let (function, the_loop, plan) = (&mut *self.function, self.the_loop, self.plan);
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
