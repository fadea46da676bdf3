//! The shape of a tensor map.

/// How a tile's rows are permuted in shared memory, to spread them over the banks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Swizzle {
    /// They are not.
    None,
    /// In rows of 128 bytes, 16-byte piece `p` of row `r` is at `p ^ r % 8`.
    Bytes128,
}

/// A row-major matrix's shape, and that of the tiles in which it is copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub(crate) matrix: [usize; 2],
    pub(crate) tile: [usize; 2],
    pub(crate) swizzle: Swizzle,
}

impl Tiling {
    /// Each shape is rows and columns. Rows of both are multiples of 16 bytes, and a tile's sides
    /// are at most 256.
    pub fn new(matrix: [usize; 2], tile: [usize; 2], swizzle: Swizzle) -> Self {
        Self { matrix, tile, swizzle }
    }
}
