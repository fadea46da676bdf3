//! GPU kernels as ordinary Rust functions, with borrow-checked asynchronous transfers.
//!
//! ```
//! use warplend::prelude::*;
//!
//! #[kernel]
//! fn saxpy(t: Thread, a: f32, x: &[f32], y: Disjoint<f32>) {
//!     for (i, y) in y.each(t) {
//!         *y += a * x[i];
//!     }
//! }
//!
//! let stream = Device::auto()?.stream()?;
//! let x = vec![1.0; 1 << 10];
//! let mut y = vec![2.0; 1 << 10];
//! saxpy(&stream, y.len(), 3.0, &x, &mut y)?.wait()?;
//! assert_eq!(y[0], 5.0);
//! # Ok::<(), warplend::Error>(())
//! ```
//!
//! Start at [`kernel`] and [`Thread`] for what runs on the device, and at [`Device`], [`Stream`]
//! and [`Completion`] for what runs on the host.

// A generic bound reaches the methods of a public supertrait, even of one that cannot be named. So
// traits are sealed by private supertraits, and this lint finds what would leak all the same.
#![warn(unnameable_types)]
#![allow(private_bounds, reason = "private supertraits seal the public ones")]

#[cfg(not(target_pointer_width = "64"))]
compile_error!(
    "warplend needs a 64-bit target, so that `usize` is the same on the host and the GPU"
);

#[allow(missing_docs, reason = "`Kernel` and `Spec` are hidden")]
mod backend;
mod device;
mod dispatch;
mod error;
mod expr;
mod helpers;
#[allow(missing_docs, reason = "`Call` is hidden")]
mod launch;
#[cfg(test)]
mod layers;
mod memory;
#[cfg(test)]
mod model;
mod order;
mod patience;
mod pool;
#[allow(missing_docs, reason = "it is hidden")]
mod ptx;
mod queue;
pub mod raw;
pub mod runner;
mod sync;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod trace;
mod transfer;
mod unwind;

pub use backend::{DeviceInfo, Priority};
pub use device::{Device, Stats};
pub use error::{Error, ErrorKind, Result};
pub use expr::{Assignments, Condition, Expr, Float, Number, eval_together};
pub use launch::{CellsOut, Extents, In, Launch, Out, ScalarIn, Sides, WriteOnly, write_only};
pub use memory::{
    DeviceBuffer, DeviceScalar, DeviceSlice, DeviceSliceMut, Pinned, PinnedView, PinnedViewMut,
    View, ViewMut,
};
pub use queue::{
    CancelToken, Cancellable, Event, Graph, Inspector, KernelInfo, Pipeline, Queue, Recorder,
    Scope, Stream,
};
pub use transfer::{Completion, HostSource, HostTarget, Rectangle, wait_all};
pub use warplend_device::{
    Arena, Atomic, AtomicInteger, AtomicNumber, Cells, Dim3, Disjoint, Each, FloatExt, Grid,
    GridReduction, HalfBits, MemoryScope, Planes, Rows, Shared, Shared2d, SliceExt, Thread, Tiles,
    Volume, WarpRows, Wide, disjoint, special, unroll,
};
pub use warplend_macros::{Arguments, Pod, Value, Zeroable, closure, foreign, instances, kernel};

/// An import by name would bring bytemuck's derives along with its traits. A glob yields to ours.
mod marker_traits {
    #[allow(unused_imports, reason = "the derives among these are hidden")]
    pub use bytemuck::{Pod, Zeroable};
}
pub use marker_traits::*;

/// Features of particular GPUs, for kernels that are tuned by hand.
///
/// An item that needs more than `sm_75` says so, and a kernel that uses it names that architecture,
/// as in `#[kernel(arch = "sm_90a")]`.
pub mod hardware {
    pub use crate::backend::{Swizzle, Tiling};
    pub use crate::launch::{Tiled, TiledMut};
    pub use warplend_device::hardware::*;
}

/// What most programs need.
pub mod prelude {
    pub use crate::{Arguments, Pod, Value, Zeroable, closure, kernel};
    pub use crate::{
        Completion, Device, DeviceBuffer, DeviceScalar, Launch, Pinned, Queue, Stream, write_only,
    };
    pub use crate::{DeviceSlice, DeviceSliceMut};
    pub use warplend_device::prelude::*;
}

/// What the macros' output names.
#[doc(hidden)]
pub mod __private {
    pub use crate::backend::{Kernel, Spec};
    pub use crate::launch::Call;
    pub use crate::launch::open::*;
    pub use crate::launch::requirements::*;
    pub use crate::launch::support::*;
    pub use bytemuck;
    pub use warplend_device::__private::{capture, is_same_text};
    pub use warplend_device::abi;
}
