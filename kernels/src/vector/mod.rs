//! Dense vectors on the device.
//!
//! Each operation is a step of a pass over memory. On its own it is a pass of one step; in a
//! fusing region it joins the steps before it. A pass runs as PTX that is written once for each
//! sequence of steps, or on the CPU a tile at a time. Both round, and add up, in the same order.

mod cpu;
mod fusion;
pub(crate) mod norm;
mod operand;
mod pass;
mod plan;
mod ptx;
mod real;
mod reductions;
mod updates;

use std::fmt;
use std::ops::{Deref, DerefMut};

pub use fusion::{Fusion, VectorQueue, fuse};
pub use operand::VectorOperand;
pub use real::Real;
pub use reductions::VectorReductions;
pub use updates::VectorUpdates;
use warplend::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Queue, Result, Stream, View, ViewMut};

/// A vector of `f32` or `f64` on the device, with the operations of level 1 BLAS.
///
/// Choose it over a plain [`DeviceBuffer`] for arithmetic on whole vectors, and for the `b` and `x`
/// of a [`Solver`](crate::sparse::Solver). It dereferences to its buffer, and can be passed to a
/// kernel in that buffer's place. An operand can also be a buffer or a view, and [`VectorUpdates`]
/// and [`VectorReductions`] give those the same operations.
///
/// A coefficient is a host number, a [`DeviceScalar`](warplend::DeviceScalar), or an
/// [`Expr`](warplend::Expr), which the operation's own kernel works out. A reduction returns a
/// device scalar, with the same bits on every run and every device.
///
/// As in BLAS, a coefficient of zero drops its term, even where the vector holds a NaN or an
/// infinity. If no term is left, the result is `0.0`.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::Vector;
///
/// let stream = Device::auto()?.stream()?;
/// let mut x = Vector::from_slice(&stream, &[0.0f64, 4.0])?;
/// let norm = x.norm2(&stream)?;
/// x.scale(&stream, 1.0 / &norm)?;
/// assert_eq!(x.to_vec()?, [0.0, 1.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// A vector holds its elements and nothing else. Each operation is one launch and one pass over its
/// vectors, and [`fuse`] joins consecutive operations into one pass. A reduction also takes a small
/// workspace from the device's cache.
///
/// No operation waits for its result. On a GPU, the first use of each kind of pass has the driver
/// compile and load a kernel, which waits until the GPU is idle.
pub struct Vector<T: Real> {
    buffer: DeviceBuffer<T>,
}

impl<T: Real> Vector<T> {
    /// A copy of `values`.
    ///
    /// # Errors
    /// `OutOfMemory` if the device has no room for them. See also [the common
    /// errors](crate#errors).
    pub fn from_slice(stream: &Stream, values: &[T]) -> Result<Self> {
        stream.buffer_from(values).map(Self::from)
    }

    /// A vector of `len` zeros.
    ///
    /// # Errors
    /// `OutOfMemory` if the device has no room for them. See also [the common
    /// errors](crate#errors).
    pub fn zeros<'h>(queue: &impl Queue<'h>, len: usize) -> Result<Self> {
        queue.zeros(len).map(Self::from)
    }

    /// The buffer that holds the elements.
    pub fn into_buffer(self) -> DeviceBuffer<T> {
        self.buffer
    }
}

impl<T: Real> From<DeviceBuffer<T>> for Vector<T> {
    fn from(buffer: DeviceBuffer<T>) -> Self {
        Self { buffer }
    }
}

impl<T: Real> Deref for Vector<T> {
    type Target = DeviceBuffer<T>;

    fn deref(&self) -> &DeviceBuffer<T> {
        &self.buffer
    }
}

impl<T: Real> DerefMut for Vector<T> {
    fn deref_mut(&mut self) -> &mut DeviceBuffer<T> {
        &mut self.buffer
    }
}

impl<T: Real> DeviceSlice for Vector<T> {
    type Element = T;

    fn as_view(&self) -> View<'_, T> {
        self.buffer.as_view()
    }
}

impl<T: Real> DeviceSliceMut for Vector<T> {
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        self.buffer.as_view_mut()
    }
}

impl<T: Real> fmt::Debug for Vector<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Vector").field(&self.buffer).finish()
    }
}

/// Seals [`VectorUpdates`] and [`VectorReductions`].
trait Sealed {}

impl<T: Real> Sealed for Vector<T> {}
impl<T> Sealed for DeviceBuffer<T> {}
impl<T> Sealed for View<'_, T> {}
impl<T> Sealed for ViewMut<'_, T> {}
