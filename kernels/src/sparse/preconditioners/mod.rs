//! The preconditioners.

mod chebyshev;
mod diagonal;
mod ilu;
mod multigrid;
mod relaxation;
mod spectrum;

pub use chebyshev::Chebyshev;
pub use diagonal::{Identity, Jacobi};
pub use ilu::Ilu;
pub use multigrid::{Multigrid, MultigridSettings};

use crate::{Real, Vector, invalid};

fn check_vectors<T: Real>(rows: usize, x: &Vector<T>, y: &Vector<T>) -> warplend::Result<()> {
    if x.len() == rows && y.len() == rows {
        return Ok(());
    }
    Err(invalid(format!(
        "the preconditioner is for {rows} rows, but its vectors have {} and {} elements: \
         make it of a matrix that is as large as the operator",
        x.len(),
        y.len()
    )))
}
