//! Encodes descriptors for the tensor memory accelerator.

use super::gpu::Gpu;
use super::sys::TensorMap;
use crate::backend::{Address, Swizzle, Tiling};
use crate::error::Result;

const NO_INTERLEAVE: u32 = 0;
const PROMOTE_128_BYTES: u32 = 2;
const FILL_WITH_ZEROS: u32 = 0;

pub fn encode(
    gpu: &Gpu,
    address: Address,
    element_bytes: usize,
    tiling: Tiling,
) -> Result<[u64; 16]> {
    // The driver's numbers for the unsigned integers.
    let element = match element_bytes {
        1 => 0,
        2 => 1,
        4 => 2,
        _ => 4,
    };
    let swizzle = match tiling.swizzle {
        Swizzle::None => 0,
        Swizzle::Bytes128 => 3,
    };
    // The driver lists the innermost axis first.
    let sizes = [tiling.matrix[1] as u64, tiling.matrix[0] as u64];
    let tile = [tiling.tile[1] as u32, tiling.tile[0] as u32];
    let pitch = [sizes[0] * element_bytes as u64];
    let driver = gpu.enter()?;
    // SAFETY: the arrays have an entry for each axis, and the memory is not accessed.
    let map: TensorMap = unsafe {
        get!(
            driver,
            cuTensorMapEncodeTiled(
                element,
                2,
                address,
                sizes.as_ptr(),
                pitch.as_ptr(),
                tile.as_ptr(),
                [1, 1].as_ptr(),
                NO_INTERLEAVE,
                swizzle,
                PROMOTE_128_BYTES,
                FILL_WITH_ZEROS,
            )
        )
    }?;
    Ok(map.0)
}
