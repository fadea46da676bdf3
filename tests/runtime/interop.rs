//! Foreign PTX and ndarray.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, gpu, stream};

use crate::kernels::mix;

#[derive(Clone, Copy, cust_core::DeviceCopy)]
#[repr(C)]
struct Step {
    _tag: u8,
    size: u32,
}

/// # Safety
/// `y` is at least as long as `x`, and as the block.
#[warplend::foreign(rust_cuda, ptx = include_str!("shift.ptx"), entry = "shift")]
unsafe fn shift_by(step: Step, x: &[u32], y: &mut [u32]);

fn shifted(stream: &Stream) -> Result<[u32; 3]> {
    let mut y = [0; 3];
    // SAFETY: `y` has three elements.
    unsafe { shift_by(stream, Launch::new(1, 3), Step { _tag: 0, size: 10 }, &[1, 2], &mut y) }?
        .wait()?;
    Ok(y)
}

#[test]
#[ignore = "needs a GPU"]
fn rust_cudas_values_and_slices_arrive() -> Result<()> {
    assert_eq!(shifted(&gpu())?, [11, 12, 0]);
    Ok(())
}

#[test]
fn foreign_ptx_on_the_cpu_is_an_error() -> Result<()> {
    expect_error(
        shifted(&Device::cpu().stream()?),
        ErrorKind::Unsupported,
        &["`shift` is foreign", "CPU"],
    );
    Ok(())
}

#[test]
fn contiguous_arrays_are_host_memory() -> Result<()> {
    let stream = stream();
    let x = ndarray::arr2(&[[1, 2], [3, 4]]);
    let mut y = ndarray::Array2::ones((2, 2));
    mix(&stream, 4, 10, &x, &mut y)?.wait()?;
    assert_eq!(y, &x + 10);
    expect_error(
        mix(&stream, 4, 10, &x.t(), &mut y),
        ErrorKind::InvalidInput,
        &["as_standard_layout"],
    );
    Ok(())
}
