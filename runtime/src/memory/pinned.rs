//! Host memory that the device reads and writes directly.
//!
//! The buffer knows its pending work, and every dereference waits for what it conflicts with. So a
//! leaked `Completion` cannot let the host race with a copy.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::view::elements;
use super::{Allocation, Region, bytes_of};
use crate::backend::Space;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::order::{Access, Wait};
use crate::pool::Taker;
use crate::sync::modelled::atomic::{AtomicU8, Ordering};

/// What the device may still be doing, so that most dereferences take no lock.
#[derive(Default)]
pub struct Lent(AtomicU8);

impl Lent {
    const READING: u8 = 1;
    const WRITING: u8 = 2;

    fn unknown() -> Self {
        Self(AtomicU8::new(Self::READING | Self::WRITING))
    }

    pub fn note(&self, access: Access) {
        self.0.fetch_or(
            if access == Access::Read { Self::READING } else { Self::WRITING },
            Ordering::Relaxed,
        );
    }

    /// Waits for the copies that conflict with the host's `access`. A download needs a `&mut`, so
    /// none can start meanwhile.
    #[inline]
    #[track_caller]
    fn settle(&self, region: Region<'_>, access: Access) {
        let conflicts =
            if access == Access::Read { Self::WRITING } else { Self::READING | Self::WRITING };
        if self.0.load(Ordering::Acquire) & conflicts != 0 {
            wait_for_copies(region, access);
            self.0.fetch_and(!conflicts, Ordering::Release);
        }
    }
}

/// A dereference cannot return an error, so it panics where going on would be wrong.
#[track_caller]
fn wait_for_copies(region: Region<'_>, access: Access) {
    let order = region.owner.device.order();
    let is_fault_known = order.fault().is_some_and(Error::is_seen);
    let wait = if access == Access::Read { Wait::PinnedRead } else { Wait::PinnedWrite };
    let Err(error) = order.wait_to_touch(region.touch(access), wait) else { return };
    // A device that has faulted copies no more, so a program that knows may use its memory again.
    let is_harmless =
        error.kind() == ErrorKind::Fault && (is_fault_known || std::thread::panicking());
    assert!(
        is_harmless,
        "a `Pinned` buffer was used while a copy of it could not be finished; call `wait` on the \
         copy to handle this: {error}"
    );
}

/// An array in host memory that a GPU can copy directly. It dereferences to a slice.
///
/// The operating system may move the pages of a `Vec`, so a GPU cannot reach them, and each copy is
/// *staged* through memory that is locked in place. A `Pinned` is such memory itself. Use one for
/// host data that is copied often. [`Device::pinned`], [`Device::pinned_from`] and [`Device::pin`]
/// make one.
///
/// Pass the `Pinned` itself or a [`view`](Self::view) of it to a copy. A plain slice of it is
/// staged like any other.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let device = Device::auto()?;
/// let stream = device.stream()?;
/// let mut host = device.pinned::<u32>(3)?;
/// let mut buffer = stream.zeros(3)?;
/// for round in 0..2 {
///     host.fill(round); // This waits until the last upload has ended.
///     stream.upload(&host, &mut buffer)?; // This returns at once.
/// }
/// assert_eq!(buffer.to_vec()?, [1; 3]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Locking pages is slow, so the memory comes from a pool, which has a
/// [limit](Device::set_pinned_limit). A dereference blocks until the copies that it conflicts with
/// have ended: a read waits for downloads, and a write for uploads too. With none pending, it only
/// tests a flag. Dropping it does not wait for its copies.
///
/// # Panics
/// A dereference panics if its wait fails, unless the cause is a fault of the device that the
/// program has been told of.
pub struct Pinned<T> {
    allocation: Arc<Allocation>,
    pub(crate) lent: Lent,
    element: PhantomData<fn() -> T>,
}

/// A borrowed part of a [`Pinned`] buffer. Unlike a slice of it, it is still known to be pinned.
pub struct PinnedView<'a, T> {
    region: Region<'a>,
    pub(crate) lent: Lent,
    element: PhantomData<&'a [T]>,
}

/// A part of a [`Pinned`] buffer that can be written.
pub struct PinnedViewMut<'a, T> {
    region: Region<'a>,
    pub(crate) lent: Lent,
    element: PhantomData<&'a mut [T]>,
}

