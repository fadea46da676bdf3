//! Takes conditions apart.

use crate::optimiser::ir::{Function, Id, Op, Predicate};

#[derive(Clone, Copy)]
pub struct Comparison {
    pub left: Id,
    pub predicate: Predicate,
    pub right: Id,
}

impl Comparison {
    pub fn mirrored(self) -> Self {
        Self { left: self.right, predicate: self.predicate.mirrored(), right: self.left }
    }
}

/// Splits `condition == value` into the parts that must all hold, each a condition and its value.
/// So `a && !b` gives `(a, true)` and `(b, false)`, in the order in which they are tested.
pub fn conjuncts(function: &Function, condition: Id, value: bool) -> Vec<(Id, bool)> {
    let mut found = Vec::new();
    let mut pending = vec![(condition, value)];
    while let Some((condition, value)) = pending.pop() {
        let is = |id: Id, truth: bool| function.as_number(id) == Some(truth.into());
        match (function[condition].op, &*function[condition].operands) {
            (Op::Xor, &[inner, other]) if is(other, true) => pending.push((inner, !value)),
            (Op::And, &[a, b]) if value => pending.extend([(b, value), (a, value)]),
            (Op::Or, &[a, b]) if !value => pending.extend([(b, value), (a, value)]),
            (Op::Select, &[a, b, other]) if is(other, !value) => {
                pending.extend([(b, value), (a, true)])
            }
            (Op::Select, &[a, other, b]) if is(other, !value) => {
                pending.extend([(b, value), (a, false)])
            }
            _ => found.push((condition, value)),
        }
    }
    found
}

/// The comparison that holds when `condition` has `value`, if the condition is a comparison.
pub fn comparison(function: &Function, (condition, value): (Id, bool)) -> Option<Comparison> {
    let (Op::Compare(predicate), &[left, right]) =
        (function[condition].op, &*function[condition].operands)
    else {
        return None;
    };
    Some(Comparison { left, predicate: if value { predicate } else { predicate.negated() }, right })
}
