//! Reductions, scans, histograms and matrix routines, for any size and on any device.
//!
//! They take buffers and views of plain numbers, and are compiled with this crate. For other
//! element types or operators, use `warplend-algorithms`. Matrices are row-major, with no gaps
//! between their rows.
//!
//! # Examples
//! ```
//! use warplend::prelude::*;
//! use warplend_kernels::dense::{self, Dimensions};
//!
//! let stream = Device::auto()?.stream()?;
//! let x = stream.buffer_from(&[1u32, 2, 3])?;
//! let mut sums = stream.zeros(3)?;
//! dense::inclusive_scan(&stream, &x, &mut sums)?;
//! assert_eq!(sums.to_vec()?, [1, 3, 6]);
//! assert_eq!(dense::sum(&stream, &x)?.get()?, 6);
//!
//! let matrix = stream.buffer_from(&[1.0f32, 2.0, 3.0, 4.0])?;
//! let column = stream.buffer_from(&[10.0f32, 1.0])?;
//! let mut product = stream.zeros(2)?;
//! dense::gemm(&stream, Dimensions { m: 2, n: 1, k: 2 }, &matrix, &column, &mut product)?;
//! assert_eq!(product.to_vec()?, [12.0, 34.0]);
//! # Ok::<(), warplend::Error>(())
//! ```
//!
//! # Cost
//! Each routine queues its work and returns at once.
//!
//! | Routine | Launches | Workspace |
//! |---|---|---|
//! | [`sum`], [`min`], [`max`] | one | an element for each block |
//! | [`inclusive_scan`], [`exclusive_scan`], [`compact`] | one, after clearing the workspace | a word for each 8,192 elements |
//! | [`histogram`] | one, or up to three for bytes, after clearing the counts | none |
//! | [`transpose`], [`softmax_rows`], [`gemm`] | one | none |
//! | [`half_gemm`] on tensor cores | one | no copy of a matrix |
//! | [`half_gemm`] otherwise | four | all three matrices in `f32` |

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
