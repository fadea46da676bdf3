//! Sparse matrices, and iterative solvers whose stopping tests run on the device.
//!
//! ```
//! use warplend::prelude::*;
//! use warplend_kernels::Vector;
//! use warplend_kernels::sparse::{CsrMatrix, Method, Settings, Solver, Stencil};
//!
//! let stream = Device::auto()?.stream()?;
//! let a = CsrMatrix::<f64>::laplacian_2d([16, 16], Stencil::Star)?.upload(&stream)?;
//! let (b, mut x) = (Vector::from_slice(&stream, &[1.0; 256])?, Vector::zeros(&stream, 256)?);
//! let mut solver = Solver::new(&stream, &a, Settings::new(Method::Cg))?;
//! let report = solver.solve(&stream, &b, &mut x)?.wait()?;
//! assert!(report.reason.is_converged());
//! # Ok::<(), warplend::Error>(())
//! ```

mod cg;
mod control;
mod csr;
mod diagonals;
mod gmres;
mod laplacian;
mod market;
mod matrix;
mod resident_cg;
mod settings;
mod sliced;
mod solver;
mod sweep;
mod tiled;

use crate::invalid;

pub use csr::CsrMatrix;
pub use laplacian::Stencil;
pub use matrix::DeviceMatrix;
pub use settings::{Method, Reason, Report, Settings};
pub use solver::{Operator, Solver};

fn check_length(name: &str, len: usize, expected: usize, of: &str) -> warplend::Result<()> {
    if len == expected {
        return Ok(());
    }
    Err(invalid(format!("{name} has {len} elements, but the matrix has {expected} {of}")))
}
