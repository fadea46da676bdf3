//! The product of 16-bit float matrices, accumulated in `f32`.

use half::{bf16, f16};
use warplend::Result;
use warplend::hardware::{Bf16, F16, Float16};
use warplend::prelude::*;

use super::{Dimensions, gemm, hopper_gemm};

/// `half::f16` or `half::bf16`. The trait is sealed.
pub trait Half: Sealed {}

pub trait Sealed: Pod {
    type Format: Float16;
}

impl Half for f16 {}
impl Half for bf16 {}

impl Sealed for f16 {
    type Format = F16;
}

impl Sealed for bf16 {
    type Format = Bf16;
}

#[kernel(instances(F = [F16, Bf16]))]
fn widen_all<F: Float16>(t: Thread, x: &[u16], y: Disjoint<f32>) {
    y.each(t).for_each(|(i, y)| *y = F::widen(x[i]));
}

#[kernel(instances(F = [F16, Bf16]))]
fn narrow_all<F: Float16>(t: Thread, x: &[f32], y: Disjoint<u16>) {
    y.each(t).for_each(|(i, y)| *y = F::narrow(x[i]));
}

/// Sets `c` to the product of `a` and `b`, accumulated in `f32` and rounded once.
///
/// It uses the tensor cores of an `sm_90` GPU if `n` and `k` are multiples of 8 and the matrices
/// are aligned to 16 bytes. Otherwise it widens them for [`gemm`].
///
/// # Errors
/// `InvalidInput` unless `a` has `m * k` elements, `b` has `k * n` and `c` has `m * n`.
/// `OutOfMemory` if the widened matrices do not fit. See also [the common errors](crate#errors).
pub fn half_gemm<'h, T: Half>(
    queue: &impl Queue<'h>,
    size: Dimensions,
    a: &impl DeviceSlice<Element = T>,
    b: &impl DeviceSlice<Element = T>,
    c: &mut impl DeviceSliceMut<Element = T>,
) -> Result<()> {
    let (a, b, mut c) = (a.as_view().cast()?, b.as_view().cast()?, c.as_view_mut().cast()?);
    size.check(a.len(), b.len(), c.len())?;
    if hopper_gemm::fits(queue.device(), size, [a, b, c.as_view()]) {
        return hopper_gemm::launch::<T::Format>(queue, size, a, b, c);
    }
    let (mut wide_a, mut wide_b, mut wide_c) =
        (queue.scratch(a.len())?, queue.scratch(b.len())?, queue.scratch(c.len())?);
    widen_all::<T::Format>(queue, a.len(), a, write_only(&mut wide_a))?;
    widen_all::<T::Format>(queue, b.len(), b, write_only(&mut wide_b))?;
    gemm(queue, size, &wide_a, &wide_b, &mut wide_c)?;
    narrow_all::<T::Format>(queue, wide_c.len(), &wide_c, write_only(&mut c)).map(drop)
}
