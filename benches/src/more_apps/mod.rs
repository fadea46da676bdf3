//! Plain kernels of other kinds than `apps`, to show whether the compiler's gains are general.

// Index loops are part of what is measured.
#![allow(clippy::needless_range_loop)]

mod binary_search;
mod cells;
mod cholesky;
mod csr;
mod curve;
mod filter;
mod kmeans;
mod polynomial;

crate::twins::group! {
    "more_apps",
    "binary_search" => binary_search::measure,
    "kmeans" => kmeans::measure,
    "cholesky" => cholesky::measure,
    "csr" => csr::measure,
    "cells" => cells::measure,
    "filter" => filter::measure,
    "polynomial" => polynomial::measure,
    "curve" => curve::measure,
}
