//! Finding a view through any number of pointers.

use std::ops::Deref;

use bytemuck::Pod;

use super::{DeviceBuffer, DeviceSlice, View, ViewMut};

/// A buffer, a view, or whatever dereferences to one.
///
/// It serves `warplend-kernels`, where these impls would overlap: only this crate may assume that
/// its own types do not implement `Deref`.
pub trait Viewable<T> {
    /// All its elements.
    fn elements(&self) -> View<'_, T>;
}

macro_rules! viewable {
    ($($type:ty),*) => {$(
        impl<T: Pod> Viewable<T> for $type {
            fn elements(&self) -> View<'_, T> {
                self.as_view()
            }
        }
    )*};
}

viewable!(DeviceBuffer<T>, View<'_, T>, ViewMut<'_, T>);

impl<T, X: Deref<Target: Viewable<T>> + ?Sized> Viewable<T> for X {
    fn elements(&self) -> View<'_, T> {
        (**self).elements()
    }
}
