//! What the host can pass for a kernel's buffers.

use std::sync::Arc;

use bytemuck::Pod;

use super::Call;
use crate::memory::{
    DeviceScalar, DeviceSlice, DeviceSliceMut, Pinned, PinnedView, PinnedViewMut, View,
};
use crate::order::Access;
use crate::transfer::host::{Lend, each_host_memory};

pub(crate) trait Bind<'h, T> {
    /// Passes its address, and gives its length.
    fn bind(self, call: &mut Call<'_, 'h>) -> usize;
}

pub(crate) trait BindOutput<'h, T> {
    /// Passes its address, and gives its length.
    fn bind(self, call: &mut Call<'_, 'h>, access: Access) -> usize;
}

pub(crate) trait BindScalar<T> {
    fn bind(self, call: &mut Call<'_, '_>);
}

/// What the host can pass for a kernel's `&[T]`.
///
/// It is implemented for a `&` of any [`DeviceSlice`], for a [`View`], and for any
/// [`HostSource`](crate::HostSource), which is uploaded for each launch.
///
/// The trait is sealed. To pass a type of your own, implement [`DeviceSlice`] for it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's `&[{T}]`",
    note = "pass `&x` for a device buffer, `Pinned`, `Vec`, array or slice of `{T}`, or a view, or an owned `Vec` or `Pinned`"
)]
pub trait In<'h, T>: Bind<'h, T> {}

/// What the host can pass for a kernel's `Disjoint<T>`.
///
/// It is implemented for a `&mut` of any [`DeviceSliceMut`], and for a `&mut` of host memory, which
/// is uploaded first and downloaded afterwards. Either can be wrapped in [`write_only`].
///
/// The trait is sealed. To pass a type of your own, implement [`DeviceSliceMut`] for it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's output of `{T}`",
    note = "pass `&mut y` for a device buffer, view, `Pinned`, `Vec`, array or slice of `{T}`"
)]
pub trait Out<'h, T>: BindOutput<'h, T> {}

/// What the host can pass for a kernel's `Cells<T>`.
///
/// It is implemented for every [`Out`], such as a `&mut` [`DeviceScalar`], and you do not implement
/// it yourself.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's `Cells<{T}>`",
    note = "pass `&mut y` for a device buffer or scalar, view, `Pinned`, `Vec`, array or slice of `{T}`"
)]
pub trait CellsOut<'h, T>: Out<'h, T> {}

impl<'h, T, Y: Out<'h, T>> CellsOut<'h, T> for Y {}

/// What the host can pass for a kernel's `&T`.
///
/// It is implemented for a `&`[`DeviceScalar`], and for a plain `T`, which is copied to the device
/// for each launch. The trait is sealed, so you do not implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's `&{T}`",
    note = "pass a `{T}`, or `&s` for a `DeviceScalar<{T}>`"
)]
pub trait ScalarIn<T>: BindScalar<T> {}

impl<T: Pod> ScalarIn<T> for T {}

impl<T: Pod> BindScalar<T> for T {
    fn bind(self, call: &mut Call<'_, '_>) {
        call.constant(self);
    }
}

impl<T: Pod> ScalarIn<T> for &DeviceScalar<T> {}

impl<T: Pod> BindScalar<T> for &DeviceScalar<T> {
    #[inline]
    fn bind(self, call: &mut Call<'_, '_>) {
        call.region(self.as_view().region, Access::Read);
    }
}

impl<T: Pod> In<'_, T> for View<'_, T> {}

impl<'h, T: Pod> Bind<'h, T> for View<'_, T> {
    #[inline]
    fn bind(self, call: &mut Call<'_, 'h>) -> usize {
        call.region(self.region, Access::Read);
        self.len()
    }
}

impl<T: Pod, X: DeviceSlice<Element = T> + ?Sized> In<'_, T> for &X {}

impl<'h, T: Pod, X: DeviceSlice<Element = T> + ?Sized> Bind<'h, T> for &X {
    #[inline]
    fn bind(self, call: &mut Call<'_, 'h>) -> usize {
        Bind::bind(self.as_view(), call)
    }
}

