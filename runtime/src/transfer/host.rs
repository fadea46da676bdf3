//! The kinds of host memory that a copy or a launch can be given.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;

use super::Completion;
use crate::backend::Address;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{Allocation, Pinned, PinnedView, PinnedViewMut, Region};
use crate::order::Access;
use crate::sync::modelled::{Mutex, lock};

/// A buffer that the runtime owns until its work has ended, or that it hands back.
pub type Custody = Arc<Mutex<Option<Box<dyn Any + Send>>>>;

/// Host memory, whatever its type: `rows` runs of `row_bytes` bytes, `pitch` apart.
#[derive(Clone)]
pub struct Host {
    pub address: Address,
    pub row_bytes: usize,
    pub pitch: usize,
    pub rows: usize,
    /// The allocation that it lies in, if it is pinned.
    pub pinned: Option<Arc<Allocation>>,
    /// The buffer, if it is not borrowed.
    pub custody: Option<Custody>,
    /// Its elements are not one after another, so it cannot be used.
    is_scattered: bool,
}

impl Host {
    fn new<T>(start: *const T, len: usize) -> Self {
        let bytes = len * size_of::<T>();
        Self {
            address: start.expose_provenance(),
            row_bytes: bytes,
            pitch: bytes,
            rows: 1,
            pinned: None,
            custody: None,
            is_scattered: false,
        }
    }

    pub fn of<T>(values: &[T]) -> Self {
        Self::new(values.as_ptr(), values.len())
    }

    pub fn of_mut<T>(values: &mut [T]) -> Self {
        Self::new(values.as_mut_ptr(), values.len())
    }

    /// Takes a buffer into custody. `lend` sees it in its final place, since moving a `Box` would
    /// invalidate the pointers into it.
    fn owning<B: Any + Send>(buffer: B, lend: impl FnOnce(&mut B) -> Self) -> Self {
        let custody: Custody = Arc::new(Mutex::new(Some(Box::new(buffer))));
        let host = lock(&custody).as_mut().and_then(|buffer| buffer.downcast_mut()).map(lend);
        Self { custody: Some(custody), ..host.expect("the buffer has just been put there") }
    }

    /// Refuses memory that `device` cannot use.
    pub fn check(&self, device: &Device) -> Result<()> {
        if self.is_scattered {
            return Err(Error::invalid(
                "the array is not contiguous in row-major order; pass `array.as_standard_layout()`",
            ));
        }
        self.pinned.iter().try_for_each(|pinned| Region::whole(pinned).check_device(device))
    }

    pub fn bytes(&self) -> usize {
        self.row_bytes * self.rows
    }

    /// The buffer of a call that has queued nothing.
    pub fn take_back(&self) -> Option<Box<dyn Any + Send>> {
        // A queued copy holds the custody too.
        lock(self.custody.as_ref().filter(|custody| Arc::strong_count(custody) == 1)?).take()
    }

    /// Splits the bytes from `offset` on, counted as if the rows were packed, at the ends of rows.
    /// Gives each piece's address, its distance from `offset`, and its size.
    pub fn pieces(
        &self,
        offset: usize,
        bytes: usize,
    ) -> impl Iterator<Item = (Address, usize, usize)> {
        let mut done = 0;
        std::iter::from_fn(move || {
            (done < bytes).then(|| {
                let (row, column) =
                    ((offset + done) / self.row_bytes, (offset + done) % self.row_bytes);
                let piece = (
                    self.address + row * self.pitch + column,
                    done,
                    (self.row_bytes - column).min(bytes - done),
                );
                done += piece.2;
                piece
            })
        })
    }
}

pub(crate) trait Lend<'h, T>: Sized {
    fn element_count(&self) -> usize;

    /// A borrow's memory stays valid for `'h`.
    fn lend(self) -> Host;

    /// Adds an owned buffer to the error of a call that cannot use it.
    fn refuse(self, error: Error) -> Error {
        error.returning(self.lend().take_back())
    }
}

// Each role has a seal of its own. With `Lend` alone, a crate could implement `HostTarget` for a
// shared slice of its own element type.
pub(crate) trait Readable<'h, T>: Lend<'h, T> {}
pub(crate) trait Writable<'h, T>: Lend<'h, T> {}

