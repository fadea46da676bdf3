//! Integers and addresses as sums, which shows when two differ by a constant.

use std::collections::BTreeMap;

use crate::optimiser::ir::{Function, Id, Op};

/// A constant plus multiples of values, which wraps as the integer that it stands for does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub constant: i128,
    pub terms: BTreeMap<Id, i128>,
}

/// Keeps the work small where a long sum is built up step by step.
const MOST_STEPS: usize = 200;

impl Sum {
    /// A value as a sum. That of a pointer is its buffer, as one term, plus its offset in bytes.
    pub fn of(function: &Function, id: Id) -> Self {
        Self::of_all(function, &[(id, 1)])
    }

    /// The sum of these multiples of values, which have one width.
    pub fn of_all(function: &Function, multiples: &[(Id, i128)]) -> Self {
        let unused = 128 - Some(function[multiples[0].0].bits).filter(|&it| it > 0).unwrap_or(64);
        let wrap = |number: i128| number << unused >> unused;
        let mut sum = Self::default();
        let mut pending = multiples.to_vec();
        let mut steps = 0;
        while let Some((id, factor)) = pending.pop() {
            let node = &function[id];
            let factor = wrap(factor);
            let number = node.operands.get(1).and_then(|&it| function.as_number(it));
            steps += 1;
            match (node.op, &*node.operands, number) {
                (Op::Number(value), ..) => sum.constant = wrap(sum.constant + factor * value),
                _ if steps > MOST_STEPS => *sum.terms.entry(id).or_default() += factor,
                (Op::Add, &[a, b], _) => pending.extend([(a, factor), (b, factor)]),
                (Op::Or, &[a, b], _) if node.text.contains(" disjoint ") => {
                    pending.extend([(a, factor), (b, factor)]);
                }
                (Op::Sub, &[a, b], _) => pending.extend([(a, factor), (b, -factor)]),
                (Op::Mul, &[a, _], Some(number)) => pending.push((a, factor * number)),
                (Op::Shl, &[a, _], Some(places @ 0..64)) => pending.push((a, factor << places)),
                (Op::Offset(size), &[a, b], _) => pending.extend([(a, factor), (b, factor * size)]),
                (Op::Recast, &[a], _) => pending.push((a, factor)),
                _ => *sum.terms.entry(id).or_default() += factor,
            }
        }
        sum.terms.retain(|_, factor| {
            *factor = wrap(*factor);
            *factor != 0
        });
        sum
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// `first - second`, if that is a constant.
    pub fn distance(function: &Function, first: Id, second: Id) -> Option<i128> {
        Self::of_all(function, &[(first, 1), (second, -1)]).as_constant()
    }
}
