//! The least and the greatest value of each integer, given the tests that have been passed.

use super::interval::{Range, binary};
use super::{Comparison, Flow, comparison, conjuncts};
use crate::optimiser::ir::{Function, Id, Node, Op, Predicate};

/// A comparison of a value, which holds in the blocks that `block` dominates.
struct Fact {
    block: Id,
    predicate: Predicate,
    other: Id,
}

/// The ranges of a function's integers, in tables by a node's number. They do not cover nodes that
/// were added later.
pub struct Ranges<'a> {
    pub flow: &'a Flow,
    /// `None` while no value has been seen to reach it.
    known: Vec<Option<Range>>,
    facts: Vec<Vec<Fact>>,
}

impl<'a> Ranges<'a> {
    pub fn of(function: &Function, flow: &'a Flow) -> Self {
        let count = function.node_count();
        let facts = std::iter::repeat_with(Vec::new).take(count).collect();
        let mut ranges = Self { flow, known: vec![None; count], facts };
        flow.order.iter().for_each(|&block| ranges.learn_from(function, block));
        let code =
            flow.order.iter().filter(|&&it| !flow.is_doomed(it)).flat_map(|&it| function.code(it));
        let integers: Vec<_> = code.copied().filter(|&it| function[it].bits > 1).collect();

        // Ranges grow until they hold on every path.
        const ROUNDS_BEFORE_WIDENING: usize = 2;
        for round in 0.. {
            let mut has_grown = false;
            for &id in &integers {
                let (old, new) = (ranges.known[id.0], ranges.evaluate(function, id));
                let grown = match old {
                    Some(old) if round < ROUNDS_BEFORE_WIDENING || function[id].op != Op::Phi => {
                        new.join(old)
                    }
                    Some(old) => new.widened(old, Range::signed(function[id].bits)),
                    None => new,
                };
                has_grown |= ranges.known[id.0].replace(grown) != Some(grown);
            }
            if !has_grown {
                break;
            }
        }
        // Ranges that are worked out from sound ones are sound too, so one more pass can undo the
        // widening.
        for &id in &integers {
            ranges.known[id.0] = Some(ranges.evaluate(function, id));
        }
        ranges
    }

    fn learn_from(&mut self, function: &Function, block: Id) {
        let mut learn = |condition, value, block| {
            let tests = conjuncts(function, condition, value).into_iter();
            for test in tests.filter_map(|it| comparison(function, it)) {
                for Comparison { left, predicate, right } in [test, test.mirrored()] {
                    // In a loop, a limit from the same block may itself follow from the value.
                    if function[right].block == Some(block) && block != function.blocks[0] {
                        continue;
                    }
                    // A length is above every index that was checked, which soon says nothing new.
                    let is_news = predicate.less || self.facts[left.0].len() < 8;
                    if is_news && function[left].bits > 1 && function.as_number(left).is_none() {
                        self.facts[left.0].push(Fact { block, predicate, other: right });
                    }
                    // A sum that does not wrap is no less than its parts.
                    let node = &function[left];
                    let has_parts =
                        node.op == Op::Or || node.op == Op::Add && node.text.contains(" nuw ");
                    if has_parts && predicate.less && !predicate.greater && !predicate.is_signed {
                        for part in
                            node.operands.iter().filter(|&&it| function.as_number(it).is_none())
                        {
                            self.facts[part.0].push(Fact { block, predicate, other: right });
                        }
                    }
                }
            }
        };
        // An assumption holds for its whole block, unless the thread may end before it.
        let may_end = |id: &&Id| {
            let Node { op, text, .. } = &function[**id];
            let is_ours =
                ["\"// warplend: ", ", %warplend_constant_"].iter().any(|it| text.contains(it));
            matches!(op, Op::Effect | Op::Opaque) && !is_ours
        };
        for &id in function.code(block).iter().take_while(|it| !may_end(it)) {
            if function[id].op == Op::Assume {
                learn(function[id].operands[0], true, block);
            }
        }
        if let &[before] = self.flow.predecessors(block)
            && let Some([condition, if_true, _]) = function.branch(before)
        {
            learn(condition, if_true == block, block);
        }
    }

    /// The range of a value wherever it is used.
    pub fn anywhere(&self, function: &Function, id: Id) -> Range {
        match function[id].op {
            Op::Number(value) => Range::new(value, value),
            _ => {
                self.known.get(id.0).copied().flatten().unwrap_or(Range::signed(function[id].bits))
            }
        }
    }

