//! Integers in a range, with no bias, by Lemire's method.

use core::ops::{Bound, RangeBounds};

use crate::Philox;

/// An integer of up to 64 bits. The trait is sealed.
pub trait Integer: Ranked {}

/// Numbers a type's values in ascending order, from 0.
pub(crate) trait Ranked: Copy {
    const LAST_RANK: u64;

    fn rank(self) -> u64;
    fn of_rank(rank: u64) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {}

        impl Ranked for $type {
            const LAST_RANK: u64 = u64::MAX >> (64 - Self::BITS);

            #[inline(always)]
            fn rank(self) -> u64 {
                self.abs_diff(Self::MIN) as u64
            }

            #[inline(always)]
            fn of_rank(rank: u64) -> Self {
                Self::MIN.wrapping_add(rank as Self)
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

/// Defines a draw from `0..=last`. The high half of a word times the count lies there, and is
/// unbiased unless the low half is among the first few.
macro_rules! up_to {
    ($name:ident, $word:ty, $wide:ty, $next:ident) => {
        #[inline(always)]
        fn $name(random: &mut Philox, last: $word) -> $word {
            let count = last.wrapping_add(1);
            loop {
                let word = random.$next();
                if count == 0 {
                    return word;
                }
                let product = <$wide>::from(word).wrapping_mul(count.into());
                let low = product as $word;
                // The first test nearly always spares the division.
                if low >= count || low >= count.wrapping_neg() % count {
                    return (product >> <$word>::BITS) as $word;
                }
            }
        }
    };
}

up_to!(narrow_up_to, u32, u64, next_u32);
up_to!(wide_up_to, u64, u128, next_u64);

#[inline(always)]
#[track_caller]
pub(crate) fn draw<I: Integer>(random: &mut Philox, range: impl RangeBounds<I>) -> I {
    let first = match range.start_bound() {
        Bound::Included(start) => Some(start.rank()),
        Bound::Excluded(start) => start.rank().checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let last = match range.end_bound() {
        Bound::Included(end) => Some(end.rank()),
        Bound::Excluded(end) => end.rank().checked_sub(1),
        Bound::Unbounded => Some(I::LAST_RANK),
    };
    let (first, last) = match (first, last) {
        (Some(first), Some(last)) if first <= last => (first, last),
        _ => panic!("cannot draw from an empty range; its start must lie below its end"),
    };
    let offset = match u32::try_from(last - first) {
        Ok(span) => narrow_up_to(random, span).into(),
        Err(_) => wide_up_to(random, last - first),
    };
    I::of_rank(first + offset)
}
