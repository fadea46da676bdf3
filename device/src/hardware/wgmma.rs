//! Asynchronous matrix products by a warpgroup. Needs `sm_90a`.
//!
//! A warpgroup is four consecutive warps, the first with an index divisible by four. It calls
//! [`Accumulator::begin`], then [`Multiply::multiply`] any number of times, then [`commit`]. The
//! products run in the background until [`Accumulator::wait`].

use core::marker::PhantomData;

use super::{Float16, SharedPtr};

/// A 16-deep slice of a matrix in shared memory, in rows of 128 bytes that are swizzled as
/// `Swizzle::Bytes128` tensor maps leave them.
///
/// `TRANSPOSED` tells whether the rows run across the depth, rather than along it.
#[derive(Clone, Copy)]
pub struct Operand<'k, F, const TRANSPOSED: bool> {
    /// The low word of the hardware's descriptor.
    place: u32,
    memory: PhantomData<SharedPtr<'k, F>>,
}

/// The high word of each descriptor: the 128-byte swizzle, and 1,024 bytes to every eight rows.
const LAYOUT: u64 = 1 << 62 | (1024 >> 4) << 32;

impl<F, const TRANSPOSED: bool> Operand<'_, F, TRANSPOSED> {
    #[inline(always)]
    fn new(tile: SharedPtr<'_, u16>, panel_bytes: u32, offset_bytes: u32) -> Self {
        // The offset comes last, so that slices of one tile share the work before it.
        let place =
            ((tile.address() & 0x3ffff) >> 4 | panel_bytes >> 4 << 16) + (offset_bytes >> 4);
        Self { place, memory: PhantomData }
    }

    #[inline(always)]
    fn descriptor(self) -> u64 {
        LAYOUT | u64::from(self.place)
    }
}

impl<'k, F: Float16> Operand<'k, F, false> {
    /// Columns `16 * slice..` of a tile 64 columns wide, aligned to 1,024 bytes.
    ///
    /// This is a row-major left operand, or a column-major right one.
    #[inline(always)]
    pub fn columns(tile: SharedPtr<'k, u16>, slice: usize) -> Self {
        Self::new(tile, 16, slice as u32 * 32)
    }
}

impl<'k, F: Float16> Operand<'k, F, true> {
    /// Rows `16 * slice..` of consecutive tiles, each `tile_rows` high and 64 columns wide and
    /// aligned to 1,024 bytes, taken side by side.
    ///
    /// This is a row-major right operand, or a column-major left one.
    #[inline(always)]
    pub fn rows(tiles: SharedPtr<'k, u16>, tile_rows: usize, slice: usize) -> Self {
        Self::new(tiles, tile_rows as u32 * 128, slice as u32 * 16 * 128)
    }
}

/// One thread's `N` values of a sum 64 rows high and `2 * N` columns wide.
///
/// Warp `w` of the group holds rows `16 * w..`. Values `4 * j..` are the top and the bottom block
/// of columns `8 * j..`, in the layout of [`mma`](super::mma).
pub struct Accumulator<const N: usize>(pub [f32; N]);

impl<const N: usize> Accumulator<N> {
    /// Hands the values to the tensor cores.
    ///
    /// # Safety
    /// The whole warpgroup makes this call together. Until `wait::<0>`, the accumulator is not
    /// moved, and is used only through its methods.
    #[inline(always)]
    pub unsafe fn begin(&mut self) {
        // SAFETY: the caller promises convergence.
        needs!("sm_90a", unsafe {
            self.pin();
            converged_asm!("wgmma.fence.sync.aligned;", options(nostack))
        })
    }

    /// Waits until at most the latest `PENDING` [`commit`]s are unfinished.
    ///
    /// # Safety
    /// The whole warpgroup makes this call together.
    #[inline(always)]
    pub unsafe fn wait<const PENDING: u32>(&mut self) {
        // SAFETY: the caller promises convergence.
        needs!("sm_90a", unsafe {
            converged_asm!("wgmma.wait_group.sync.aligned {};", const PENDING, options(nostack));
            self.pin()
        })
    }

    /// Stops the compiler from moving uses of the values across this point.
    #[cfg(warplend_sm = "sm_90a")]
    #[inline(always)]
    fn pin(&mut self) {
        const { assert!(N.is_multiple_of(32)) };
        crate::unroll!(4, |high| crate::unroll!(32, |low| {
            if let Some(value) = self.0.get_mut(high * 32 + low) {
                // SAFETY: no instruction.
                unsafe { core::arch::asm!("/* {} */", inout(reg32) * value, options(nostack)) }
            }
        }));
    }
}

