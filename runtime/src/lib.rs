//! GPU kernels as ordinary Rust functions, with borrow-checked asynchronous transfers.
//!
//! A *kernel* is a function that a GPU runs on very many threads at once. [`#[kernel]`](kernel)
//! compiles one during plain `cargo build`, and replaces it with a function that launches it.
//! Without a GPU, the same kernel runs on the CPU.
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
//! let done = saxpy(&stream, y.len(), 3.0, &x, &mut y)?; // borrows `x` and `y`
//! done.wait()?;
//! assert_eq!(y[0], 5.0);
//! # Ok::<(), warplend::Error>(())
//! ```
//!
//! Building needs `rustup component add rust-src`, and no CUDA toolkit. The manual, in the
//! repository's `docs` folder, starts with a tutorial.
//!
//! The names below are sorted by where they are used: [on the host](#on-the-host),
//! [in a kernel](#in-a-kernel), or only in signatures, as [plumbing](#plumbing). The bold ones are
//! enough for most programs, and the [`prelude`] has those.
//!
//! # On the host
//!
//! | To | Use |
//! |---|---|
//! | choose a GPU or the CPU | **[`Device`]**, [`DeviceInfo`], [`Stats`] |
//! | queue work | **[`Stream`]**, **[`Queue`]**, [`Priority`], [`Scope`] |
//! | launch a kernel | **[`Launch`]**, [`write_only`], [`closure!`] |
//! | wait for work | **[`Completion`]**, [`wait_all`], [`Event`] |
//! | keep data on the device | **[`DeviceBuffer`]**, **[`DeviceScalar`]** |
//! | use a part of a buffer | [`DeviceSlice`], [`DeviceSliceMut`], [`View`], [`ViewMut`] |
//! | copy at the speed of the bus | [`Pinned`], [`PinnedView`], [`PinnedViewMut`], [`Rectangle`], [`Pipeline`] |
//! | compute with scalars on the device | [`Expr`], [`Condition`], [`eval_together`], [`Assignments`] |
//! | record work once, and replay it | [`Graph`], [`Recorder`] |
//! | cancel work | [`CancelToken`], [`Cancellable`] |
//! | handle a failure | [`Error`], [`ErrorKind`], [`Result`] |
//! | see what a launch would run | [`Inspector`], [`KernelInfo`] |
//! | share tasks between GPUs and the CPU | [`runner`] |
//! | work with other CUDA code | [`raw`], [`foreign`] |
//!
//! # In a kernel
//!
//! | To | Use |
//! |---|---|
//! | define one | **[`kernel`]**, [`instances!`] |
//! | know which thread this is, and meet the others | **[`Thread`]**, [`Dim3`] |
//! | write elements that are this thread's alone | **[`Disjoint`]** |
//! | choose how those are divided | [`Each`], [`Wide`], [`Grid`], [`Tiles`], [`Rows`], [`WarpRows`], [`Volume`], [`Planes`] |
//! | write elements that any thread may write | **[`Cells`]**, [`Atomic`], [`MemoryScope`] |
//! | share memory within a block | **[`Shared`]**, [`Shared2d`], [`Arena`] |
//! | combine a value from every thread | [`GridReduction`] |
//! | pass your own types | [`Pod`](derive@Pod), [`Zeroable`](derive@Zeroable), [`Value`], [`Arguments`] |
//! | use more of mathematics | [`FloatExt`], [`HalfBits`], [`special`] |
//! | tune by hand | [`SliceExt`], [`unroll!`], [`hardware`] |
//!
//! # Plumbing
//!
//! These appear in signatures and in the compiler's messages. You need to name them only in generic
//! code.
//!
//! | They describe | Names |
//! |---|---|
//! | what the host can pass to a kernel | [`In`], [`Out`], [`CellsOut`], [`ScalarIn`], [`WriteOnly`] |
//! | the extents of a launch or an output | [`Extents`], [`Sides`] |
//! | the host's side of a copy | [`HostSource`], [`HostTarget`] |
//! | the types of elements | [`Pod`](trait@Pod), [`Zeroable`](trait@Zeroable), [`Number`], [`Float`], [`AtomicNumber`], [`AtomicInteger`] |
//! | what a thread gets from a `Disjoint` | [`disjoint`] |
//!
//! Items that this documentation hides serve warplend's own crates, and any release may change them.
//!
//! # Features
//!
//! | Feature | Effect |
//! |---|---|
//! | `ndarray` | Contiguous arrays of the crate `ndarray` are host memory. |
//! | `rust-cuda` | [`foreign`] can launch the kernels of the Rust-CUDA project. |
//!
//! # Libraries
//!
//! `warplend-algorithms` has map, reduce, scan, filter and sort; `warplend-kernels` has vectors,
//! sparse solvers and dense routines; `warplend-random` has random numbers; and `warplend-mpi` joins
//! several machines.

#![warn(clippy::missing_errors_doc)]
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
mod switches;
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

/// The only way to export bytemuck's two traits without its derives of the same names: an import by
/// name would clash with our derives, where a glob yields to them. So add nothing to this module.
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
    #[doc(hidden)]
    pub use warplend_device::hardware::unrolled;
    pub use warplend_device::hardware::{
        Bf16, Cluster, F16, Float16, Mbarrier, SharedPtr, commit_copies, copy_async,
        load_read_only, load_streaming, mma, prefetch, tma, wait_for_copies, wgmma,
    };
}

/// What most programs need.
pub mod prelude {
    // For the host.
    pub use crate::{
        Completion, Device, DeviceBuffer, DeviceScalar, DeviceSlice, DeviceSliceMut, Launch,
        Pinned, Queue, Stream, write_only,
    };
    // For kernels. Their build for the GPU finds the same in the device crate's `prelude`.
    pub use crate::{
        Arena, Cells, Disjoint, Each, FloatExt, Grid, HalfBits, MemoryScope, Rows, Shared,
        Shared2d, SliceExt, Thread, Tiles, WarpRows, Wide, unroll,
    };
    // The macros, and the traits that share their names.
    pub use crate::{Arguments, Pod, Value, Zeroable, closure, kernel};
}

/// What the macros' output names.
#[doc(hidden)]
pub mod __private {
    pub use crate::backend::{Kernel, Spec};
    pub use crate::launch::Call;
    pub use crate::launch::open::{
        CompiledInstance, MayBeOpenValue, OpenKernel, open_cpu_entry, open_kernel,
        require_open_value,
    };
    pub use crate::launch::requirements::{
        FewParameters, SameAlignment, SameDefinition, SameNumber, SameSize, require_few_parameters,
        require_same_alignment, require_same_definition, require_same_number, require_same_size,
    };
    pub use crate::launch::support::{
        Bundle, CellsOutTarget, MayBeValue, OutTarget, PointerIn, PointerOut, Value,
        require_device_copy, require_possible_value, require_value, same_type, unlisted_instance,
    };
    pub use bytemuck;
    pub use warplend_device::__private::{capture, is_same_text};
    pub use warplend_device::abi;
}