/// Host memory that can be uploaded.
///
/// It is implemented for a `&` of a slice, array, `Vec`, `Box<[T]>`, `Arc<[T]>`, [`Pinned`] or one
/// of its views, and for an owned `Vec`, `Box<[T]>`, `Arc<[T]>` or `Pinned`. The feature `ndarray`
/// adds a `&` of an array of that crate. The choice decides [what the copy
/// costs](crate::Stream#cost).
///
/// The trait is sealed, so you do not implement it. For a type of your own, pass its slice.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not host memory with elements of type `{T}`",
    note = "pass `&values` for a slice, array, `Vec` or `Pinned`, or an owned `Vec` or `Pinned`"
)]
pub trait HostSource<'h, T>: Readable<'h, T> {
    /// What `wait` gives: an owned buffer, or else `()`.
    type Returned: Returned;
}

/// Host memory that can be downloaded into.
///
/// It is implemented for a `&mut` of a slice, array, `Vec`, `Box<[T]>`, [`Pinned`] or its view, and
/// for an owned `Vec`, `Box<[T]>` or `Pinned`. The feature `ndarray` adds a `&mut` of an array of
/// that crate. The choice decides [what the copy costs](crate::Stream#cost).
///
/// The trait is sealed, so you do not implement it. For a type of your own, pass its slice.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not writable host memory with elements of type `{T}`",
    note = "pass `&mut values` for a slice, array, `Vec` or `Pinned`, or an owned `Vec` or `Pinned`"
)]
pub trait HostTarget<'h, T>: Writable<'h, T> {
    /// What `wait` gives: an owned buffer, or else `()`.
    type Returned: Returned;
}

