//! What a vector operation can read.

use warplend::raw::Viewable;

use super::Real;

/// What a vector operation can read: a [`DeviceBuffer`](warplend::DeviceBuffer), a
/// [`View`](warplend::View), a [`ViewMut`](warplend::ViewMut), or whatever dereferences to one, such
/// as a [`Vector`](super::Vector) or an `Arc` of it. The trait is sealed.
///
/// For any other [`DeviceSlice`](warplend::DeviceSlice), pass `&x.as_view()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of a vector of `{T}`",
    note = "pass `&x` for a `Vector`, `DeviceBuffer`, `View` or `ViewMut` of `{T}`",
    note = "for another `DeviceSlice`, pass `&x.as_view()`"
)]
pub trait VectorOperand<T: Real>: Viewable<T> {}

#[diagnostic::do_not_recommend]
impl<T: Real, X: Viewable<T> + ?Sized> VectorOperand<T> for X {}
