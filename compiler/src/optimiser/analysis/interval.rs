//! Arithmetic on ranges of integers.

use crate::optimiser::ir::{Op, Predicate};

/// A range of signed integers that includes both of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub const I32: Self = Self::signed(32);
    pub const U32: Self = Self::new(0, u32::MAX as i128);
    /// The values whose 32 bits mean the same, signed or unsigned.
    pub const U31: Self = Self::new(0, i32::MAX as i128);

    pub const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub const fn signed(bits: u32) -> Self {
        let half = 1 << (if bits == 0 { 64 } else { bits } - 1);
        Self::new(-half, half - 1)
    }

    pub fn is_within(self, other: Self) -> bool {
        self.low >= other.low && self.high <= other.high
    }

    pub fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The intersection with `low..=high`. That is empty only in code that never runs, where any
    /// answer is right, so the range then stays as it is.
    pub fn meet(self, low: i128, high: i128) -> Self {
        Some(Self::new(self.low.max(low), self.high.min(high)))
            .filter(|it| it.low <= it.high)
            .unwrap_or(self)
    }

    /// What is left of it once `predicate` holds against `other`.
    pub fn given(self, predicate: Predicate, other: Self) -> Self {
        let gap = i128::from(!predicate.equal);
        let Self { low, high } = self;
        match (predicate.less, predicate.greater) {
            (false, false) => self.meet(other.low, other.high),
            (true, true) if other.low != other.high => self,
            (true, true) => {
                self.meet(low + i128::from(low == other.low), high - i128::from(high == other.low))
            }
            (true, false) if predicate.is_signed => self.meet(low, other.high - gap),
            (true, false) if other.low >= 0 => self.meet(0, other.high - gap),
            (false, true) if predicate.is_signed => self.meet(other.low + gap, high),
            (false, true) if low >= 0 => self.meet(other.low.max(0) + gap, high),
            _ => self,
        }
    }

    /// Moves the ends that have grown out to the next of a few marks, so that a loop settles.
    pub fn widened(self, old: Self, all: Self) -> Self {
        let lows = [0, -1, Self::I32.low, all.low].into_iter();
        let highs = [Self::U31.high - 1, Self::U31.high, Self::U32.high, all.high].into_iter();
        let low = lows.filter(|&it| it <= self.low && self.low < old.low).max();
        let high = highs.filter(|&it| it >= self.high && self.high > old.high).min();
        Self::new(low.unwrap_or(old.low), high.unwrap_or(old.high))
    }
}

/// The range of the result if it does not wrap.
pub fn binary(op: Op, a: Range, b: Range, bits: u32) -> Option<Range> {
    let corners = |f: fn(i128, i128) -> i128| {
        let values = [f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)];
        Some(Range::new(*values.iter().min()?, *values.iter().max()?))
    };
    let are_natural = a.low >= 0 && b.low >= 0;
    let is_shift = b.is_within(Range::new(0, i128::from(bits) - 1));
    let least_natural = [a, b].into_iter().filter(|it| it.low >= 0).map(|it| it.high).min();
    let unsigned_high = if a.low >= 0 { a.high } else { (1 << bits) - 1 };
    match op {
        Op::Add => corners(|a, b| a + b),
        Op::Sub => corners(|a, b| a - b),
        Op::Mul => corners(|a, b| a * b),
        Op::Shl if is_shift => corners(|a, b| a << b),
        Op::AShr if is_shift => corners(|a, b| a >> b),
        Op::LShr if is_shift => Some(Range::new(a.low.max(0) >> b.high, unsigned_high >> b.low)),
        Op::And | Op::UMin => Some(Range::new(0, least_natural?)),
        Op::Or | Op::Xor if are_natural => {
            Some(Range::new(0, (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1))
        }
        Op::UDiv => Some(Range::new(0, unsigned_high / b.low.max(1))),
        Op::URem if b.low >= 0 => Some(Range::new(0, unsigned_high.min((b.high - 1).max(0)))),
        Op::URem => Some(Range::new(0, unsigned_high)),
        Op::SDiv | Op::SRem if are_natural => Some(Range::new(0, a.high)),
        Op::SDiv | Op::SRem => Some(Range::new(a.low.min(-a.high), a.high.max(-a.low))),
        Op::SMin => corners(i128::min),
        Op::SMax => corners(i128::max),
        Op::UMax if are_natural => corners(i128::max),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BITS: u32 = 4;

    fn all_ranges() -> impl Iterator<Item = Range> + Clone {
        let Range { low, high } = Range::signed(BITS);
        let ends = [low, -3, -1, 0, 1, 2, 5, high];
        ends.into_iter().flat_map(move |low| {
            ends.into_iter().filter(move |&high| low <= high).map(move |high| Range::new(low, high))
        })
    }

    fn pairs() -> impl Iterator<Item = (Range, Range, i128, i128)> {
        let values = |(a, b): (Range, Range)| {
            (a.low..=a.high).flat_map(move |x| (b.low..=b.high).map(move |y| (a, b, x, y)))
        };
        all_ranges().flat_map(|a| all_ranges().map(move |b| (a, b))).flat_map(values)
    }

    fn unsigned(value: i128) -> i128 {
        value & ((1 << BITS) - 1)
    }

    #[test]
    fn the_range_of_an_operation_holds_all_of_its_results() {
        for (a, b, x, y) in pairs() {
            let u = unsigned(x);
            let v = unsigned(y);
            let places = (0..i128::from(BITS)).contains(&y).then_some(y);
            let results = [
                (Op::Add, Some(x + y)),
                (Op::Sub, Some(x - y)),
                (Op::Mul, Some(x * y)),
                (Op::Shl, places.map(|it| x << it)),
                (Op::LShr, places.map(|it| u >> it)),
                (Op::AShr, places.map(|it| x >> it)),
                (Op::And, Some(x & y)),
                (Op::Or, Some(x | y)),
                (Op::Xor, Some(x ^ y)),
                (Op::UDiv, u.checked_div(v)),
                (Op::URem, u.checked_rem(v)),
                (Op::SDiv, x.checked_div(y)),
                (Op::SRem, x.checked_rem(y)),
                (Op::UMin, Some(u.min(v))),
                (Op::UMax, Some(u.max(v))),
                (Op::SMin, Some(x.min(y))),
                (Op::SMax, Some(x.max(y))),
            ];
            for (op, result) in results {
                let range = binary(op, a, b, BITS).filter(|it| it.is_within(Range::signed(BITS)));
                if let Some((range, result)) = range.zip(result) {
                    let wrapped = result << (128 - BITS) >> (128 - BITS);
                    assert!(
                        (range.low..=range.high).contains(&wrapped),
                        "{op:?} {x} {y} {a:?} {b:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_test_takes_no_value_out_of_a_range_that_passes_it() {
        for name in ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"] {
            let predicate = Predicate::named(name).unwrap();
            for (a, b, x, y) in pairs() {
                let order =
                    if predicate.is_signed { x.cmp(&y) } else { unsigned(x).cmp(&unsigned(y)) };
                let passes = [predicate.less, predicate.equal, predicate.greater]
                    [(order as i8 + 1) as usize];
                let left = a.given(predicate, b);
                assert!(
                    !passes || (left.low..=left.high).contains(&x),
                    "{x} {name} {y} {a:?} {b:?}"
                );
            }
        }
    }
}
