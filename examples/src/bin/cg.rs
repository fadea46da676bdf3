//! Conjugate gradients from vectors and device scalars. The host waits only for the last line.

use warplend::prelude::*;
use warplend_kernels::sparse::{CsrMatrix, Stencil};
use warplend_kernels::{Vector, fuse};

fn main() -> warplend::Result<()> {
    let (stream, n) = (&Device::auto()?.stream()?, 32 * 32);
    let a = CsrMatrix::<f64>::laplacian_2d([32, 32], Stencil::Star)?.upload(stream)?;
    let (mut x, mut w) = (Vector::zeros(stream, n)?, Vector::zeros(stream, n)?);
    let (mut r, mut p) =
        (Vector::from_slice(stream, &vec![1.0; n])?, Vector::from_slice(stream, &vec![1.0; n])?);
    let mut square = r.dot(stream, &r)?;
    for _ in 0..60 {
        a.multiply(stream, &p, &mut w)?;
        square = fuse(stream, |f| {
            let step = &square / p.dot(f, &w)?;
            x.axpy(f, &step, &p)?;
            r.axpy(f, -step, &w)?;
            let next = r.dot(f, &r)?;
            p.aypx(f, &next / &square, &r)?;
            Ok(next)
        })?;
    }
    let residual = square.sqrt().eval(stream)?.get()?;
    assert!(residual < 1e-5);
    println!("after 60 iterations the residual is {residual:.1e}");
    Ok(())
}
