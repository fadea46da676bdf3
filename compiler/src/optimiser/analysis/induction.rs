//! Values that change by the same step on each turn of a loop, and how long a test on one passes.

use std::collections::{BTreeSet, HashMap};

use super::{Comparison, Loop, Sum};
use crate::optimiser::ir::{Builder, Function, Id, Op, Predicate};

/// On turn `k` the value is `first + k * step`, wrapping. A pointer counts bytes from its [`root`].
#[derive(Clone)]
pub struct Progression {
    pub first: Id,
    pub step: Id,
    /// The widening casts that the value comes through. The progression is right only while their
    /// operands do not wrap.
    pub extensions: BTreeSet<Id>,
}

/// A comparison of a progression with a value that does not change.
#[derive(Clone)]
pub struct Test {
    pub value: Progression,
    pub predicate: Predicate,
    pub limit: Id,
}

/// Finds the progressions of one loop. The instructions that it makes collect in `builder`, and can
/// run before the loop.
pub struct Induction<'a> {
    pub builder: Builder<'a>,
    the_loop: &'a Loop,
    known: HashMap<Id, Option<Progression>>,
}

/// What a pointer was derived from. For a pointer that a loop moves, it is the loop's phi.
pub fn root(function: &Function, mut pointer: Id) -> Id {
    while matches!(function[pointer].op, Op::Offset(_) | Op::Recast) {
        pointer = function[pointer].operands[0];
    }
    pointer
}

impl<'a> Induction<'a> {
    pub fn new(function: &'a mut Function, the_loop: &'a Loop) -> Self {
        Self { builder: Builder::new(function), the_loop, known: HashMap::new() }
    }

    /// As [`root`], but a pointer that the loop moves is followed to where it starts.
    pub fn root(&self, pointer: Id) -> Id {
        let function = &*self.builder.function;
        let own = root(function, pointer);
        let is_moved =
            function[own].op == Op::Phi && function[own].block == Some(self.the_loop.header);
        let start = is_moved.then(|| function.incoming(own, self.the_loop.preheader)).flatten();
        start.map_or(own, |start| root(function, start))
    }

    pub fn progression(&mut self, id: Id) -> Option<Progression> {
        if let Some(known) = self.known.get(&id) {
            return known.clone();
        }
        // This entry ends the recursion for a value that depends on itself other than by a step.
        self.known.insert(id, None);
        let found = self.find(id);
        self.known.insert(id, found.clone());
        found
    }

    fn fixed(&mut self, first: Id) -> Progression {
        Progression { first, step: self.builder.number(0, first), extensions: BTreeSet::new() }
    }

    pub fn is_fixed(&self, value: &Progression) -> bool {
        self.builder.function.as_number(value.step) == Some(0) && value.extensions.is_empty()
    }

    fn sum(&mut self, op: Op, a: Progression, b: Progression) -> Progression {
        Progression {
            first: self.builder.binary(op, a.first, b.first),
            step: self.builder.binary(op, a.step, b.step),
            extensions: &a.extensions | &b.extensions,
        }
    }

    fn scaled(&mut self, value: Progression, factor: Id) -> Progression {
        let [first, step] =
            [value.first, value.step].map(|it| self.builder.binary(Op::Mul, it, factor));
        Progression { first, step, ..value }
    }

    fn find(&mut self, id: Id) -> Option<Progression> {
        let node = self.builder.function[id].clone();
        let is_inside = self.the_loop.defines(self.builder.function, id);
        match (node.op, &*node.operands) {
            (Op::Offset(size), &[base, index]) => {
                let (base, index) = (self.progression(base)?, self.progression(index)?);
                let size = self.builder.function.number(size, 64);
                let bytes = self.scaled(index, size);
                Some(self.sum(Op::Add, base, bytes))
            }
            (Op::Recast, &[pointer]) => self.progression(pointer),
            _ if !is_inside => {
                let first = if node.bits > 0 { id } else { self.builder.function.number(0, 64) };
                Some(self.fixed(first))
            }
            (Op::Phi, _) if node.block == Some(self.the_loop.header) => self.of_phi(id),
            (Op::Add | Op::Sub | Op::Or, &[a, b])
                if node.op != Op::Or || node.text.contains(" disjoint ") =>
            {
                let (a, b) = (self.progression(a)?, self.progression(b)?);
                Some(self.sum(if node.op == Op::Sub { Op::Sub } else { Op::Add }, a, b))
            }
            (Op::Xor, &[a, b]) if self.builder.function.as_number(b) == Some(-1) => {
                let ones = self.fixed(b);
                let a = self.progression(a)?;
                Some(self.sum(Op::Sub, ones, a))
            }
            (Op::Mul, &[a, b]) => match (self.progression(a)?, self.progression(b)?) {
                (value, factor) if self.is_fixed(&factor) => Some(self.scaled(value, factor.first)),
                (factor, value) if self.is_fixed(&factor) => Some(self.scaled(value, factor.first)),
                _ => None,
            },
            (Op::Shl, &[value, places]) => {
                let places =
                    self.builder.function.as_number(places).filter(|it| (0..64).contains(it))?;
                let value = self.progression(value)?;
                let factor = self.builder.number(1 << places, id);
                Some(self.scaled(value, factor))
            }
            (Op::Trunc | Op::ZExt | Op::SExt, &[value])
                if self.builder.function[value].bits > 1 && node.bits > 1 =>
            {
                let mut value = self.progression(value)?;
                value.extensions.extend((node.op != Op::Trunc).then_some(id));
                value.first = self.builder.resize(value.first, node.bits, node.op);
                value.step = self.builder.resize(value.step, node.bits, Op::SExt);
                Some(value)
            }
            _ => None,
        }
    }

