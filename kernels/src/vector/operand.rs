//! What a vector operation can read.

use std::marker::PhantomData;
use std::ops::Deref;

use warplend::{DeviceBuffer, DeviceSlice, View, ViewMut};

use super::Real;

/// What a vector operation can read: a [`DeviceBuffer`], a [`View`], a [`ViewMut`], or whatever
/// dereferences to one, such as a [`Vector`](super::Vector) or an `Arc` of it.
///
/// The compiler infers `Via`, which only keeps these cases apart. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of a vector of `{T}`",
    note = "pass `&x` for a `Vector`, `DeviceBuffer`, `View` or `ViewMut` of `{T}`"
)]
#[expect(private_bounds, reason = "it is sealed")]
pub trait VectorOperand<T: Real, Via>: Elements<T, Via> {}

#[diagnostic::do_not_recommend]
impl<T: Real, Via, X: Elements<T, Via> + ?Sized> VectorOperand<T, Via> for X {}

pub(crate) trait Elements<T, Via> {
    fn elements(&self) -> View<'_, T>;
}

/// The operand holds the elements itself.
pub struct Direct;

/// The operand dereferences to another.
pub struct Dereferenced<Via>(PhantomData<Via>);

// One impl for every `DeviceSlice` would be a second way to a `Vector`'s elements, and `Via` could
// not be inferred.
macro_rules! direct {
    ($($operand:ty),*) => {$(
        impl<T: Real> Elements<T, Direct> for $operand {
            fn elements(&self) -> View<'_, T> {
                self.as_view()
            }
        }
    )*};
}

direct!(DeviceBuffer<T>, View<'_, T>, ViewMut<'_, T>);

impl<T, Via, X> Elements<T, Dereferenced<Via>> for X
where
    X: Deref<Target: Elements<T, Via>> + ?Sized,
{
    fn elements(&self) -> View<'_, T> {
        (**self).elements()
    }
}
