//! What the algorithms work on: a buffer or view, or as much of one as a device scalar says.

use warplend::prelude::*;
use warplend::{Error, ErrorKind, Result, View, ViewMut};

/// The start of a buffer or view. See [`first`].
#[derive(Clone, Copy, Debug)]
pub struct First<'a, X> {
    pub(crate) count: &'a DeviceScalar<u32>,
    pub(crate) elements: X,
}

/// The first `count` elements of `&x` or `&mut x`, where only the device knows `count`.
///
/// The rest is neither used nor changed. A count above the length is a kernel panic.
pub fn first<X>(count: &DeviceScalar<u32>, elements: X) -> First<'_, X> {
    First { count, elements }
}

/// An input: a `&` of a buffer or view, or the [`first`] elements of one. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "an algorithm cannot read a `{Self}`",
    label = "pass `&x` or `first(&count, &x)`, where `x` is a device buffer or view",
    note = "for a `&mut`, write `&*x`; upload the host's data with `stream.buffer_from`"
)]
pub trait Elements<T>: sealed::Read<T> {}

/// What is changed in place: a `&mut` of a buffer or view, or the [`first`] elements of one. The
/// trait is sealed.
#[diagnostic::on_unimplemented(
    message = "an algorithm cannot change a `{Self}` in place",
    label = "pass `&mut x` or `first(&count, &mut x)`, where `x` is a device buffer or view",
    note = "upload the host's data with `stream.buffer_from`"
)]
pub trait ElementsMut<T>: sealed::Write<T> {}

pub(crate) mod sealed {
    use super::{View, ViewMut};

    pub(crate) trait Read<T> {
        /// All the elements, and the count for [`length`](super::length).
        fn parts(&self) -> (View<'_, T>, Option<View<'_, u32>>);
    }

    pub(crate) trait Write<T> {
        /// All the elements, and the count for [`length`](super::length).
        fn parts_mut(&mut self) -> (ViewMut<'_, T>, Option<View<'_, u32>>);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Pod, X: DeviceSlice<Element = T>> Elements<T> for &X {}
#[diagnostic::do_not_recommend]
impl<T: Pod, X: DeviceSlice<Element = T>> Elements<T> for First<'_, &X> {}
#[diagnostic::do_not_recommend]
impl<T: Pod, X: DeviceSliceMut<Element = T>> ElementsMut<T> for &mut X {}
#[diagnostic::do_not_recommend]
impl<T: Pod, X: DeviceSliceMut<Element = T>> ElementsMut<T> for First<'_, &mut X> {}

impl<T: Pod, X: DeviceSlice<Element = T>> sealed::Read<T> for &X {
    fn parts(&self) -> (View<'_, T>, Option<View<'_, u32>>) {
        (self.as_view(), None)
    }
}

impl<T: Pod, X: DeviceSlice<Element = T>> sealed::Read<T> for First<'_, &X> {
    fn parts(&self) -> (View<'_, T>, Option<View<'_, u32>>) {
        (self.elements.as_view(), Some(self.count.as_view()))
    }
}

impl<T: Pod, X: DeviceSliceMut<Element = T>> sealed::Write<T> for &mut X {
    fn parts_mut(&mut self) -> (ViewMut<'_, T>, Option<View<'_, u32>>) {
        (self.as_view_mut(), None)
    }
}

impl<T: Pod, X: DeviceSliceMut<Element = T>> sealed::Write<T> for First<'_, &mut X> {
    fn parts_mut(&mut self) -> (ViewMut<'_, T>, Option<View<'_, u32>>) {
        (self.elements.as_view_mut(), Some(self.count.as_view()))
    }
}

/// A count as a kernel takes it: one element, or none if the whole length counts.
pub(crate) struct Count<'a> {
    given: Option<View<'a, u32>>,
    none: DeviceBuffer<u32>,
}

impl<'a> Count<'a> {
    pub fn new<'h>(queue: &impl Queue<'h>, given: Option<View<'a, u32>>) -> Result<Self> {
        Ok(Self { given, none: queue.scratch(0)? })
    }

    pub fn view(&self) -> View<'_, u32> {
        self.given.unwrap_or(self.none.as_view())
    }
}

/// In a kernel: how many of `len` elements take part.
#[inline(always)]
pub(crate) fn length(count: &[u32], len: usize) -> usize {
    let count = count.first().map_or(len, |&count| count as usize);
    // A message with the numbers would cost every thread 50 registers.
    assert!(count <= len, "the count given to `first` is above the length of the elements");
    count
}

/// Each length comes with the name of its argument.
pub(crate) fn check_lengths(first: (&str, usize), second: (&str, usize)) -> Result<()> {
    let (name, len) = first;
    let (other_name, other_len) = second;
    if len == other_len {
        return Ok(());
    }
    let message = format!(
        "`{name}` has {len} elements, but `{other_name}` has {other_len}; they must be equal, so \
         take a view of the longer one"
    );
    Err(Error::new(ErrorKind::InvalidInput, message))
}
