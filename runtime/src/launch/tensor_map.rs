//! The host's side of a tensor map.

use std::sync::Arc;

use bytemuck::Pod;
use warplend_device::hardware::tma::{TensorMap, TensorMapMut};

use super::Call;
use super::support::Bundle;
use crate::backend::{Holding, Tiling};
use crate::error::{Error, Result};
use crate::memory::{Region, View, ViewMut};
use crate::order::Access;
use crate::transfer;

/// What the host passes for a kernel's [`TensorMap`]: a matrix, aligned to 16 bytes.
#[derive(Clone, Copy)]
pub struct Tiled<'a, T>(pub View<'a, T>, pub Tiling);

/// What the host passes for a kernel's [`TensorMapMut`].
pub struct TiledMut<'a, T>(pub ViewMut<'a, T>, pub Tiling);

fn encode<T: Pod>(backend: &Holding, view: View<'_, T>, tiling: Tiling) -> Result<[u64; 16]> {
    const {
        assert!(
            matches!(size_of::<T>(), 1 | 2 | 4 | 8),
            "a tensor map's elements take 1, 2, 4 or 8 bytes"
        )
    };
    let Tiling { matrix, tile, .. } = tiling;
    let size = size_of::<T>();
    let address = view.region.address();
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
    backend.encode_tensor_map(address, size, tiling)
}

fn bind<T: Pod>(call: &mut Call<'_, '_>, view: View<'_, T>, tiling: Tiling, access: Access) {
    let target = call.target().plain();
    let descriptor = encode(target.device().backend(), view, tiling).and_then(|words| {
        target.channel.descriptor(words, || {
            let allocation = target.allocate(size_of_val(&words))?;
            transfer::upload(target, &words, View::new(Region::whole(&allocation)), None)?;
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
