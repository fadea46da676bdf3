//! Reductions, scans, histograms and matrix routines, for any size and on any device.
//!
//! Matrices are row-major. Each routine queues its work and returns at once.
//!
//! ```
//! use warplend::prelude::*;
//! use warplend_kernels::dense;
//!
//! let stream = Device::auto()?.stream()?;
//! let x = stream.buffer_from(&[1u32, 2, 3])?;
//! let mut sums = stream.zeros(3)?;
//! dense::inclusive_scan(&stream, &x, &mut sums)?;
//! assert_eq!((sums.to_vec()?, dense::sum(&stream, &x)?.get()?), (vec![1, 3, 6], 6));
//! # Ok::<(), warplend::Error>(())
//! ```

mod element;
mod gemm;
mod gemm_f64;
mod half_gemm;
mod histogram;
mod hopper_gemm;
mod reduce;
mod scan;
mod softmax;
mod softmax_f64;
mod transpose;

use warplend::Result;

use crate::invalid;

pub use element::{Element, Word};
pub use gemm::{Dimensions, gemm};
pub use half_gemm::{Half, half_gemm};
pub use histogram::{Bin, histogram};
pub use reduce::{max, min, sum};
pub use scan::{compact, exclusive_scan, inclusive_scan};
pub use softmax::softmax_rows;
pub use transpose::transpose;

fn check_shape(name: &str, len: usize, [rows, columns]: [usize; 2]) -> Result<()> {
    if rows.checked_mul(columns) == Some(len) {
        return Ok(());
    }
    Err(invalid(format!("{name} has {len} elements, which is not {rows} x {columns}")))
}

fn check_lengths(input: usize, output: usize) -> Result<()> {
    if input == output {
        return Ok(());
    }
    Err(invalid(format!(
        "the input has {input} elements, but the output has {output}; they must be equal"
    )))
}
