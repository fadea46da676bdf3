//! Matrix products by one warp on the tensor cores, and the moves that feed them.
//!
//! A matrix is spread over the warp in 8x8 blocks. Of each block, lane `l` holds row `l / 4`,
//! columns `l % 4 * 2` and the next: one word of 16-bit values, or two `f32`s.

use super::{Float16, SharedPtr};

/// Adds the product of a 16x16 and a 16x8 matrix to the 16x8 matrix `sum`. Needs `sm_80`.
///
/// The blocks of `a` come in the order top left, bottom left, top right, bottom right, and those
/// of `sum` top, bottom. `b` holds its top and bottom block, each transposed.
///
/// # Safety
/// All 32 lanes of the warp make this call together.
#[inline(always)]
pub unsafe fn multiply_16x8x16<F: Float16>(sum: &mut [f32; 4], a: [u32; 4], b: [u32; 2]) {
    // SAFETY: the caller promises convergence; the rest is arithmetic on registers.
    needs!("sm_80", unsafe {
        by_format!(F, |format| converged_asm!(
            concat!(
                "mma.sync.aligned.m16n8k16.row.col.f32.", format!(), ".", format!(), ".f32",
                " {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"
            ),
            inout(reg32) sum[0], inout(reg32) sum[1], inout(reg32) sum[2], inout(reg32) sum[3],
            in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3],
            in(reg32) b[0], in(reg32) b[1],
            options(nomem, nostack)
        ))
    })
}

macro_rules! load_matrix {
    ($suffix:literal, $row:expr) => {
        // SAFETY: the caller promises convergence and the rows.
        needs!("sm_75", unsafe {
            let mut blocks = [0; 4];
            converged_asm!(
                concat!("ldmatrix.sync.aligned.m8n8.x4", $suffix, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                out(reg32) blocks[0], out(reg32) blocks[1], out(reg32) blocks[2], out(reg32) blocks[3],
                in(reg32) $row.address(), options(nostack)
            );
            blocks
        })
    };
}

/// Loads four blocks. Lane `l` gives the address of row `l % 8` of block `l / 8`.
///
/// # Safety
/// All 32 lanes make this call together. Each `row` is 16 bytes in bounds, aligned to 16.
#[inline(always)]
pub unsafe fn load_blocks(row: SharedPtr<'_, u16>) -> [u32; 4] {
    load_matrix!("", row)
}

/// As [`load_blocks`], transposing each block.
///
/// # Safety
/// As for [`load_blocks`].
#[inline(always)]
pub unsafe fn load_blocks_transposed(row: SharedPtr<'_, u16>) -> [u32; 4] {
    load_matrix!(".trans", row)
}

/// The reverse of [`load_blocks`]. Needs `sm_90`.
///
/// # Safety
/// As for [`load_blocks`].
#[inline(always)]
pub unsafe fn store_blocks(row: SharedPtr<'_, u16>, blocks: [u32; 4]) {
    // SAFETY: the caller promises convergence and the rows.
    needs!("sm_90", unsafe {
        converged_asm!(
            "stmatrix.sync.aligned.m8n8.x4.shared.b16 [{}], {{{}, {}, {}, {}}};",
            in(reg32) row.address(),
            in(reg32) blocks[0], in(reg32) blocks[1], in(reg32) blocks[2], in(reg32) blocks[3],
            options(nostack)
        )
    })
}
