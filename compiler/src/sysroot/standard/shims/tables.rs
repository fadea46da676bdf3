//! Stands in for hashbrown's types in the fields of `HashMap`, `HashSet` and their iterators.

use crate::alloc::Global;
use crate::marker::PhantomData;
use crate::num::NonZero;

/// Uses the parameters in `T`. It has every auto trait, since the host's build checks those.
pub type Absent<T> = PhantomData<fn() -> T>;

/// A table that is always empty, with the size and the niche of a real one.
pub struct Table<T, S, A> {
    control: NonZero<usize>,
    counts: [usize; 3],
    hasher: S,
    allocator: A,
    entries: Absent<T>,
}

pub type HashMap<K, V, S, A> = Table<(K, V), S, A>;
pub type HashSet<T, S, A> = Table<T, S, A>;

impl<T, S> Table<T, S, Global> {
    #[rustc_const_stable_indirect]
    pub const fn with_hasher(hasher: S) -> Self {
        Self::with_hasher_in(hasher, Global)
    }
}

impl<T, S, A> Table<T, S, A> {
    #[rustc_const_stable_indirect]
    pub const fn with_hasher_in(hasher: S, allocator: A) -> Self {
        Self {
            control: NonZero::<usize>::MIN,
            counts: [0; 3],
            hasher,
            allocator,
            entries: PhantomData,
        }
    }
}
