//! What an all-reduce can combine, and how.

use std::cmp::{max_by, min_by};

use bytemuck::Pod;
use mpi::ffi;

use crate::wire::{Arithmetic, Handle};

/// How an all-reduce combines the ranks' elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum. That of integers wraps.
    Sum,
    /// The least. A NaN gives an unspecified result.
    Min,
    /// The greatest. A NaN gives an unspecified result.
    Max,
}

const REDUCTIONS: [Reduction; 3] = [Reduction::Sum, Reduction::Min, Reduction::Max];

/// `f32`, `f64`, `i32`, `u32`, `i64` or `u64`. The trait is sealed.
#[expect(private_bounds, reason = "it is sealed")]
pub trait Reducible: Pod + Send + Sync + Sealed {}

trait Sealed {
    const CODE: u64;
}

/// A reduction and its element type, as a number that the ranks can compare.
#[derive(Clone, Copy)]
pub struct ReductionCode(pub u64);

impl ReductionCode {
    pub fn new<T: Reducible>(reduction: Reduction) -> Self {
        Self(T::CODE << 8 | reduction as u64)
    }

    pub fn reduction(self) -> Reduction {
        REDUCTIONS[self.0 as u8 as usize]
    }
}

macro_rules! elements {
    ($($code:literal $type:ident $datatype:ident $add:expr, $order:ident;)*) => {
        $(
            impl Reducible for $type {}

            impl Sealed for $type {
                const CODE: u64 = $code;
            }
        )*

        impl ReductionCode {
            pub fn element_name(self) -> &'static str {
                [$(stringify!($type)),*][(self.0 >> 8) as usize]
            }

            /// As MPI's own operation.
            pub fn arithmetic(self) -> Arithmetic {
                // SAFETY: these are constants.
                let types = unsafe { [$((ffi::$datatype, size_of::<$type>())),*] };
                // SAFETY: so are these.
                let operations = unsafe { [ffi::RSMPI_SUM, ffi::RSMPI_MIN, ffi::RSMPI_MAX] };
                let (datatype, element_bytes) = types[(self.0 >> 8) as usize];
                let operation = Handle(operations[self.reduction() as usize]);
                Arithmetic { datatype: Handle(datatype), element_bytes, operation }
            }

            /// It commutes to the bit, so that every rank can get the same result.
            pub fn combine(self, from: &[u64], into: &mut [u64]) {
                $(if self.0 >> 8 == $code {
                    let into = bytemuck::cast_slice_mut::<_, $type>(into);
                    let from = bytemuck::cast_slice::<_, $type>(from);
                    for (into, &from) in into.iter_mut().zip(from) {
                        *into = match self.reduction() {
                            Reduction::Sum => $add(*into, from),
                            Reduction::Min => min_by(*into, from, $type::$order),
                            Reduction::Max => max_by(*into, from, $type::$order),
                        };
                    }
                })*
            }
        }
    };
}

elements! {
    0 f32 RSMPI_FLOAT std::ops::Add::add, total_cmp;
    1 f64 RSMPI_DOUBLE std::ops::Add::add, total_cmp;
    2 i32 RSMPI_INT32_T i32::wrapping_add, cmp;
    3 u32 RSMPI_UINT32_T u32::wrapping_add, cmp;
    4 i64 RSMPI_INT64_T i64::wrapping_add, cmp;
    5 u64 RSMPI_UINT64_T u64::wrapping_add, cmp;
}
