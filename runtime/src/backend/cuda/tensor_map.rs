//! Encodes descriptors for the tensor memory accelerator.

use cudarc::driver::sys::{self, CUtensorMapDataType as Type, CUtensorMapSwizzle};

use super::Cuda;
use crate::Result;
use crate::backend::Address;
use crate::tensor_map::{Swizzle, Tiling};

impl Cuda {
    pub fn encode_tensor_map(
        &self,
        address: Address,
        element_bytes: usize,
        tiling: Tiling,
    ) -> Result<[u64; 16]> {
        let element = match element_bytes {
            1 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            2 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT16,
            4 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT32,
            _ => Type::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        };
        let swizzle = match tiling.swizzle {
            Swizzle::None => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            Swizzle::Bytes128 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
        };
        // The driver lists the innermost axis first.
        let (sizes, tile) = (
            [tiling.matrix[1] as u64, tiling.matrix[0] as u64],
            [tiling.tile[1] as u32, tiling.tile[0] as u32],
        );
        let pitch = [sizes[0] * element_bytes as u64];
        self.enter()?;
        // SAFETY: the arrays have an entry for each axis, and the memory is not accessed.
        let map: sys::CUtensorMap = unsafe {
            cuda_get!(cuTensorMapEncodeTiled(
                element,
                2,
                address as _,
                sizes.as_ptr(),
                pitch.as_ptr(),
                tile.as_ptr(),
                [1, 1].as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            ))
        }?;
        Ok(map.opaque)
    }
}
