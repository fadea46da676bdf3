//! Turns `cells[i]` into a compile error that says what to write.

use core::ops::{Index, IndexMut};

use crate::{Cells, Pod, Shared, Shared2d};

/// No type has this trait.
#[diagnostic::on_unimplemented(
    message = "memory that threads share cannot be indexed with `[..]`, which would make a reference",
    label = "read with `.get(i)`, and write with `.set(i, value)`",
    note = "a `Shared2d` has `.get(row, column)` and `.set(row, column, value)`"
)]
pub trait UseGetOrSet {
    fn never(self) -> !;
}

macro_rules! unindexed {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        #[doc(hidden)]
        impl<T: Pod, I: UseGetOrSet, $($generics)*> Index<I> for $type {
            type Output = T;

            fn index(&self, index: I) -> &T {
                index.never()
            }
        }

        #[doc(hidden)]
        impl<T: Pod, I: UseGetOrSet, $($generics)*> IndexMut<I> for $type {
            fn index_mut(&mut self, index: I) -> &mut T {
                index.never()
            }
        }
    )*};
}

unindexed! {
    [] Cells<'_, T>;
    [const N: usize] Shared<'_, [T; N]>;
    [] Shared<'_, [T]>;
    [] Shared2d<'_, T>;
}
