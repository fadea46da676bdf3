//! Features of particular GPUs, for kernels that are tuned by hand.
//!
//! An item that needs more than `sm_75` says so, and a kernel that uses it names that architecture,
//! as in `#[kernel(arch = "sm_90a")]`.
// On the host, the bodies that need a GPU are left out.
#![cfg_attr(not(target_arch = "nvptx64"), allow(unused))]

#[macro_use]
mod instruction;

mod barrier;
mod cluster;
mod copy;
mod float16;
mod loads;
pub mod mma;
mod pointer;
pub mod tma;
mod unroll;
pub mod wgmma;

pub use barrier::Mbarrier;
pub use cluster::Cluster;
pub use copy::{commit_copies, copy_async, wait_for_copies};
pub use float16::{Bf16, F16, Float16};
pub use loads::{load_read_only, load_streaming, prefetch};
pub use pointer::SharedPtr;
#[doc(hidden)]
pub use unroll::unrolled;