/// The accumulators that the tensor cores can fill: 64, 128 or 256 columns wide.
pub trait Multiply: sealed::Sealed {
    /// Starts adding the product of `a`, 64x16, and `b`, 16 deep, to the sum. Unless `keep`, the
    /// product replaces the sum.
    ///
    /// # Safety
    /// The whole warpgroup makes this call together, with equal arguments, after
    /// [`Accumulator::begin`]. The operands are in bounds and aligned, and do not change until the
    /// product has been waited for. If threads wrote them, each then called
    /// [`publish_shared`](super::tma::publish_shared).
    unsafe fn multiply<F: Float16, const A: bool, const B: bool>(
        &mut self,
        a: Operand<'_, F, A>,
        b: Operand<'_, F, B>,
        keep: bool,
    );
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! multiply {
    ($values:literal, $columns:literal: $first:literal $($rest:literal)*) => {
        impl sealed::Sealed for Accumulator<$values> {}

        impl Multiply for Accumulator<$values> {
            #[inline(always)]
            unsafe fn multiply<F: Float16, const A: bool, const B: bool>(
                &mut self,
                a: Operand<'_, F, A>,
                b: Operand<'_, F, B>,
                keep: bool,
            ) {
                // SAFETY: the caller promises convergence and the operands.
                needs!("sm_90a", unsafe {
                    by_format!(F, |format| converged_asm!(
                        "{{ .reg .pred keep;",
                        "setp.ne.u32 keep, {keep}, 0;",
                        concat!(
                            "wgmma.mma_async.sync.aligned.m64n", $columns, "k16.f32.", format!(), ".", format!(),
                            " {{{", $first, "}", $(", {", $rest, "}",)* "}},",
                            " {a}, {b}, keep, 1, 1, {transpose_a}, {transpose_b}; }}"
                        ),
                        inout(reg32) self.0[$first],
                        $(inout(reg32) self.0[$rest],)*
                        a = in(reg64) a.descriptor(),
                        b = in(reg64) b.descriptor(),
                        keep = in(reg32) u32::from(keep),
                        transpose_a = const A as u32,
                        transpose_b = const B as u32,
                        options(nostack)
                    ))
                })
            }
        }
    };
}

multiply!(32, 64:
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
    24 25 26 27 28 29 30 31
);
multiply!(64, 128:
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
    24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47
    48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
);
multiply!(128, 256:
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
    24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47
    48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71
    72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95
    96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119
    120 121 122 123 124 125 126 127
);

/// Groups the products started since the last commit, for [`Accumulator::wait`].
///
/// # Safety
/// The whole warpgroup makes this call together.
#[inline(always)]
pub unsafe fn commit() {
    // SAFETY: the caller promises convergence.
    needs!("sm_90a", unsafe {
        converged_asm!("wgmma.commit_group.sync.aligned;", options(nostack))
    })
}

/// A barrier for the 128 threads of warpgroup number `group`, below 8.
///
/// # Safety
/// The whole warpgroup makes this call together, with its own number.
#[inline(always)]
pub unsafe fn sync_group(group: u32) {
    // SAFETY: the caller promises convergence. Barrier 0 is the block's.
    needs!("sm_90a", unsafe {
        converged_asm!("bar.sync {}, 128;", in(reg32) group + 1, options(nostack))
    })
}

/// Lowers each thread's registers to `COUNT`, a multiple of 8 from 24, to free them for
/// [`raise_registers`]. The kernel needs `min_blocks`.
///
/// # Safety
/// The whole warpgroup makes this call together, and has at least `COUNT` registers.
#[inline(always)]
pub unsafe fn lower_registers<const COUNT: u32>() {
    // SAFETY: the caller promises convergence and the count.
    needs!("sm_90a", unsafe {
        converged_asm!("setmaxnreg.dec.sync.aligned.u32 {};", const COUNT, options(nostack))
    })
}

/// Waits until each thread can have `COUNT` registers, a multiple of 8 up to 256.
///
/// # Safety
/// The whole warpgroup makes this call together, and has at most `COUNT` registers.
#[inline(always)]
pub unsafe fn raise_registers<const COUNT: u32>() {
    // SAFETY: the caller promises convergence and the count.
    needs!("sm_90a", unsafe {
        converged_asm!("setmaxnreg.inc.sync.aligned.u32 {};", const COUNT, options(nostack))
    })
}