    /// A sum of integers that do not change, as wide as `like`.
    fn write(&mut self, sum: Sum, like: Id) -> Id {
        let mut total = self.builder.number(sum.constant, like);
        for (term, factor) in sum.terms {
            let part = self.builder.with_number(Op::Mul, term, factor);
            total = self.builder.binary(Op::Add, total, part);
        }
        total
    }

    /// How far the value of a test is from its limit at first, if it moves towards that.
    pub fn distance(&mut self, test: &Test) -> Option<Id> {
        let sign = if self.approach(test)? { 1 } else { -1 };
        let sum =
            Sum::of_all(self.builder.function, &[(test.limit, sign), (test.value.first, -sign)]);
        Some(self.write(sum, test.limit))
    }

    fn of_phi(&mut self, phi: Id) -> Option<Progression> {
        let function = &*self.builder.function;
        if function[phi].bits <= 1 && !function[phi].ty.starts_with("ptr") {
            return None;
        }
        let start = function.incoming(phi, self.the_loop.preheader)?;
        let next = function.incoming(phi, self.the_loop.latch)?;
        let change = Sum::of_all(function, &[(next, 1), (phi, -1)]);
        let is_steady = |it: &Id| !self.the_loop.defines(function, *it) && function[*it].bits > 0;
        if change.terms.keys().all(is_steady) {
            let first = self.progression(start)?.first;
            let step = self.write(change, first);
            return Some(Progression { first, step, extensions: BTreeSet::new() });
        }
        // The phi may lag one turn behind another progression.
        let is_integer = function[phi].bits > 0;
        let leader = self.progression(next)?;
        let gap = [(leader.first, 1), (leader.step, -1), (start, -1)];
        (is_integer && Sum::of_all(self.builder.function, &gap).as_constant() == Some(0))
            .then_some(Progression { first: start, ..leader })
    }

    pub fn test(&mut self, Comparison { left, predicate, right }: Comparison) -> Option<Test> {
        let are_pointers = self.builder.function[left].bits == 0;
        if self.builder.function[left].bits == 1
            || are_pointers && (predicate.is_order() || self.root(left) != self.root(right))
        {
            return None;
        }
        match (self.progression(left)?, self.progression(right)?) {
            (value, limit) if self.is_fixed(&limit) => {
                Some(Test { value, predicate, limit: limit.first })
            }
            (limit, value) if self.is_fixed(&limit) => {
                Some(Test { value, predicate: predicate.mirrored(), limit: limit.first })
            }
            _ => None,
        }
    }

    /// Whether the value of a test moves towards its limit, and if so whether it rises.
    fn approach(&self, test: &Test) -> Option<bool> {
        let Predicate { less, greater, .. } = test.predicate;
        match self.builder.function.as_number(test.value.step) {
            Some(1..) => less.then_some(true),
            Some(..0) => greater.then_some(false),
            Some(0) => None,
            None => (less && !greater).then_some(true),
        }
    }

    /// A number of turns from the first on which a test is sure to pass. It may pass on more.
    pub fn passes(&mut self, test: &Test) -> Option<Id> {
        let distance = self.distance(test)?;
        let builder = &mut self.builder;
        let Test { predicate, limit, .. } = test;
        let Progression { first, step, .. } = &test.value;
        let stride = match builder.function.as_number(*step) {
            Some(step) => builder.number(step.abs(), distance),
            // The division runs also if the test never does, so it must be harmless.
            None => {
                let step = builder.freeze(*step);
                builder.with_number(Op::UMax, step, 1)
            }
        };
        if !predicate.is_order() {
            return Some(builder.binary(Op::UDiv, distance, stride));
        }
        let room = builder.with_number(Op::Sub, distance, i128::from(!predicate.equal));
        let further = builder.binary(Op::UDiv, room, stride);
        let all = builder.with_number(Op::Add, further, 1);
        let none = builder.number(0, distance);
        let passes_first = builder.compare(*predicate, *first, *limit);
        Some(builder.select(passes_first, all, none))
    }

    /// Whether a test fails just after its [`passes`](Self::passes).
    pub fn is_counted_exactly(&self, Test { value, predicate, limit }: &Test) -> bool {
        let function = &*self.builder.function;
        let Some(stride) = function.as_number(value.step).map(i128::abs) else { return false };
        let distance = Sum::of_all(function, &[(*limit, 1), (value.first, -1)]);
        let meets_limit =
            distance.terms.values().chain([&distance.constant]).all(|it| it % stride == 0);
        // A test with `<=` may pass for ever.
        !predicate.equal && stride.count_ones() == 1 && meets_limit
    }

    /// How often a test is likely to pass, if that is the same whenever the loop runs.
    pub fn constant_passes(&self, test: &Test) -> Option<i128> {
        let function = &*self.builder.function;
        let step = function.as_number(test.value.step).filter(|_| self.approach(test).is_some())?;
        let distance = Sum::distance(function, test.limit, test.value.first)? * step.signum();
        let room = distance - i128::from(!test.predicate.equal);
        (room >= -step.abs()).then(|| room.div_euclid(step.abs()) + 1)
    }
}
