//! The host's side of a tensor map.

use std::sync::Arc;

use warplend_device::hardware::tma::{TensorMap, TensorMapMut};

use crate::backend::cuda::Cuda;
use crate::launch::Call;
use crate::launch::support::Bundle;
use crate::memory::Region;
use crate::order::Access;
use crate::queue::Sealed;
use crate::{Error, ErrorKind, Pod, Result, View, ViewMut};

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

/// What the host passes for a kernel's [`TensorMap`]: a matrix, aligned to 16 bytes.
#[derive(Clone, Copy)]
pub struct Tiled<'a, T>(pub View<'a, T>, pub Tiling);

/// What the host passes for a kernel's [`TensorMapMut`].
pub struct TiledMut<'a, T>(pub ViewMut<'a, T>, pub Tiling);

fn encode<T: Pod>(cuda: Option<&Cuda>, view: View<'_, T>, tiling: Tiling) -> Result<[u64; 16]> {
    const {
        assert!(
            matches!(size_of::<T>(), 1 | 2 | 4 | 8),
            "a tensor map's elements take 1, 2, 4 or 8 bytes"
        )
    };
    let cuda = cuda.ok_or_else(|| {
        Error::new(
            ErrorKind::Unsupported,
            "a tensor map needs a GPU from sm_90 on, and this device is the CPU",
        )
    })?;
    let (Tiling { matrix, tile, .. }, size, address) =
        (tiling, size_of::<T>(), view.region.address());
    if matrix[0].checked_mul(matrix[1]) != Some(view.len()) {
        return Err(Error::invalid(format!(
            "a matrix of {matrix:?} does not have the {} elements of its buffer",
            view.len()
        )));
    }
    if view.is_empty()
        || tile.iter().any(|side| !(1..=256).contains(side))
        || [address, matrix[1] * size, tile[1] * size].iter().any(|bytes| bytes % 16 != 0)
    {
        return Err(Error::invalid(format!(
            "a matrix of {matrix:?} at {address:#x} cannot be copied in tiles of {tile:?}: its address and all rows must be multiples of 16 bytes, and a tile's sides from 1 to 256"
        )));
    }
    cuda.encode_tensor_map(address, size, tiling)
}

fn bind<T: Pod>(call: &mut Call<'_, '_>, view: View<'_, T>, tiling: Tiling, access: Access) {
    let stream = call.target().stream;
    let descriptor = encode(stream.device().backend_as(), view, tiling).and_then(|words| {
        stream.descriptor(words, || {
            let allocation = stream.target().allocate(size_of_val(&words))?;
            stream.upload(&words, &mut ViewMut(View::new(Region::whole(&allocation))))?;
            Ok(allocation)
        })
    });
    if let Some(descriptor) = call.check(descriptor) {
        call.temporary(Arc::clone(&descriptor));
    }
    call.region(view.region, access);
}

// SAFETY: passes the addresses of the descriptor and of the matrix.
unsafe impl<'h, T: Pod> Bundle<'h, TensorMap<'static, T>> for Tiled<'_, T> {
    fn bind(self, call: &mut Call<'_, 'h>) {
        bind(call, self.0, self.1, Access::Read);
    }
}

// SAFETY: as for `Tiled`.
unsafe impl<'h, T: Pod> Bundle<'h, TensorMapMut<'static, T>> for TiledMut<'_, T> {
    fn bind(self, call: &mut Call<'_, 'h>) {
        bind(call, self.0.0, self.1, Access::Write);
    }
}
