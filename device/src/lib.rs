//! The API seen inside warplend kernels. Use it through the `warplend` crate.
//!
//! In a kernel's build for the GPU this crate stands in for `warplend`, so it has the same paths.
#![cfg_attr(target_arch = "nvptx64", no_std)]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        asm_experimental_arch,
        core_float_math,
        core_intrinsics,
        freeze,
        link_llvm_intrinsics,
        repr_simd,
        rustc_attrs
    )
)]
#![cfg_attr(warplend_unadjusted_abi, feature(abi_unadjusted))]

#[doc(hidden)]
pub mod abi;
mod atomic;
mod block;
mod cells;
mod chunk;
pub mod disjoint;
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "it is reached only through the hidden `abi`")]
mod executor;
#[allow(missing_docs, reason = "it is reached only through the hidden `abi`")]
mod fingerprint;
mod grid;
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "it is reached only through the hidden `abi`")]
mod guards;
pub mod hardware;
mod math;
#[allow(missing_docs, reason = "it is reached only through the hidden `abi`")]
mod open;
#[cfg(target_arch = "nvptx64")]
pub mod print;
mod reduction;
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "it is reached only through the hidden `abi`")]
mod report;
mod shared;
mod span;
pub mod special;
#[cfg_attr(target_arch = "nvptx64", path = "sys/gpu/mod.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "sys/cpu.rs")]
mod sys;
mod thread;
mod unindexed;
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "it is reached only through the hidden `abi`")]
mod variants;
mod warp;

pub use atomic::{Atomic, AtomicInteger, AtomicNumber, MemoryScope};
pub use bytemuck::{Pod, Zeroable};
pub use cells::Cells;
pub use chunk::SliceExt;
pub use disjoint::{Disjoint, Each, Grid, Planes, Rows, Tiles, Volume, WarpRows, Wide};
pub use math::{FloatExt, HalfBits};
pub use reduction::GridReduction;
pub use shared::{Arena, Shared, Shared2d};
pub use thread::{Dim3, Thread};

/// Lets a kernel's own trait have the host's `Float` as a supertrait.
#[cfg(target_arch = "nvptx64")]
pub trait Float: Pod {}
#[cfg(target_arch = "nvptx64")]
impl Float for f32 {}
#[cfg(target_arch = "nvptx64")]
impl Float for f64 {}

/// What most kernels need.
#[doc(hidden)]
pub mod prelude {
    pub use crate::{Arena, Cells, Disjoint, Shared, Shared2d, Thread};
    pub use crate::{Each, Grid, Rows, Tiles, WarpRows, Wide};
    pub use crate::{FloatExt, HalfBits, MemoryScope, Pod, SliceExt, Zeroable, unroll};
}

#[doc(hidden)]
pub mod __private {
    pub use crate::abi;
    pub use crate::open::capture;
    #[cfg(target_arch = "nvptx64")]
    pub use crate::sys::support;
    pub use bytemuck;

    /// `==` for constants.
    pub const fn is_same_text(first: &str, second: &str) -> bool {
        let (mut first, mut second) = (first.as_bytes(), second.as_bytes());
        while let ([a, first_rest @ ..], [b, second_rest @ ..]) = (first, second)
            && *a == *b
        {
            (first, second) = (first_rest, second_rest);
        }
        first.is_empty() && second.is_empty()
    }

    /// Where the compiler finds this crate's source.
    #[cfg(not(target_arch = "nvptx64"))]
    pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
}
