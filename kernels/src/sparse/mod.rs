//! Sparse matrices, preconditioners, and iterative solvers whose stopping tests run on the device.
//!
//! 1. Build a [`CsrMatrix`] on the host, and [`upload`](CsrMatrix::upload) it to get a
//!    [`DeviceMatrix`]. If the entries are computed on the device, use an [`Assembly`]. If there is
//!    no matrix, implement [`LinearOperator`].
//! 2. Choose a [`Method`] and the tolerances, in [`Settings`].
//! 3. Choose a [`Preconditioner`], or keep the default, which is [`Jacobi`].
//! 4. Make a [`Solver`] once, and [`solve`](Solver::solve) with it for each right-hand side.
//!
//! # Examples
//! ```
//! use warplend::prelude::*;
//! use warplend_kernels::Vector;
//! use warplend_kernels::sparse::{CsrMatrix, Method, Multigrid, Settings, Solver, Stencil};
//!
//! let stream = Device::auto()?.stream()?;
//! let a = CsrMatrix::<f64>::laplacian_2d([16, 16], Stencil::Star)?.upload(&stream)?;
//! let mut multigrid = Multigrid::new(&stream, &a)?;
//! let settings = Settings::new(Method::Cg);
//! let mut solver = Solver::preconditioned(&stream, &a, &mut multigrid, settings)?;
//!
//! let b = Vector::from_slice(&stream, &[1.0; 256])?;
//! let mut x = Vector::zeros(&stream, 256)?;
//! let report = solver.solve(&stream, &b, &mut x)?.wait()?;
//! assert!(report.reason.is_converged());
//! # Ok::<(), warplend::Error>(())
//! ```

mod compressed;
mod csr;
mod krylov;
mod laplacian;
mod market;
mod matrix;
mod operator;
mod preconditioners;
mod sweep;

use crate::invalid;

pub use compressed::Pattern;
pub use csr::CsrMatrix;
pub use krylov::{DeviceReport, Method, Reason, Report, Settings, Solver};
#[doc(hidden)]
pub use krylov::{Placement, team};
pub use laplacian::Stencil;
pub use matrix::{Assembly, DeviceMatrix};
pub use operator::{LinearOperator, Operator, Preconditioner};
pub use preconditioners::{Chebyshev, Identity, Ilu, Jacobi, Multigrid, MultigridSettings};

fn check_length(name: &str, len: usize, expected: usize, of: &str) -> warplend::Result<()> {
    if len == expected {
        return Ok(());
    }
    Err(invalid(format!("{name} has {len} elements, but the matrix has {expected} {of}")))
}
