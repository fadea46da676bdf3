//! What only the macros' output uses.

use std::any::TypeId;
use std::fmt::Display;
use std::marker::PhantomData;

use super::arguments::{Bind, BindOutput};
use super::{Call, CellsOut, In, Out};
use crate::error::{Error, ErrorKind};
use crate::order::Access;

/// It is `Send`, since each of a kernel's threads gets a copy.
///
/// # Safety
/// The type holds no reference and no pointer into the host's memory.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel by value",
    note = "add `#[derive(Clone, Copy, Value)]` to a struct or enum of plain values; pass buffers as `&[T]`, `Disjoint<T>` or `Cells<T>`"
)]
pub unsafe trait Value: Copy + Send + 'static {}

// SAFETY: these are plain bytes.
#[diagnostic::do_not_recommend]
unsafe impl<T: bytemuck::NoUninit + Send> Value for T {}

pub const fn require_value<T: Value>() {}

/// What a type must be for the compiler to find out whether it is a value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel by value",
    note = "a value is `Copy` and `Send`, and holds no reference; pass buffers as `&[T]`, `Disjoint<T>` or `Cells<T>`"
)]
pub trait MayBeValue: Copy + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Copy + Send + 'static> MayBeValue for T {}

pub const fn require_possible_value<T: MayBeValue>() {}

#[cfg(feature = "rust-cuda")]
pub const fn require_device_copy<T: cust_core::DeviceCopy>() {}

#[cfg(not(feature = "rust-cuda"))]
pub const fn require_device_copy<T>() {
    panic!("`#[foreign(rust_cuda)]` needs warplend's feature `rust-cuda`; turn it on in Cargo.toml")
}

/// # Safety
/// `bind` passes what the `Param` of `KernelSide` reads.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's `{KernelSide}`",
    note = "pass the struct's host twin, whose name ends in `Args`"
)]
pub unsafe trait Bundle<'h, KernelSide> {
    fn bind(self, call: &mut Call<'_, 'h>);
}

pub trait PointerIn<'h, T>: In<'h, T> {
    fn bind(self, call: &mut Call<'_, 'h>);
}

pub trait PointerOut<'h, T>: Out<'h, T> {
    fn bind(self, call: &mut Call<'_, 'h>);
}

impl<'h, T, X: In<'h, T>> PointerIn<'h, T> for X {
    fn bind(self, call: &mut Call<'_, 'h>) {
        Bind::bind(self, call);
    }
}

impl<'h, T, Y: Out<'h, T>> PointerOut<'h, T> for Y {
    fn bind(self, call: &mut Call<'_, 'h>) {
        BindOutput::bind(self, call, Access::Write);
    }
}

macro_rules! targets {
    ($($target:ident $role:ident),*) => {$(
        /// Lets a generic kernel take a `&mut` without another type parameter.
        pub trait $target<'y, 'h, T> {
            fn lend(&'y mut self) -> impl $role<'h, T>;
        }

        impl<'y, 'h, T, Y: ?Sized + 'y> $target<'y, 'h, T> for Y
        where
            &'y mut Y: $role<'h, T>,
        {
            #[inline]
            fn lend(&'y mut self) -> impl $role<'h, T> {
                self
            }
        }
    )*};
}

targets!(OutTarget Out, CellsOutTarget CellsOut);

/// It ignores lifetimes, which no instance has, so a generic kernel needs no `'static` bound.
#[inline]
pub fn same_type<A: ?Sized, B: ?Sized + 'static>() -> bool {
    trait Identified {
        fn id(&self) -> TypeId
        where
            Self: 'static;
    }
    impl<T: ?Sized> Identified for PhantomData<T> {
        fn id(&self) -> TypeId
        where
            Self: 'static,
        {
            TypeId::of::<T>()
        }
    }
    // SAFETY: the value is empty, and only its type's identity is asked.
    let erased = unsafe {
        std::mem::transmute::<&dyn Identified, &(dyn Identified + 'static)>(&PhantomData::<A>)
    };
    erased.id() == TypeId::of::<B>()
}

#[cold]
pub fn unlisted_instance(name: &str, called_with: &[&dyn Display], listed: &[&str]) -> Error {
    let called_with: Vec<_> = called_with.iter().map(ToString::to_string).collect();
    Error::new(
        ErrorKind::Unsupported,
        format!(
            "`{name}<{}>` is not compiled, only {}; add it to the kernel's `instances(..)`",
            called_with.join(", "),
            listed.join(", ")
        ),
    )
}
