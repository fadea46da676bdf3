//! Whether a launch is large enough for the loops over a `Disjoint` to take one turn.

use crate::Thread;
use crate::disjoint::{Form, Kind};

/// Which loops over a `Disjoint` take at most one turn in every thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// Any loop may take several turns.
    #[default]
    Partial,
    /// The loops of `rows` and `tiles` take at most one, but those over one row or tile may not.
    Outer,
    /// Every loop takes at most one.
    Whole,
}

/// One plane of a `Disjoint`, as the host sees it. A linear form has one row.
#[derive(Clone, Copy)]
pub struct Division {
    kind: Kind,
    /// The width, the height and the depth.
    extents: [usize; 3],
}

impl Division {
    #[inline]
    pub fn new<F: Form>(extents: [usize; 3]) -> Self {
        Self { kind: F::KIND, extents }
    }

    pub const fn planes<F: Form>() -> usize {
        F::PLANES
    }

    /// This must deal out the elements as the form's own methods do.
    #[inline]
    pub fn coverage(self, blocks: [u32; 3], threads: [u32; 3]) -> Coverage {
        let Self { kind, extents: extents @ [width, height, _] } = self;
        let times = usize::saturating_mul;
        let axes = |[x, y, z]: [u32; 3]| [x as usize, times(y as usize, z as usize)];
        let ([blocks_across, blocks_down], [across, down]) = (axes(blocks), axes(threads));
        let (block_count, block_size) = (times(blocks_across, blocks_down), times(across, down));
        let (outer, inner) = match kind {
            Kind::Chunks(chunk) => (times(times(block_count, block_size), chunk) >= width, true),
            Kind::Grid => {
                (times(blocks_across, across) >= width && times(blocks_down, down) >= height, true)
            }
            Kind::Tiles([rows, columns]) => (
                times(blocks_across, columns) >= width && times(blocks_down, rows) >= height,
                block_size >= times(rows, columns),
            ),
            Kind::Volume => {
                let covers = |k: usize| blocks[k] as usize * threads[k] as usize >= extents[k];
                (covers(0) && covers(1) && covers(2), true)
            }
            Kind::Rows => (block_count >= height, block_size >= width),
            Kind::WarpRows => {
                let fewest_lanes = block_size.wrapping_sub(1) % Thread::WARP_SIZE + 1;
                let warps = times(block_count, block_size.div_ceil(Thread::WARP_SIZE));
                (warps >= height, fewest_lanes >= width)
            }
        };
        match (outer, inner) {
            (true, true) => Coverage::Whole,
            (true, false) => Coverage::Outer,
            (false, _) => Coverage::Partial,
        }
    }
}
