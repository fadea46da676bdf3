//! An owned array in device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Allocation, DeviceSlice, DeviceSliceMut, Handle, Region, View, ViewMut};
use crate::device::Device;

/// An array in device memory, aligned to 256 bytes.
///
/// It is to a device what a `Box<[T]>` is to the host. A kernel also accepts a `Vec`, but then
/// copies it for every launch. A buffer stays on the device, so use one for data that several
/// launches share.
///
/// [`Stream::buffer_from`](crate::Stream::buffer_from), [`Queue::zeros`](crate::Queue::zeros) and
/// [`Queue::scratch`](crate::Queue::scratch) make one. The host cannot index it, and reads it with
/// [`to_vec`](Self::to_vec) or [`Stream::download`](crate::Stream::download). It can be used on any
/// of its device's streams, from any thread.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn double(t: Thread, y: Disjoint<u32>) {
///     y.each(t).for_each(|(_, y)| *y *= 2);
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut y = stream.buffer_from(&[1, 2, 3])?;
/// for _ in 0..10 {
///     double(&stream, y.len(), &mut y)?; // Nothing is copied, and the host does not wait.
/// }
/// assert_eq!(y.to_vec()?, [1024, 2048, 3072]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Its memory comes from a pool. Allocating is cheap if a buffer of a similar size has been
/// dropped, and otherwise asks the driver. It waits for the device only if memory has run out, and
/// unfinished work holds enough of it. Dropping a buffer does not block: the memory is reused only
/// after the work on it. [`to_vec`](Self::to_vec) waits, allocates and copies.
pub struct DeviceBuffer<T> {
    pub(crate) allocation: Arc<Allocation>,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> DeviceBuffer<T> {
    pub(crate) fn new(allocation: Arc<Allocation>) -> Self {
        Self { allocation, element: PhantomData }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.allocation.bytes / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.allocation.bytes == 0
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.allocation.device
    }

    /// Some of the elements.
    ///
    /// # Panics
    /// If the range is out of bounds.
    #[track_caller]
    pub fn view(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
        self.as_view().view(range)
    }

    /// Some of the elements, to write.
    ///
    /// # Panics
    /// If the range is out of bounds.
    #[track_caller]
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T> {
        ViewMut(self.view(range))
    }

    /// The elements before `middle`, and the rest. Work on the two can overlap.
    ///
    /// # Panics
    /// If `middle` is past the end.
    #[track_caller]
    pub fn split_at_mut(&mut self, middle: usize) -> (ViewMut<'_, T>, ViewMut<'_, T>) {
        self.as_view_mut().split_at(middle)
    }

    /// Parts of `len` elements. The last may be shorter.
    ///
    /// # Panics
    /// If `len` is zero.
    #[track_caller]
    pub fn chunks_mut(&mut self, len: usize) -> impl Iterator<Item = ViewMut<'_, T>> {
        self.as_view_mut().chunks(len)
    }

    /// Shares the memory, for the unchecked calls of [`raw`](crate::raw).
    pub fn handle(&self) -> Handle {
        Handle(Arc::clone(&self.allocation))
    }

    /// A second owner of the same memory, for a library that writes a buffer which it shares.
    ///
    /// # Safety
    /// No call gets both the buffer and its alias, or two aliases, if it writes one of them.
    #[doc(hidden)]
    pub unsafe fn alias(&self) -> Self {
        Self::new(Arc::clone(&self.allocation))
    }
}

impl<T: Pod> DeviceSlice for DeviceBuffer<T> {
    type Element = T;

    #[inline]
    fn as_view(&self) -> View<'_, T> {
        View::new(Region::whole(&self.allocation))
    }
}

impl<T: Pod> DeviceSliceMut for DeviceBuffer<T> {
    #[inline]
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.as_view())
    }
}

impl<T: Pod> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_view().fmt(f)
    }
}