impl Device {
    /// `len` zeros in pinned memory, from a pool.
    ///
    /// # Errors
    /// `OutOfMemory` if the host, or the [limit on pinned memory](Self::set_pinned_limit), has no
    /// room for it, or a [device error](Device#errors).
    #[track_caller]
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        let allocation = self.allocate(Space::Pinned, bytes_of::<T>(len)?, Taker::Host)?;
        // SAFETY: the memory is ours, and its earlier work has ended.
        unsafe { (allocation.address as *mut T).write_bytes(0, len) };
        Ok(Pinned::new(allocation))
    }

    /// A copy of `values` in pinned memory.
    ///
    /// # Errors
    /// Those of [`pinned`](Self::pinned).
    #[track_caller]
    pub fn pinned_from<T: Pod>(&self, values: &[T]) -> Result<Pinned<T>> {
        let allocation = self.allocate(Space::Pinned, bytes_of::<T>(values.len())?, Taker::Host)?;
        // SAFETY: the memory is ours, and its earlier work has ended.
        unsafe {
            (allocation.address as *mut T).copy_from_nonoverlapping(values.as_ptr(), values.len())
        };
        Ok(Pinned::new(allocation))
    }

    /// Pins `values` where they are. That takes longer than a few copies, so it suits memory that
    /// lives long.
    ///
    /// # Errors
    /// `OutOfMemory` if the vector would exceed the [limit on pinned
    /// memory](Self::set_pinned_limit), or a [device error](Device#errors) if the driver refuses to
    /// pin it. [`Error::take_buffer`] then hands the vector back.
    pub fn pin<T: Pod + Send>(&self, mut values: Vec<T>) -> Result<Pinned<T>> {
        let address = values.as_mut_ptr().expose_provenance();
        let bytes = bytes_of::<T>(values.len())?;
        if bytes == 0 {
            return self.pinned(0);
        }
        let pool = self.pool(Space::Pinned);
        let pinned = if pool.reserve(bytes) {
            // SAFETY: `Unpin` keeps the vector until it has unpinned it.
            unsafe { self.backend().set_pinned(address, Some(bytes)) }
                .inspect_err(|_| pool.unreserve(bytes))
        } else {
            Err(self.out_of_memory(Space::Pinned, bytes))
        };
        match pinned {
            // SAFETY: the owner holds the vector, which nothing else can reach.
            Ok(()) => Ok(Pinned::new(Arc::new(unsafe {
                Allocation::adopt(
                    self,
                    Space::Pinned,
                    address,
                    bytes,
                    Box::new(Unpin(self.clone(), values)),
                )
            }))),
            Err(error) => Err(error.returning([Box::new(values) as _])),
        }
    }
}

/// Unpins a vector, and then frees it.
struct Unpin<T: Send + 'static>(Device, Vec<T>);

impl<T: Send + 'static> Drop for Unpin<T> {
    fn drop(&mut self) {
        let device = self.0.clone();
        let values = std::mem::take(&mut self.1);
        self.0.order().when_idle(Box::new(move || {
            // SAFETY: the vector is freed only after this.
            let _ = unsafe { device.backend().set_pinned(values.as_ptr().addr(), None) };
            device.pool(Space::Pinned).unreserve(size_of_val(&values[..]));
        }));
    }
}

impl<T: Pod> Pinned<T> {
    fn new(allocation: Arc<Allocation>) -> Self {
        Self { allocation, lent: Lent::default(), element: PhantomData }
    }

    pub(crate) fn region(&self) -> Region<'_> {
        Region::whole(&self.allocation)
    }
}

macro_rules! readable {
    ($($type:ty),*) => {$(
        impl<T: Pod> $type {
            /// The number of elements. It does not wait.
            pub fn len(&self) -> usize {
                self.region().bytes / size_of::<T>()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.region().bytes == 0
            }

            /// Some of the elements.
            ///
            /// # Panics
            /// If the range is out of bounds.
            #[track_caller]
            pub fn view(&self, range: impl RangeBounds<usize>) -> PinnedView<'_, T> {
                self.lent.note(Access::Read);
                PinnedView { region: elements::<T>(self.region(), range), lent: Lent::unknown(), element: PhantomData }
            }
        }

        impl<T: Pod> Deref for $type {
            type Target = [T];

            #[inline]
            #[track_caller]
            fn deref(&self) -> &[T] {
                self.lent.settle(self.region(), Access::Read);
                // SAFETY: no copy writes the memory now, and none can start while `self` is borrowed.
                unsafe { std::slice::from_raw_parts(self.region().address() as *const T, self.len()) }
            }
        }

        impl<T: Pod + fmt::Debug> fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self[..].fmt(f)
            }
        }
    )*};
}

macro_rules! writable {
    ($($type:ty),*) => {$(
        impl<T: Pod> $type {
            /// Some of the elements, to write.
            ///
            /// # Panics
            /// If the range is out of bounds.
            #[track_caller]
            pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> PinnedViewMut<'_, T> {
                self.lent = Lent::unknown();
                PinnedViewMut::new(elements::<T>(self.region(), range))
            }

            /// The elements before `middle`, and the rest, as views.
            ///
            /// # Panics
            /// If `middle` is past the end.
            #[track_caller]
            pub fn split_at_mut(&mut self, middle: usize) -> (PinnedViewMut<'_, T>, PinnedViewMut<'_, T>) {
                self.lent = Lent::unknown();
                (PinnedViewMut::new(elements::<T>(self.region(), ..middle)), PinnedViewMut::new(elements::<T>(self.region(), middle..)))
            }
        }

        impl<T: Pod> DerefMut for $type {
            #[inline]
            #[track_caller]
            fn deref_mut(&mut self) -> &mut [T] {
                self.lent.settle(self.region(), Access::Write);
                // SAFETY: no copy uses the memory now, and none can start while `self` is borrowed.
                unsafe { std::slice::from_raw_parts_mut(self.region().address() as *mut T, self.len()) }
            }
        }
    )*};
}

readable!(Pinned<T>, PinnedView<'_, T>, PinnedViewMut<'_, T>);
writable!(Pinned<T>, PinnedViewMut<'_, T>);

impl<T> PinnedView<'_, T> {
    pub(crate) fn region(&self) -> Region<'_> {
        self.region
    }
}

impl<'a, T> PinnedViewMut<'a, T> {
    fn new(region: Region<'a>) -> Self {
        Self { region, lent: Lent::unknown(), element: PhantomData }
    }

    pub(crate) fn region(&self) -> Region<'_> {
        self.region
    }
}
