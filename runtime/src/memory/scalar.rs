//! One value in device memory.

use std::fmt;

use bytemuck::Pod;

use super::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Handle, View, ViewMut};

/// One value that stays on the device, so that the host need not wait for it.
///
/// A kernel reads it through a `&T` parameter, and writes it through `Cells<T>`. Arithmetic on it
/// builds an [`Expr`](crate::Expr).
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
