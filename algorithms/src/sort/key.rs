//! The keys that a radix sort can take apart.

use warplend::prelude::*;

/// An integer or a float: a key that is sorted by its digits. The trait is sealed.
///
/// Floats are in the order of [`f32::total_cmp`]: `-0.0` comes before `0.0`, and a NaN comes first
/// or last, by its sign.
pub trait RadixKey: Digits {}

pub(crate) trait Digits: Pod {
    /// Byte `place`, from the lowest, of an unsigned number that is ordered as the keys are.
    fn digit(self, place: u32) -> usize;
}

macro_rules! keys {
    ($($key:ty: |$value:ident| $unsigned:expr;)*) => {$(
        impl RadixKey for $key {}

        impl Digits for $key {
            #[inline(always)]
            fn digit(self, place: u32) -> usize {
                let $value = self;
                $unsigned.wrapping_shr(place.wrapping_mul(8)) as usize & 255
            }
        }
    )*};
}

macro_rules! integers {
    ($($key:ty)*) => { keys! { $($key: |key| key ^ <$key>::MIN;)* } };
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

// The bits of a negative float grow as it falls, so all of them are flipped.
keys! {
    f32: |key| key.to_bits() as i32 ^ (key.to_bits() as i32 >> 31 | i32::MIN);
    f64: |key| key.to_bits() as i64 ^ (key.to_bits() as i64 >> 63 | i64::MIN);
}

/// How an element gives its key.
pub(super) trait KeyOf<T>: Copy + 'static {
    type Key: RadixKey;

    fn key(self, element: &T) -> Self::Key;
}

/// Unlike a closure, it is one type for all callers, so they share kernel instances.
#[derive(Clone, Copy)]
pub(super) struct Itself;

impl<K: RadixKey> KeyOf<K> for Itself {
    type Key = K;

    #[inline(always)]
    fn key(self, element: &K) -> K {
        *element
    }
}

#[derive(Clone, Copy)]
pub(super) struct ByClosure<F>(pub F);

impl<T, K: RadixKey, F: Fn(&T) -> K + Copy + 'static> KeyOf<T> for ByClosure<F> {
    type Key = K;

    #[inline(always)]
    fn key(self, element: &T) -> K {
        self.0(element)
    }
}
