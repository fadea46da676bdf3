//! The elements that a thread holds. Their number depends on their size.

use warplend::prelude::*;

/// The largest power of two of elements that fit in `bytes`, from 1 to `most`.
pub(crate) const fn items_in(bytes: usize, element_bytes: usize, most: usize) -> usize {
    let mut items = most;
    while items > 1 && items * element_bytes > bytes {
        items /= 2;
    }
    items
}

pub(crate) const fn larger(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

/// Evaluates `body` with a constant from [`items_in`]. Stable Rust cannot compute a const argument
/// from a type parameter, and `if const` keeps the other instances from being compiled.
macro_rules! with_items {
    ($name:ident = $items:expr, $body:expr) => {
        with_items!($name = $items, $body, 32 16 8 4 2)
    };
    ($name:ident = $items:expr, $body:expr, $($choice:literal)*) => {
        $(if const { $items == $choice } {
            const $name: usize = $choice;
            $body
        } else)* {
            const $name: usize = 1;
            $body
        }
    };
}

pub(crate) use with_items;

/// Whether the chunks of `N` in `x` can be read with the widest loads, of up to 16 bytes.
#[inline(always)]
pub(crate) fn is_aligned<T, const N: usize>(x: &[T]) -> bool {
    x.as_ptr().addr().is_multiple_of(1 << (size_of::<[T; N]>() | 16).trailing_zeros())
}

/// Where this lane's chunk `k` starts, if the lanes of a warp take chunks of `N` in turn.
#[inline(always)]
pub(crate) fn chunk_start<const N: usize>(t: Thread, k: usize) -> usize {
    N * (32 * k + t.lane())
}

/// This lane's chunks of the start of `x`, if that is long enough and aligned. With one test for
/// all the loads, they start together.
#[inline(always)]
pub(crate) fn load_chunks<T: Pod, const N: usize, const LOADS: usize>(
    t: Thread,
    x: &[T],
) -> Option<[[T; N]; LOADS]> {
    let whole = x.get(..32 * N * LOADS).filter(|whole| is_aligned::<T, N>(whole))?;
    let mut chunks = [[T::zeroed(); N]; LOADS];
    unroll!(LOADS, |k| chunks[k] = whole.chunk(chunk_start::<N>(t, k)));
    Some(chunks)
}
