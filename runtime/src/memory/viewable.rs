//! Finding a view through any number of pointers.

use std::ops::Deref;

use bytemuck::Pod;

use super::{DeviceBuffer, DeviceSlice, View, ViewMut};

/// A buffer, a view, or whatever dereferences to one. The trait is sealed.
///
/// It serves `warplend-kernels`, where these impls would overlap: only this crate may assume that
/// its own types do not implement `Deref`.
#[expect(private_bounds, reason = "it is sealed")]
pub trait Viewable<T>: Sealed<T> {}

#[diagnostic::do_not_recommend]
impl<T, X: Sealed<T> + ?Sized> Viewable<T> for X {}

/// All the elements of `x`.
pub fn view_of<T>(x: &(impl Viewable<T> + ?Sized)) -> View<'_, T> {
    x.elements()
}

trait Sealed<T> {
    fn elements(&self) -> View<'_, T>;
}

macro_rules! viewable {
    ($($type:ty),*) => {$(
        impl<T: Pod> Sealed<T> for $type {
            fn elements(&self) -> View<'_, T> {
                self.as_view()
            }
        }
    )*};
}

viewable!(DeviceBuffer<T>, View<'_, T>, ViewMut<'_, T>);

impl<T, X: Deref<Target: Sealed<T>> + ?Sized> Sealed<T> for X {
    fn elements(&self) -> View<'_, T> {
        (**self).elements()
    }
}