pub(crate) trait Returned: Any + Send + Sized {
    fn after(done: Completion<'_>, custody: Option<Custody>) -> Completion<'_, Self> {
        done.map(move |()| {
            let buffer = custody.and_then(|custody| lock(&custody).take()?.downcast().ok());
            *buffer.expect("an owned buffer stays in custody until it is handed back")
        })
    }
}

impl Returned for () {
    fn after(done: Completion<'_>, _: Option<Custody>) -> Completion<'_> {
        done.giving(())
    }
}

/// Implements the traits of host memory.
macro_rules! host_memory {
    ($([$($generics:tt)*] $type:ty: $($role:ident)+ -> $returned:ty = |$this:pat_param| $lend:expr;)*) => {$(
        impl<'h, $($generics)*> Lend<'h, T> for $type where T: Pod + Send + Sync {
            fn element_count(&self) -> usize {
                self.len()
            }

            fn lend(self) -> Host {
                let $this = self;
                $lend
            }
        }
        host_memory!(@roles [$($generics)*] $type, $returned, $($role)+);
    )*};
    (@roles $generics:tt $type:ty, $returned:ty, $($role:ident)+) => { $(host_memory!(@$role $generics $type, $returned);)+ };
    (@source [$($generics:tt)*] $type:ty, $returned:ty) => {
        impl<'h, $($generics)*> Readable<'h, T> for $type where T: Pod + Send + Sync {}
        impl<'h, $($generics)*> HostSource<'h, T> for $type where T: Pod + Send + Sync { type Returned = $returned; }
    };
    (@target [$($generics:tt)*] $type:ty, $returned:ty) => {
        impl<'h, $($generics)*> Writable<'h, T> for $type where T: Pod + Send + Sync {}
        impl<'h, $($generics)*> HostTarget<'h, T> for $type where T: Pod + Send + Sync { type Returned = $returned; }
    };
    (@output $generics:tt $type:ty, $returned:ty) => {};
    (@owned $generics:tt $type:ty, $returned:ty) => { impl<T: Pod + Send + Sync> Returned for $type {} };
}

macro_rules! pinned {
    ($buffer:expr, $access:ident) => {{
        $buffer.lent.note(Access::$access);
        let region = $buffer.region();
        Host {
            pinned: Some(Arc::clone(region.owner)),
            ..Host::new(region.address() as *const u8, region.bytes)
        }
    }};
}

/// Passes every kind of host memory, with its roles, to a macro that implements traits for it.
macro_rules! each_host_memory {
    ($implement:ident) => {
        $implement! {
            ['a: 'h, T] &'a [T]: source -> () = |values| Host::of(values);
            ['a: 'h, T] &'a &[T]: source -> () = |values| Host::of(values);
            ['a: 'h, T] &'a &mut [T]: source -> () = |values| Host::of(values);
            ['a: 'h, T, const N: usize] &'a [T; N]: source -> () = |values| Host::of(values);
            ['a: 'h, T] &'a Vec<T>: source -> () = |values| Host::of(values);
            ['a: 'h, T] &'a &Vec<T>: source -> () = |values| Host::of(values);
            ['a: 'h, T] &'a Box<[T]>: source -> () = |values| Host::of(values);
            ['a: 'h, T] &'a Arc<[T]>: source -> () = |values| Host::of(values);
            ['a: 'h, T] &'a mut [T]: source target output -> () = |values| Host::of_mut(values);
            ['a: 'h, T] &'a mut &mut [T]: target output -> () = |values| Host::of_mut(values);
            ['a: 'h, T, const N: usize] &'a mut [T; N]: target output -> () = |values| Host::of_mut(values);
            ['a: 'h, T] &'a mut Vec<T>: source target output -> () = |values| Host::of_mut(values);
            ['a: 'h, T] &'a mut Box<[T]>: target output -> () = |values| Host::of_mut(values);
            ['a: 'h, T] &'a Pinned<T>: source -> () = |buffer| pinned!(buffer, Read);
            ['a: 'h, T] &'a PinnedView<'_, T>: source -> () = |buffer| pinned!(buffer, Read);
            ['a: 'h, T] PinnedView<'a, T>: source -> () = |buffer| pinned!(buffer, Read);
            ['a: 'h, T] &'a PinnedViewMut<'_, T>: source -> () = |buffer| pinned!(buffer, Read);
            ['a: 'h, T] &'a mut Pinned<T>: target output -> () = |buffer| pinned!(buffer, Write);
            ['a: 'h, T] &'a mut PinnedViewMut<'_, T>: target output -> () = |buffer| pinned!(buffer, Write);
            ['a: 'h, T] PinnedViewMut<'a, T>: target -> () = |buffer| pinned!(buffer, Write);
            [T] Vec<T>: source target owned -> Self = |values| Host::owning(values, |values| Host::of_mut(values));
            [T] Box<[T]>: source target owned -> Self = |values| Host::owning(values, |values| Host::of_mut(values));
            [T] Arc<[T]>: source owned -> Self = |values| Host::owning(values, |values| Host::of(values));
            [T] Pinned<T>: source target owned -> Self = |buffer| Host::owning(buffer, |buffer| pinned!(buffer, Write));
        }

        #[cfg(feature = "ndarray")]
        $implement! {
            ['a: 'h, T, S: ndarray::Data<Elem = T>, D: ndarray::Dimension] &'a ndarray::ArrayBase<S, D>: source -> () =
                |array| array.as_slice().map_or(Host { is_scattered: true, ..Host::of::<T>(&[]) }, Host::of);
            ['a: 'h, T, S: ndarray::DataMut<Elem = T>, D: ndarray::Dimension] &'a mut ndarray::ArrayBase<S, D>: target output -> () =
                |array| array.as_slice_mut().map_or(Host { is_scattered: true, ..Host::of::<T>(&[]) }, Host::of_mut);
        }
    };
}

pub(crate) use each_host_memory;

each_host_memory!(host_memory);

#[cfg(test)]
mod tests {
    use super::*;

    /// Only Miri sees a `Box` move under its pointers, but the address of an array shows any move.
    #[test]
    fn an_owned_buffer_is_lent_only_once_it_has_stopped_moving() {
        let check = || {
            let host = Host::owning([7u8; 64], |bytes| Host::of_mut(bytes));
            let kept = host.take_back().unwrap().downcast::<[u8; 64]>().unwrap();
            assert_eq!(host.address, kept.as_ptr().addr());
        };
        // The custody's lock is the model checker's here.
        shuttle::check_random(check, 1);
    }
}
