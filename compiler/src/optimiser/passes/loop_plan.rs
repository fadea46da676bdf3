//! Works out, before a loop, how many turns can run without its tests.

use std::collections::BTreeSet;

use crate::optimiser::analysis::{
    Comparison, Flow, Induction, Inputs, Loop, Progression, Range, Ranges, Test, comparison,
    conjuncts,
};
use crate::optimiser::ir::{Function, Id, Op, Predicate};

/// What is known of a loop's first `turns` turns, provided that `holds` is true at run time.
pub struct Plan {
    /// The number of turns that can run without tests, as a value of 32 bits.
    pub turns: Id,
    /// The same, if the loop's count is a constant.
    pub constant_turns: Option<i128>,
    /// The most that `turns` is likely to be.
    pub most_turns: i128,
    /// Whether working out `turns` takes a division.
    pub has_variable_step: bool,
    pub holds: Id,
    /// The instructions that compute `turns`, and those that compute `holds`.
    pub code: [Vec<Id>; 2],
    /// Conditions that have a known value on each of those turns.
    pub known: Vec<(Id, bool)>,
    /// The latch's conditions, if they are all known but on the last of those turns.
    pub at_latch: Vec<(Id, bool)>,
    /// Whether the loop is sure to end after `turns` turns.
    pub is_exact: bool,
    pub has_checks: bool,
    /// Values that are to be carried from turn to turn: the widening casts, and the `halves`.
    pub carried: Vec<(Id, Progression)>,
    /// Small indices whose step is no constant, each with a node that stands for its low half.
    /// LLVM would keep several 64-bit multiples of the step in registers.
    pub halves: Vec<[Id; 2]>,
    /// Loads that stay inside an input.
    pub safe_loads: Vec<Id>,
}

/// A loop with more turns runs as it was. With a step of 32 bits, nothing overflows.
const MOST_TURNS: i128 = i32::MAX as i128;

struct Planner<'a> {
    induction: Induction<'a>,
    ranges: &'a Ranges<'a>,
    preheader: Id,
    /// Tests that must pass on every turn.
    claims: Vec<Test>,
    extensions: BTreeSet<Id>,
}

impl Plan {
    /// `None` if no exit of the loop is counted.
    pub fn of(
        function: &mut Function,
        the_loop: &Loop,
        flow: &Flow,
        ranges: &Ranges<'_>,
        inputs: &Inputs,
    ) -> Option<Self> {
        let exit = |&block: &Id| {
            let (condition, stays, exit) = the_loop.exit(function, block)?;
            Some((block, flow.is_doomed(exit), conjuncts(function, condition, stays)))
        };
        let (checks, exits): (Vec<_>, Vec<_>) =
            the_loop.blocks.iter().filter_map(exit).partition(|it| it.1);
        let induction = Induction::new(function, the_loop);
        let mut planner = Planner {
            induction,
            ranges,
            preheader: the_loop.preheader,
            claims: Vec::new(),
            extensions: BTreeSet::new(),
        };

        let mut is_exact = true;
        let mut known = Vec::new();
        let mut at_latch = Vec::new();
        let mut counts = Vec::new();
        let mut constant_turns = None;
        let mut most_turns = MOST_TURNS;
        let mut has_variable_step = false;
        for (block, _, conditions) in
            exits.into_iter().filter(|it| flow.dominates(it.0, the_loop.latch))
        {
            let counted: Vec<_> =
                conditions.iter().filter_map(|&it| Some((it, planner.count(it)?))).collect();
            // The turn on which the latch's test fails is a whole one too.
            let ends_turn = block == the_loop.latch && counted.len() == conditions.len();
            for (condition, (test, passes)) in counted {
                let constant =
                    planner.induction.constant_passes(&test).map(|it| it + i128::from(ends_turn));
                constant_turns = constant_turns.into_iter().chain(constant).min();
                most_turns = most_turns
                    .min(planner.most_passes(&test).unwrap_or(MOST_TURNS) + i128::from(ends_turn));
                is_exact &= ends_turn && planner.induction.is_counted_exactly(&test);
                has_variable_step |=
                    planner.induction.builder.function.as_number(test.value.step).is_none();
                // A count that wraps here becomes 0, which is no more than the true one either.
                counts.push(planner.induction.builder.with_number(
                    Op::Add,
                    passes,
                    ends_turn.into(),
                ));
                if ends_turn { at_latch.push(condition) } else { known.push(condition) }
            }
        }
        let builder = &mut planner.induction.builder;
        let bits = counts.iter().map(|&it| builder.function[it].bits).max()?;
        let counts: Vec<_> =
            counts.into_iter().map(|it| builder.resize(it, bits, Op::ZExt)).collect();
        let all_turns = counts.into_iter().reduce(|a, b| builder.binary(Op::UMin, a, b))?;
        let turns = builder.resize(all_turns, 32, Op::ZExt);
        let most = builder.number(MOST_TURNS, all_turns);
        let is_countable = builder.compare(Predicate::AT_MOST, all_turns, most);

        let mut has_checks = false;
        let mut fixed = vec![(is_countable, true)];
        let mut left = Vec::new();
        for condition @ (id, value) in checks.into_iter().flat_map(|it| it.2) {
            if !the_loop.defines(planner.induction.builder.function, id) {
                fixed.push((id, value));
            } else if let Some(test) = planner.test(condition).filter(|it| it.predicate.is_order())
            {
                planner.claim(test);
            } else if let Some((_, passes)) = planner.count(condition) {
                // LLVM turns a check on a counter into `counter != first_that_fails`.
                let builder = &mut planner.induction.builder;
                let needed = builder.resize(turns, builder.function[passes].bits, Op::ZExt);
                fixed.push((builder.compare(Predicate::AT_MOST, needed, passes), true));
            } else {
                left.push(id);
                continue;
            }
            has_checks = true;
            known.push(condition);
        }
        // Loads move up only in straight code.
        left.retain(|_| the_loop.blocks[1..].iter().all(|&it| flow.predecessors(it).len() == 1));
        let loads = loads_before(planner.induction.builder.function, the_loop, left);
        let safe_loads =
            loads.into_iter().filter(|&it| planner.claim_inside(it, inputs).is_some()).collect();
        let mut carried = planner.claim_extensions()?;
        let mut halves: Vec<[Id; 2]> = Vec::new();
        for &condition in &known {
            let Some((index, half)) = planner.strided_index(condition) else { continue };
            if carried.iter().all(|it| it.0 != index)
                && halves.iter().all(|&[known, _]| known != index)
            {
                let name = planner.induction.builder.function.instruction("add i32 0, 0", true);
                halves.push([index, name]);
                carried.push((name, half));
            }
        }

        let before = std::mem::take(&mut planner.induction.builder.code);
        let holds = planner.prove(turns, &fixed);
        let code = [before, planner.induction.builder.code];
        Some(Self {
            turns,
            constant_turns,
            most_turns,
            has_variable_step,
            holds,
            code,
            known,
            at_latch,
            is_exact,
            has_checks,
            carried,
            halves,
            safe_loads,
        })
    }
}