impl<T: Pod, Y: DeviceSliceMut<Element = T> + ?Sized> Out<'_, T> for &mut Y {}

impl<'h, T: Pod, Y: DeviceSliceMut<Element = T> + ?Sized> BindOutput<'h, T> for &mut Y {
    #[inline]
    fn bind(self, call: &mut Call<'_, 'h>, access: Access) -> usize {
        let view = self.as_view_mut().0;
        call.region(view.region, access);
        view.len()
    }
}

/// An output that a kernel writes without reading it. See [`write_only`].
#[repr(transparent)]
#[derive(Debug)]
pub struct WriteOnly<Y: ?Sized>(Y);

/// Marks an output as one that the kernel replaces entirely.
///
/// A kernel may read its outputs, so host memory that is passed as one is uploaded before the
/// launch. This skips that upload. On a device buffer, it cures any [poison](crate::Error#poison).
/// Elements that the kernel does not write after all are unspecified.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn squares(t: Thread, y: Disjoint<usize>) {
///     y.each(t).for_each(|(i, y)| *y = i * i);
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut y = vec![0; 4];
/// squares(&stream, y.len(), write_only(&mut y))?.wait()?;
/// assert_eq!(y, [0, 1, 4, 9]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It only changes the type of the reference.
pub fn write_only<Y: ?Sized>(output: &mut Y) -> &mut WriteOnly<Y> {
    // SAFETY: the wrapper is transparent.
    unsafe { &mut *(std::ptr::from_mut(output) as *mut WriteOnly<Y>) }
}

impl<'h, 'y, T, Y: ?Sized> Out<'h, T> for &'y mut WriteOnly<Y> where &'y mut Y: Plain<'h, T> {}

impl<'h, 'y, T, Y: ?Sized> BindOutput<'h, T> for &'y mut WriteOnly<Y>
where
    &'y mut Y: Plain<'h, T>,
{
    #[inline]
    fn bind(self, call: &mut Call<'_, 'h>, _: Access) -> usize {
        BindOutput::bind(&mut self.0, call, Access::Overwrite)
    }
}

/// An output that is not write-only already. It keeps the compiler from searching without end.
pub(crate) trait Plain<'h, T>: BindOutput<'h, T> {}

impl<T: Pod, Y: DeviceSliceMut<Element = T> + ?Sized> Plain<'_, T> for &mut Y {}

/// Lets host memory be a kernel's argument, as its roles allow.
macro_rules! host_arguments {
    ($([$($generics:tt)*] $type:ty: $($role:ident)+ -> $returned:ty = |$this:pat_param| $lend:expr;)*) => {
        $(host_arguments!(@roles [$($generics)*] $type, $($role)+);)*
    };
    (@roles $generics:tt $type:ty, $($role:ident)+) => { $(host_arguments!(@$role $generics $type);)+ };
    (@source [$($generics:tt)*] $type:ty) => {
        impl<'h, $($generics)*> In<'h, T> for $type where T: Pod + Send + Sync {}

        impl<'h, $($generics)*> Bind<'h, T> for $type where T: Pod + Send + Sync {
            fn bind(self, call: &mut Call<'_, 'h>) -> usize {
                bind_host(self, call, Access::Read)
            }
        }
    };
    (@output [$($generics:tt)*] $type:ty) => {
        impl<'h, $($generics)*> Out<'h, T> for $type where T: Pod + Send + Sync {}
        impl<'h, $($generics)*> Plain<'h, T> for $type where T: Pod + Send + Sync {}

        impl<'h, $($generics)*> BindOutput<'h, T> for $type where T: Pod + Send + Sync {
            fn bind(self, call: &mut Call<'_, 'h>, access: Access) -> usize {
                bind_host(self, call, access)
            }
        }
    };
    (@$other:ident $generics:tt $type:ty) => {};
}

each_host_memory!(host_arguments);

fn bind_host<'h, T>(memory: impl Lend<'h, T>, call: &mut Call<'_, 'h>, access: Access) -> usize {
    call.check_element::<T>();
    let len = memory.element_count();
    call.host(memory.lend(), access);
    len
}
