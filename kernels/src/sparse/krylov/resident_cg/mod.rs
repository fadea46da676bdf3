//! Conjugate gradients in one cooperative kernel, for systems whose vectors fit on the chip.

mod grid_sums;
mod in_registers;
mod in_shared;
mod iteration;
mod tagged;

use warplend::Result;
use warplend::prelude::*;

use self::in_registers::cg_in_registers;
use self::in_shared::cg_in_shared;
use self::iteration::ProblemArgs;
use super::control::Scalars;
use crate::sparse::matrix::layout::SLICE;
use crate::sparse::matrix::sliced::SlicedMatrix;
use crate::{Real, Vector};

/// Shared memory for alignment, and for what the compiler declares.
const SPARE_SHARED_BYTES: usize = 2048;

/// Where a system's vectors are kept.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum Placement {
    Registers,
    Shared { rows_per_block: usize },
}

impl Placement {
    /// `None` if the vectors do not fit on the chip, with one block to a multiprocessor.
    pub(super) fn choose<T: Real>(device: &Device, len: usize) -> Option<Self> {
        if len == 0 || !device.is_gpu() {
            // On the CPU it would be slow, so there it takes only systems small enough to test it
            // with.
            return (1..=16).contains(&len).then_some(Self::Registers);
        }
        let blocks =
            |threads| grid_sums::most_blocks(threads).min(device.info().multiprocessors as usize);
        if len <= blocks(in_registers::THREADS) * in_registers::THREADS {
            return Some(Self::Registers);
        }
        let rows_per_block = len.div_ceil(blocks(in_shared::THREADS)).next_multiple_of(SLICE);
        let bytes = in_shared::VECTORS * rows_per_block * size_of::<T>()
            + grid_sums::shared_len(in_shared::THREADS) * size_of::<f64>();
        (bytes + SPARE_SHARED_BYTES <= device.info().max_shared_bytes)
            .then_some(Self::Shared { rows_per_block })
    }
}

/// What the blocks exchange.
#[derive(Debug)]
pub struct Workspace<T: Real> {
    blocks: u32,
    directions: Directions<T>,
    posts: DeviceBuffer<u64>,
}

#[derive(Debug)]
enum Directions<T: Real> {
    Tagged(DeviceBuffer<u64>),
    Plain { p: DeviceBuffer<T>, rows_per_block: usize },
}

impl<T: Real> Workspace<T> {
    pub fn new(stream: &Stream, len: usize, placement: Placement) -> Result<Self> {
        let (rows_per_block, directions) = match placement {
            Placement::Registers => {
                (in_registers::THREADS, Directions::Tagged(stream.scratch(tagged::WORDS * len)?))
            }
            Placement::Shared { rows_per_block } => {
                (rows_per_block, Directions::Plain { p: stream.scratch(len)?, rows_per_block })
            }
        };
        let blocks = len.div_ceil(rows_per_block);
        let posts =
            stream.scratch(grid_sums::posts_len(in_shared::THREADS.max(in_registers::THREADS)))?;
        Ok(Self { blocks: blocks as u32, directions, posts })
    }

    #[expect(clippy::too_many_arguments)]
    pub fn solve<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        a: &SlicedMatrix<T>,
        scales: &DeviceBuffer<T>,
        scalars: &mut Scalars,
        b: &Vector<T>,
        x: &mut Vector<T>,
        first_guess: bool,
    ) -> Result<()> {
        let problem =
            ProblemArgs { a: a.arguments(), scales, b, rules: &scalars.rules, first_guess };
        let posts = write_only(&mut self.posts);
        let state = write_only(&mut scalars.state);
        let shape = |threads: usize| Launch::new(self.blocks, threads as u32);
        // Without a guess `x` is write-only, which is another type.
        macro_rules! launch {
            ($x:expr) => {
                match &mut self.directions {
                    Directions::Tagged(p) => cg_in_registers::<T>(
                        queue,
                        shape(in_registers::THREADS),
                        problem,
                        $x,
                        write_only(p),
                        posts,
                        state,
                    ),
                    Directions::Plain { p, rows_per_block } => {
                        let shared_len = in_shared::VECTORS * *rows_per_block;
                        cg_in_shared::<T>(
                            queue,
                            shape(in_shared::THREADS),
                            problem,
                            $x,
                            write_only(p),
                            posts,
                            state,
                            shared_len,
                        )
                    }
                }
            };
        }
        if first_guess { launch!(x) } else { launch!(write_only(x)) }.map(drop)
    }
}