    /// The range of a value inside a block.
    pub fn at(&self, function: &Function, id: Id, block: Id) -> Range {
        self.refined(function, id, self.anywhere(function, id), block)
    }

    fn refined(&self, function: &Function, id: Id, range: Range, block: Id) -> Range {
        let facts = self.facts.get(id.0).into_iter().flatten();
        let holding = facts.filter(|it| self.flow.dominates(it.block, block));
        holding
            .fold(range, |range, it| range.given(it.predicate, self.anywhere(function, it.other)))
    }

    /// Whether `low <= high`, unsigned, has been tested before `block`.
    fn is_ordered(&self, low: Id, high: Id, block: Id) -> bool {
        self.facts[low.0].iter().any(|Fact { block: from, predicate, other }| {
            *other == high
                && !predicate.greater
                && !predicate.is_signed
                && self.flow.dominates(*from, block)
        })
    }

    /// The range of a value on the way from one block to the next.
    fn on_edge(&self, function: &Function, id: Id, [from, to]: [Id; 2]) -> Range {
        let mut range = self.at(function, id, from);
        if let Some([condition, if_true, _]) = function.branch(from).filter(|it| it[1] != it[2]) {
            range = self.under(function, id, range, (condition, if_true == to), from);
        }
        range
    }

    /// What is left of the `range` of `id` where a condition has a value.
    fn under(
        &self,
        function: &Function,
        id: Id,
        range: Range,
        (condition, value): (Id, bool),
        block: Id,
    ) -> Range {
        let tests = conjuncts(function, condition, value).into_iter();
        let tests =
            tests.filter_map(|it| comparison(function, it)).flat_map(|it| [it, it.mirrored()]);
        tests.fold(range, |range, Comparison { left, predicate, right }| {
            // The test may be of what a constant was added to.
            let added = match (function[id].op, &*function[id].operands) {
                _ if left == id => Some(0),
                (Op::Add, &[a, b]) if a == left => function.as_number(b),
                _ => None,
            };
            let Some(added) = added else { return range };
            let tested =
                self.at(function, left, block).given(predicate, self.at(function, right, block));
            let moved = Range::new(tested.low + added, tested.high + added);
            let wraps = !moved.is_within(Range::signed(function[id].bits));
            if wraps { range } else { range.meet(moved.low, moved.high) }
        })
    }

    /// The range of a phi that steps by one until it meets a limit, as LLVM likes to write a loop.
    fn of_counter(&self, function: &Function, phi: Id) -> Option<Range> {
        let (header, &[a, after_a, b, after_b]) = (function[phi].block?, &*function[phi].operands)
        else {
            return None;
        };
        let [start, before, next, latch] = if self.flow.dominates(header, after_a) {
            [b, after_b, a, after_a]
        } else {
            [a, after_a, b, after_b]
        };
        let ([condition, if_true, _], &[own, step]) =
            (function.branch(latch)?, &*function[next].operands)
        else {
            return None;
        };
        let step = function
            .as_number(step)
            .filter(|it| it.abs() == 1 && own == phi && function[next].op == Op::Add)?;
        let tests = conjuncts(function, condition, if_true == header)
            .into_iter()
            .filter_map(|it| comparison(function, it));
        let is_fixed = |id: Id| {
            function[id].block.is_none_or(|it| it != header && self.flow.dominates(it, header))
        };
        let is_stop = |it: &Comparison| {
            it.predicate == Predicate::UNEQUAL
                && [phi, next].contains(&it.left)
                && is_fixed(it.right)
        };
        let stop = tests.flat_map(|it| [it, it.mirrored()]).find(is_stop)?;
        // A test of the next value ends the loop one step sooner.
        let (first, limit) = (
            self.on_edge(function, start, [before, header]),
            self.on_edge(function, stop.right, [before, header]),
        );
        let gap = if stop.left == next { step } else { 0 };
        let last = Range::new(limit.low - gap, limit.high - gap);
        let (low, high) = if step > 0 { (first, last) } else { (last, first) };
        (low.high <= high.low && self.flow.dominates(header, latch))
            .then_some(Range::new(low.low, high.high))
    }

    /// As [`at`](Self::at), also for arithmetic that has been added since.
    pub fn estimate(&self, function: &Function, id: Id, block: Id) -> Range {
        self.estimate_within(function, id, block, 8)
    }