/// The loads in a loop on which these values depend within one turn.
fn loads_before(function: &Function, the_loop: &Loop, mut pending: Vec<Id>) -> Vec<Id> {
    let mut seen = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if the_loop.defines(function, id) && function[id].op != Op::Phi && seen.insert(id) {
            pending.extend(&function[id].operands);
        }
    }
    seen.into_iter().filter(|&it| matches!(function[it].op, Op::Load(_))).collect()
}

impl Planner<'_> {
    fn test(&mut self, condition: (Id, bool)) -> Option<Test> {
        self.induction.test(comparison(self.induction.builder.function, condition)?)
    }

    /// The test of an exit, and the turns on which it is sure to stay in the loop.
    fn count(&mut self, condition: (Id, bool)) -> Option<(Test, Id)> {
        let test = self.test(condition)?;
        let passes = self.induction.passes(&test)?;
        self.extensions.extend(&test.value.extensions);
        let builder = &mut self.induction.builder;
        let passes = builder.freeze(passes);
        Some((test, builder.resize(passes, builder.function[passes].bits.max(32), Op::ZExt)))
    }

    fn most_passes(&mut self, test: &Test) -> Option<i128> {
        let distance = self.induction.distance(test)?;
        let function = &*self.induction.builder.function;
        let stride = function.as_number(test.value.step)?.abs();
        let most = self.ranges.estimate(function, distance, self.preheader).high;
        Some((most - i128::from(!test.predicate.equal)).div_euclid(stride) + 1)
    }

    /// A wide index that is below a small limit and has no constant step, and its low half.
    fn strided_index(&mut self, condition: (Id, bool)) -> Option<(Id, Progression)> {
        let test = comparison(self.induction.builder.function, condition)?;
        let Comparison { left: index, predicate, right: limit } =
            if test.predicate.less { test } else { test.mirrored() };
        let value = self.induction.progression(index)?;
        let builder = &mut self.induction.builder;
        let is_early = builder.function[limit]
            .block
            .is_none_or(|it| self.ranges.flow.dominates(it, self.preheader));
        let is_small = is_early
            && self.ranges.at(builder.function, limit, self.preheader).is_within(Range::U31);
        let is_strided =
            builder.function[index].bits == 64 && builder.function.as_number(value.step).is_none();
        (predicate == Predicate::BELOW && is_small && is_strided).then(|| {
            let [first, step] =
                [value.first, value.step].map(|it| builder.resize(it, 32, Op::Trunc));
            (index, Progression { first, step, ..value })
        })
    }

    fn claim(&mut self, test: Test) {
        self.extensions.extend(&test.value.extensions);
        self.claims.push(test);
    }

    fn claim_inside(&mut self, load: Id, inputs: &Inputs) -> Option<()> {
        let node = &self.induction.builder.function[load];
        let (Op::Load(width), pointer) = (node.op, node.operands[0]) else { return None };
        let bytes = *inputs.sizes.get(&self.induction.root(pointer))?;
        let value = self.induction.progression(pointer)?;
        let builder = &mut self.induction.builder;
        let bytes = builder.with_number(Op::UMax, bytes, width - 1);
        let limit = builder.with_number(Op::Sub, bytes, width - 1);
        self.claim(Test { value, predicate: Predicate::BELOW, limit });
        Some(())
    }

    /// Claims that no widening cast which has been relied on sees its operand wrap.
    fn claim_extensions(&mut self) -> Option<Vec<(Id, Progression)>> {
        let mut widened = Vec::new();
        for cast in std::mem::take(&mut self.extensions) {
            let node = &self.induction.builder.function[cast];
            let is_signed = node.op == Op::SExt;
            let operand = node.operands[0];
            let value = self.induction.progression(operand)?;
            // Every claim keeps its value within its type.
            let greatest =
                (1 << (self.induction.builder.function[operand].bits - u32::from(is_signed))) - 1;
            let limit = self.induction.builder.number(greatest, operand);
            self.claims.push(Test {
                value,
                predicate: Predicate { is_signed, ..Predicate::AT_MOST },
                limit,
            });
            widened.push((cast, self.induction.progression(cast)?));
        }
        Some(widened)
    }

    /// Whether all claims hold for `turns` turns, and the `fixed` conditions have their values.
    fn prove(&mut self, turns: Id, fixed: &[(Id, bool)]) -> Id {
        let builder = &mut self.induction.builder;
        let last_turn = builder.with_number(Op::Sub, turns, 1);
        let last_turn = builder.resize(last_turn, 64, Op::ZExt);
        let mut proofs: Vec<_> =
            fixed.iter().map(|&(id, value)| if value { id } else { builder.not(id) }).collect();
        for test in std::mem::take(&mut self.claims) {
            proofs.push(self.passes_throughout(&test, last_turn));
        }
        // A check that is never reached may have poison for its index.
        let builder = &mut self.induction.builder;
        let proofs: Vec<_> = proofs.into_iter().map(|it| builder.freeze(it)).collect();
        builder.all(&proofs)
    }

    /// A value moves by less than 2^63 in all. So if it starts and ends in a span of no more than
    /// that, it has not wrapped, and a test that passes at both ends passes between them.
    fn passes_throughout(&mut self, test: &Test, last_turn: Id) -> Id {
        let Test { value, predicate, limit } = test;
        let builder = &mut self.induction.builder;
        let range = |id| self.ranges.estimate(builder.function, id, self.preheader);
        let bits = builder.function[*limit].bits;
        let has_small_step = bits <= 32 || range(value.step).is_within(Range::I32);
        let keeps_to_span =
            predicate.less && !predicate.is_signed && (bits < 64 || range(*limit).low >= 0);
        // A value that only rises starts below its end and cannot wrap, so only the end needs a
        // test.
        let only_rises = keeps_to_span
            && range(value.step).is_within(Range::U31)
            && range(value.first).is_within(Range::new(0, 1 << 62));

        let extension = if predicate.is_signed { Op::SExt } else { Op::ZExt };
        let [first, limit] = [value.first, *limit].map(|it| builder.resize(it, 64, extension));
        let step = builder.resize(value.step, 64, Op::SExt);
        let moved = builder.binary(Op::Mul, last_turn, step);
        let last = builder.binary(Op::Add, first, moved);
        let mut proofs = vec![builder.compare(*predicate, last, limit)];
        proofs.extend((!only_rises).then(|| builder.compare(*predicate, first, limit)));
        let mut within = |value, low: i128, count: i128| {
            let offset = builder.with_number(Op::Sub, value, low);
            let most = builder.number(count - 1, value);
            proofs.push(builder.compare(Predicate::AT_MOST, offset, most));
        };
        if !has_small_step {
            within(step, -1 << 32, 1 << 33);
        }
        let span = 1 << bits.min(63);
        for end in [first, last].into_iter().filter(|_| !keeps_to_span) {
            within(end, if predicate.is_signed { -span / 2 } else { 0 }, span);
        }
        builder.all(&proofs)
    }
}
