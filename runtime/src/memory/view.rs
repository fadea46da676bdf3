//! Parts of device buffers.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use super::Region;
use crate::device::Device;
use crate::error::{Error, Result};

/// Elements in device memory: a buffer, a view or a scalar, or a type that wraps one.
///
/// A `&` of it is a kernel's input, and the source of a copy. Take one in a function of your own as
/// you would take a `&[T]`. Implement it for a type that wraps a buffer, and that type can be
/// passed wherever a buffer can.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend::{View, ViewMut};
///
/// struct Image(DeviceBuffer<u8>);
///
/// impl DeviceSlice for Image {
///     type Element = u8;
///
///     fn as_view(&self) -> View<'_, u8> {
///         self.0.as_view()
///     }
/// }
///
/// impl DeviceSliceMut for Image {
///     fn as_view_mut(&mut self) -> ViewMut<'_, u8> {
///         self.0.as_view_mut()
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut image = Image(stream.zeros(4)?);
/// stream.fill(&mut image, 255)?;
/// assert_eq!(stream.to_vec(&image)?, [255; 4]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// A [`View`] only borrows, so nothing is allocated or copied.
pub trait DeviceSlice {
    /// The type of its elements.
    type Element: Pod;

    /// All its elements.
    fn as_view(&self) -> View<'_, Self::Element>;
}

/// A [`DeviceSlice`] that can be written.
///
/// A `&mut` of it is a kernel's output, and the target of a copy. Take one in a function of your
/// own as you would take a `&mut [T]`. [`DeviceSlice`] shows how to implement both.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// fn clear(stream: &Stream, y: &mut impl DeviceSliceMut<Element = u32>) -> warplend::Result<()> {
///     stream.fill(y, 0).map(drop)
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut buffer = stream.buffer_from(&[1, 2, 3])?;
/// clear(&stream, &mut buffer.view_mut(1..))?;
/// assert_eq!(buffer.to_vec()?, [1, 0, 0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// A [`ViewMut`] only borrows, so nothing is allocated or copied.
pub trait DeviceSliceMut: DeviceSlice {
    /// All its elements.
    fn as_view_mut(&mut self) -> ViewMut<'_, Self::Element>;
}

/// A borrowed part of a device buffer, as a `&[T]` is of a `Vec`.
///
/// [`DeviceBuffer::view`](crate::DeviceBuffer::view) makes one. Use it to give a kernel or a copy
/// only some of the elements. Work on it is ordered only against work that it overlaps.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let buffer = stream.buffer_from(&[10, 20, 30, 40])?;
/// let middle = buffer.view(1..3);
/// assert_eq!(stream.to_vec(&middle)?, [20, 30]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It is a reference and a range. Making, copying or casting one does not use the device.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub(crate) region: Region<'a>,
    element: PhantomData<fn() -> T>,
}

/// A part of a device buffer that can be written, as a `&mut [T]` is of a `Vec`.
///
/// [`DeviceBuffer::view_mut`](crate::DeviceBuffer::view_mut) makes one. Split a buffer into several
/// to let different streams write its parts at the same time.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let other = stream.device().stream()?;
/// let mut buffer = stream.zeros::<u32>(4)?;
/// let (mut left, mut right) = buffer.split_at_mut(2);
/// stream.fill(&mut left, 1)?;
/// other.fill(&mut right, 2)?; // It need not wait for the first fill.
/// assert_eq!(buffer.to_vec()?, [1, 1, 2, 2]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It is a reference and a range. Making, splitting or casting one does not use the device.
pub struct ViewMut<'a, T>(pub(crate) View<'a, T>);

/// The bytes of some elements of a region. It panics as slicing does.
#[track_caller]
pub(super) fn elements<T>(region: Region<'_>, range: impl RangeBounds<usize>) -> Region<'_> {
    let len = region.bytes / size_of::<T>();
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    assert!(
        start <= end && end <= len,
        "the range {start}..{end} is out of bounds of {len} elements"
    );
    region.part(start * size_of::<T>(), (end - start) * size_of::<T>())
}

impl<'a, T: Pod> View<'a, T> {
    #[inline]
    pub(crate) fn new(region: Region<'a>) -> Self {
        Self { region, element: PhantomData }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.region.bytes / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.region.bytes == 0
    }

    /// The device that it is on.
    pub fn device(&self) -> &'a Device {
        &self.region.owner.device
    }

    /// The device address of the first element. Work that uses it is not ordered by itself.
    pub fn address(&self) -> u64 {
        self.region.address() as u64
    }

    /// Some of the elements.
    ///
    /// # Panics
    /// If the range is out of bounds.
    #[track_caller]
    pub fn view(&self, range: impl RangeBounds<usize>) -> Self {
        Self::new(elements::<T>(self.region, range))
    }

    /// The same bytes as another type.
    ///
    /// # Errors
    /// `InvalidInput` if the bytes do not make a whole number of `U`s, or are not aligned for one.
    pub fn cast<U: Pod>(self) -> Result<View<'a, U>> {
        let Region { offset, bytes, .. } = self.region;
        if bytes.is_multiple_of(super::bytes_of::<U>(1)?)
            && self.region.address().is_multiple_of(align_of::<U>())
        {
            return Ok(View::new(self.region));
        }
        Err(Error::invalid(format!(
            "{bytes} bytes at offset {offset} cannot be viewed as `{}`, which has size {} and alignment {}",
            std::any::type_name::<U>(),
            size_of::<U>(),
            align_of::<U>()
        )))
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Some of the elements, to read.
    ///
    /// # Panics
    /// If the range is out of bounds.
    #[track_caller]
    pub fn view(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
        self.0.view(range)
    }

    /// Some of the elements, to write.
    ///
    /// # Panics
    /// If the range is out of bounds.
    #[track_caller]
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T> {
        ViewMut(self.0.view(range))
    }

    /// The elements before `middle`, and the rest.
    ///
    /// # Panics
    /// If `middle` is past the end.
    #[track_caller]
    pub fn split_at(self, middle: usize) -> (Self, Self) {
        (Self(self.0.view(..middle)), Self(self.0.view(middle..)))
    }

    /// Parts of `len` elements. The last may be shorter.
    ///
    /// # Panics
    /// If `len` is zero.
    #[track_caller]
    pub fn chunks(self, len: usize) -> impl Iterator<Item = Self> {
        (0..self.len())
            .step_by(len)
            .map(move |start| Self(self.0.view(start..self.len().min(start.saturating_add(len)))))
    }

    /// As [`View::cast`].
    ///
    /// # Errors
    /// `InvalidInput` if the bytes do not make a whole number of `U`s, or are not aligned for one.
    pub fn cast<U: Pod>(self) -> Result<ViewMut<'a, U>> {
        self.0.cast().map(ViewMut)
    }
}

impl<T: Pod> DeviceSlice for View<'_, T> {
    type Element = T;

    #[inline]
    fn as_view(&self) -> View<'_, T> {
        *self
    }
}

impl<T: Pod> DeviceSlice for ViewMut<'_, T> {
    type Element = T;

    #[inline]
    fn as_view(&self) -> View<'_, T> {
        self.0
    }
}

impl<T: Pod> DeviceSliceMut for ViewMut<'_, T> {
    #[inline]
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0)
    }
}

impl<T: Pod> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}] on {}", std::any::type_name::<T>(), self.len(), self.device())
    }
}

impl<T: Pod> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