    fn estimate_within(&self, function: &Function, id: Id, block: Id, depth: usize) -> Range {
        let node = &function[id];
        let all = Range::signed(function[id].bits);
        let of = |operand| self.estimate_within(function, operand, block, depth - 1);
        let range = match (node.op, &*node.operands) {
            _ if id.0 < self.known.len() || node.operands.is_empty() => {
                Some(self.at(function, id, block))
            }
            _ if depth == 0 => None,
            (Op::SExt | Op::Trunc, &[value]) => Some(of(value)),
            (Op::ZExt, &[value]) => Some(of(value))
                .filter(|it| it.low >= 0)
                .or(Some(Range::new(0, (1 << function[value].bits) - 1))),
            (op, &[a, b]) => binary(op, of(a), of(b), node.bits),
            _ => None,
        };
        range.filter(|it| it.is_within(all)).unwrap_or(all)
    }

    /// The value before any casts that keep it, taken as unsigned.
    fn uncast(&self, function: &Function, mut id: Id) -> Id {
        while let (op, &[source]) = (function[id].op, &*function[id].operands) {
            let fits = || {
                self.anywhere(function, source)
                    .is_within(Range::new(0, (1 << function[id].bits) - 1))
            };
            if !matches!(op, Op::ZExt | Op::Freeze) && (op != Op::Trunc || !fits()) {
                break;
            }
            id = source;
        }
        id
    }

    /// `x` and `d`, if this is `x / d * d`.
    fn rounded_down(&self, function: &Function, product: Id) -> Option<[Id; 2]> {
        let operands = |id: Id, op| {
            let pair = <[Id; 2]>::try_from(&*function[id].operands)
                .ok()
                .filter(|_| function[id].op == op)?;
            Some(pair.map(|it| self.uncast(function, it)))
        };
        let [a, b] = operands(product, Op::Mul)?;
        [(a, b), (b, a)].into_iter().find_map(|(quotient, divisor)| {
            operands(quotient, Op::UDiv).filter(|it| it[1] == divisor)
        })
    }

    fn evaluate(&self, function: &Function, id: Id) -> Range {
        let node = &function[id];
        let all = Range::signed(function[id].bits);
        let Some(block) = node.block else { return all };
        let at = |operand: usize| self.at(function, node.operands[operand], block);
        let range = match node.op {
            Op::Phi if let Some(range) = self.of_counter(function, id) => Some(range),
            Op::Phi => {
                let has_arrived = |pair: &&[Id]| {
                    self.known[pair[0].0].is_some() || function[pair[0]].block.is_none()
                };
                let pairs = node.operands.chunks(2).filter(has_arrived);
                pairs
                    .map(|pair| self.on_edge(function, pair[0], [pair[1], block]))
                    .reduce(Range::join)
            }
            Op::Select => {
                let arm = |operand: usize, value| {
                    self.under(
                        function,
                        node.operands[operand],
                        at(operand),
                        (node.operands[0], value),
                        block,
                    )
                };
                Some(arm(1, true).join(arm(2, false)))
            }
            Op::ZExt | Op::SExt if function[node.operands[0]].bits == 1 => {
                Some(Range::new(-i128::from(node.op == Op::SExt), (node.op == Op::ZExt).into()))
            }
            Op::ZExt if at(0).low < 0 && node.text.contains(" nneg ") => {
                Some(Range::new(0, at(0).high.max(0)))
            }
            Op::ZExt if at(0).low < 0 => {
                Some(Range::new(0, (1 << function[node.operands[0]].bits) - 1))
            }
            Op::ZExt | Op::SExt | Op::Trunc => Some(at(0)),
            // A frozen poison can be any value, but the program cannot depend on which.
            Op::Freeze => Some(at(0)),
            // This is how LLVM writes a remainder beside its quotient.
            Op::Sub
                if let Some([dividend, divisor]) =
                    self.rounded_down(function, node.operands[1])
                    && dividend == self.uncast(function, node.operands[0]) =>
            {
                binary(Op::URem, at(0), self.at(function, divisor, block), node.bits)
            }
            Op::Mul if let Some([dividend, _]) = self.rounded_down(function, id) => {
                binary(Op::UDiv, self.at(function, dividend, block), Range::new(1, 1), node.bits)
            }
            Op::Sub
                if at(0).low >= 0
                    && (node.text.contains(" nuw ")
                        || self.is_ordered(node.operands[1], node.operands[0], block)) =>
            {
                Some(Range::new(0, at(0).high - at(1).low.clamp(0, at(0).high)))
            }
            op if node.operands.len() == 2 => binary(op, at(0), at(1), node.bits),
            _ => None,
        };
        let range = range.filter(|it| it.is_within(all)).unwrap_or(all);
        let [low, high] = node.range.unwrap_or([all.low, all.high]);
        self.refined(function, id, range.meet(low, high), block)
    }
}
