//! A library that knows none of its callers' types.
#![forbid(unsafe_code)]

use warplend::prelude::*;
use warplend::{Out, Result};

pub use kernels::{Window, WindowArgs, stencil};

mod kernels {
    use warplend::prelude::*;

    #[kernel]
    pub(crate) fn fill<T: Pod, F: Fn(u32) -> T + Copy + 'static>(t: Thread, f: F, out: Disjoint<T>) {
        for (i, out) in out.each(t) {
            *out = f(i as u32);
        }
    }

    #[kernel(block = BLOCK)]
    pub(crate) fn fold<T: Pod, F, const BLOCK: usize>(
        t: Thread,
        x: &[T],
        first: T,
        combine: F,
        tile: Shared<[T; BLOCK]>,
        out: Cells<T>,
    ) where
        F: Fn(&T, &T) -> T + Copy + 'static,
    {
        let own = x.iter().skip(t.local_index()).step_by(BLOCK);
        tile.set(t.local_index(), own.fold(first, |a, b| combine(&a, b)));
        t.sync_block();
        if t.local_index() == 0 {
            out.set(0, (0..BLOCK).fold(first, |a, i| combine(&a, &tile.get(i))));
        }
    }

    #[derive(Arguments)]
    pub struct Window<'k, T: Pod> {
        pub values: &'k [T],
        pub offset: u32,
    }

    #[kernel(constants(step))]
    pub fn stencil<T: Pod, W: crate::Weight<T>>(t: Thread, x: Window<'_, T>, step: u32, out: Disjoint<T>) {
        for (i, out) in out.each(t) {
            *out = W::weigh(x.values[(i as u32 * step + x.offset) as usize % x.values.len()]);
        }
    }
}

pub trait Weight<T> {
    fn weigh(value: T) -> T;
}

pub struct Negate;

impl Weight<i32> for Negate {
    fn weigh(value: i32) -> i32 {
        -value
    }
}

/// A caller may launch the same instance itself.
pub fn negated(stream: &Stream, values: &[i32]) -> Result<Vec<i32>> {
    let mut out = vec![0; values.len()];
    let x = WindowArgs { values, offset: 0 };
    stencil::<i32, Negate>(stream, values.len(), x, 1, &mut out)?.wait()?;
    Ok(out)
}

pub fn tabulate<'h, 'y, T: Pod>(
    queue: &impl Queue<'h>,
    shape: Launch,
    f: impl Fn(u32) -> T + Copy + 'static,
    out: &'y mut Vec<T>,
) -> Result<Completion<'h>>
where
    &'y mut Vec<T>: Out<'h, T>,
{
    kernels::fill(queue, shape, f, out)
}

/// `identity` changes nothing under `combine`, which takes its operands in any order.
pub fn reduce<T: Pod + Send + Sync>(
    stream: &Stream,
    x: &[T],
    identity: T,
    combine: impl Fn(T, T) -> T + Copy + 'static,
) -> Result<T> {
    let mut out = stream.scalar(identity)?;
    kernels::fold::<T, _, 32>(stream, 32, x, identity, closure!(|a, b| combine(*a, *b)), &mut out)?
        .wait()?;
    out.get()
}

/// Its kernel is compiled here, since it is not generic.
pub fn squares(stream: &Stream, len: usize) -> Result<Vec<u32>> {
    let mut out = vec![0; len];
    kernels::fill(stream, len, closure!(|i| i * i), &mut out)?.wait()?;
    Ok(out)
}
