//! One value in device memory.

use std::fmt;

use bytemuck::Pod;

use super::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Handle, View, ViewMut};

/// One value that stays on the device, so that the host need not wait for it.
///
/// One kernel often computes a number, such as a sum, that the next one needs. To pass it through
/// the host, the host would have to wait, and the device would stand idle meanwhile. With a scalar,
/// both launches can be queued at once.
///
/// [`Queue::scalar`](crate::Queue::scalar) makes one. A kernel reads it through a `&T` parameter,
/// and writes it through `Cells<T>`. Arithmetic on it builds an [`Expr`](crate::Expr).
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let mut total = stream.scalar(10.0f32)?;
/// let mean = (&total / 4.0).eval(&stream)?;
/// stream.set(&mut total, 0.0)?; // This runs after the division.
/// assert_eq!(mean.get()?, 2.5); // Only here does the host wait.
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It is allocated and dropped as a [`DeviceBuffer`](DeviceBuffer#cost) of one element is.
/// [`get`](Self::get) blocks until the value is known, so keep it out of inner loops.
/// [`Queue::read`](crate::Queue::read) fetches the value without blocking.
pub struct DeviceScalar<T>(pub(crate) DeviceBuffer<T>);

impl<T: Pod> DeviceScalar<T> {
    /// Shares the memory, for the unchecked calls of [`raw`](crate::raw).
    pub fn handle(&self) -> Handle {
        self.0.handle()
    }
}

impl<T: Pod> DeviceSlice for DeviceScalar<T> {
    type Element = T;

    #[inline]
    fn as_view(&self) -> View<'_, T> {
        self.0.as_view()
    }
}

impl<T: Pod> DeviceSliceMut for DeviceScalar<T> {
    #[inline]
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        self.0.as_view_mut()
    }
}

impl<T: Pod> fmt::Debug for DeviceScalar<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", std::any::type_name::<T>(), self.0.device())
    }
}
