//! Solves a sparse system A x = b by conjugate gradients, where b is all ones.
//!
//! It shows how to write a method of your own from vectors and device scalars. A dot product stays
//! on the device, so the host queues all iterations without waiting for any. For the solvers that
//! come ready-made, see `solve`.
//!
//! Run it with `cargo run --release --bin cg`.

use warplend::prelude::*;
use warplend_kernels::sparse::{CsrMatrix, Stencil};
use warplend_kernels::{Vector, fuse};

/// The unknowns along each side of a square grid.
const SIDE: usize = 32;
/// The number is fixed, because a test for convergence on the host would make it wait.
const ITERATIONS: usize = 60;

fn main() -> warplend::Result<()> {
    let stream = &Device::auto()?.stream()?;
    let n = SIDE * SIDE;
    let a = CsrMatrix::<f64>::laplacian_2d([SIDE, SIDE], Stencil::Star)?.upload(stream)?;
    let b = vec![1.0; n];

    // Since x starts at zero, the first residual b - A x is b.
    let mut x = Vector::zeros(stream, n)?;
    let mut residual = Vector::from_slice(stream, &b)?;
    let mut direction = Vector::from_slice(stream, &b)?;
    let mut product = Vector::zeros(stream, n)?;
    let mut norm_squared = residual.dot(stream, &residual)?;

    for _ in 0..ITERATIONS {
        a.multiply(stream, &direction, &mut product)?;
        // Memory limits the speed of these operations, so `fuse` lets them share passes over it.
        norm_squared = fuse(stream, |fused| {
            let step = &norm_squared / direction.dot(fused, &product)?;
            // x += step * direction
            x.axpy(fused, &step, &direction)?;
            // residual -= step * product
            residual.axpy(fused, -step, &product)?;
            let next_norm_squared = residual.dot(fused, &residual)?;
            // direction = next_norm_squared / norm_squared * direction + residual
            direction.aypx(fused, &next_norm_squared / &norm_squared, &residual)?;
            Ok(next_norm_squared)
        })?;
    }

    // `eval` queues the square root, and `get` waits for it and for all that it depends on.
    let norm = norm_squared.sqrt().eval(stream)?.get()?;
    assert!(norm < 1e-5);
    println!("after {ITERATIONS} iterations the residual is {norm:.1e}");
    Ok(())
}
