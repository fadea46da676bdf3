//! Ways out to other CUDA libraries, such as cudarc and cuBLAS.
//!
//! You need this module only to share memory or streams with such a library. warplend orders work
//! by the buffers that it uses, and cannot see what another library does. So you state that
//! yourself, which is why the functions are `unsafe`.
//!
//! - [`with_cuda`] lets the library work on warplend's stream and buffers.
//! - [`adopt_stream`] and [`adopt_buffer`] let warplend work on the library's.
//!
//! A GPU's device uses its primary context, as those libraries do, so addresses and streams pass
//! freely. On the CPU, all three functions give an error of kind `Unsupported`.
//!
//! # Examples
//! ```
//! use warplend::prelude::*;
//! use warplend::raw::{self, Access, CudaStream};
//!
//! let stream = Device::auto()?.stream()?;
//! let x = stream.buffer_from(&[1.0f32, 2.0])?;
//! let handle = x.handle();
//! let call_library = |cuda: CudaStream| {
//!     println!("a library could read {:#x} on {:?}", handle.address(), cuda.stream);
//!     Ok(())
//! };
//! // SAFETY: the closure queues no work, and no other thread has the buffer.
//! let queued = unsafe { raw::with_cuda(&stream, &[(&handle, Access::Read)], call_library) };
//! assert_eq!(queued.is_ok(), stream.device().is_gpu());
//! # Ok::<(), warplend::Error>(())
//! ```
//!
//! # Cost
//! Nothing is copied. [`with_cuda`] makes the stream wait for earlier work on the buffers. The host
//! waits too only if that work depends on another device, or on a message.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use bytemuck::Pod;

use crate::backend::{PROGRESS, RawStream, Space};
use crate::device::Device;
use crate::dispatch::{Channel, Sealed};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Allocation, DeviceBuffer, Region, View, ViewMut, bytes_of};
use crate::order::Work;
use crate::queue::Stream;
use crate::transfer::Completion;

#[doc(hidden)]
pub use crate::dispatch::Hold;
#[doc(hidden)]
pub use crate::expr::{Consumer, Generated, Inputs, KernelCache, Program};
#[doc(hidden)]
pub use crate::helpers::fan_out;
pub use crate::memory::Handle;
#[doc(hidden)]
pub use crate::memory::{RangeHandle, Viewable, view_of};
pub use crate::order::Access;
#[doc(hidden)]
pub use crate::ptx::{Address, Builder, Comparison, Instruction, Label, Operand, Register, Type};
#[doc(hidden)]
pub use crate::transfer::{Promise, Snapshot};

/// The driver's own handles of a stream.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CudaStream {
    /// A `CUstream`.
    pub stream: *mut c_void,
    /// A `CUcontext`.
    pub context: *mut c_void,
}

/// Lets `queue` put another library's work on the stream, ordered like a launch that uses `buffers`.
///
/// # Errors
/// The call gives `Unsupported` on the CPU, `InvalidInput` if a buffer belongs to another device,
/// the error of `queue`, or a [device error](Device#errors). The wait fails if a buffer that is
/// read is [poisoned](Error#poison).
///
/// # Panics
/// A panic of `queue` is resumed, and what it had queued is still ordered.
///
/// # Safety
/// The work goes on that stream, and makes no other access to warplend's buffers than stated.
/// During the call, no other thread queues work that conflicts with it.
#[track_caller]
pub unsafe fn with_cuda(
    stream: &Stream,
    buffers: &[(&Handle, Access)],
    queue: impl FnOnce(CudaStream) -> Result<()>,
) -> Result<Completion<'static>> {
    let channel = stream.target().channel;
    let device = stream.device();
    device.backend().cuda_context()?;
    buffers.iter().try_for_each(|(handle, _)| Region::whole(&handle.0).check_device(device))?;
    let touches: Vec<_> =
        buffers.iter().map(|(handle, access)| Region::whole(&handle.0).touch(*access)).collect();
    // Marks around the work: the first makes its waits, and the second stands for its end.
    let mark = || Work::new("foreign work", None, &touches);
    // SAFETY: there is no operation.
    unsafe { channel.enqueue_part(mark()) }?;
    device.backend().wait_until_released(channel.raw());
    // That wait may have passed on another GPU's work, in its context.
    let context = device.backend().cuda_context()?;
    let handles = CudaStream { stream: channel.raw().0 as _, context };
    // What was queued before a panic uses the buffers too.
    let queued = panic::catch_unwind(AssertUnwindSafe(|| queue(handles)));
    // SAFETY: there is no operation.
    let claim = unsafe { channel.enqueue(mark()) };
    queued.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
    Ok(Completion::new(Some(claim?)))
}

/// Uses another library's `CUstream`. Work that either side queues on it runs in order.
///
/// # Errors
/// `Unsupported` on the CPU, or a [device error](Device#errors) if the driver cannot enter the
/// device's context.
///
/// # Safety
/// The stream is of the device's primary context, and is valid while `owner` lives, which is as
/// long as the device does.
pub unsafe fn adopt_stream(
    device: &Device,
    stream: *mut c_void,
    owner: impl Send + 'static,
) -> Result<Stream> {
    device.backend().cuda_context()?;
    device.order().ledger().foreign_streams.push(Box::new(owner));
    Ok(Stream::new(Channel::foreign(device, RawStream(stream as usize))))
}

/// Uses another library's device memory, which is ready once the work queued on `stream` has ended.
///
/// `owner` is dropped after the buffer, and after all work on it.
///
/// # Errors
/// `Unsupported` on the CPU, `InvalidInput` if `address` is null or not a multiple of 256,
/// `OutOfMemory` if `len` elements are more than can be addressed, or a [device
/// error](Device#errors). `owner` is then dropped.
///
/// # Safety
/// The memory holds `len` elements, and is valid while `owner` lives. Until then, the other library
/// uses it only through [`with_cuda`].
pub unsafe fn adopt_buffer<T: Pod>(
    stream: &Stream,
    address: u64,
    len: usize,
    owner: impl Send + 'static,
) -> Result<DeviceBuffer<T>> {
    stream.device().backend().cuda_context()?;
    if address == 0 || !address.is_multiple_of(256) {
        return Err(Error::invalid(format!(
            "the address {address:#x} is null or not a multiple of 256; adopt a whole allocation, and take a view of it"
        )));
    }
    // SAFETY: the caller promises the memory, and there is no operation.
    unsafe {
        let allocation = Arc::new(Allocation::adopt(
            stream.device(),
            Space::Device,
            address as usize,
            bytes_of::<T>(len)?,
            Box::new(owner),
        ));
        stream.target().channel.enqueue_part(Work::new(
            "foreign work",
            None,
            &[Region::whole(&allocation).touch(Access::Overwrite)],
        ))?;
        Ok(DeviceBuffer::new(allocation))
    }
}

impl Promise {
    /// Queues work that ends when it is kept, and as it is kept.
    ///
    /// # Errors
    /// `InvalidInput` if the stream belongs to another device. The wait gives the error that the
    /// promise is kept with, or `Cancelled` if it is dropped.
    #[track_caller]
    pub fn completion(&self, stream: &Stream) -> Result<Completion<'static>> {
        self.await_on(stream.target().channel)
    }

    /// Queues an upload of its [`bytes`](Self::bytes).
    ///
    /// # Errors
    /// `InvalidInput` if the stream or `to` belongs to another device, or `OutOfMemory` if there is
    /// too little pinned memory.
    #[track_caller]
    pub fn upload(&mut self, stream: &Stream, to: ViewMut<'_, u8>) -> Result<()> {
        self.upload_on(stream.target().channel, to.0.region)
    }
}

impl Snapshot {
    /// Queues a download into pinned memory.
    ///
    /// # Errors
    /// `InvalidInput` if `from` belongs to another device, or `OutOfMemory` if there is too little
    /// pinned memory.
    #[track_caller]
    pub fn take(stream: &Stream, from: View<'_, u8>) -> Result<Self> {
        Self::take_on(stream.target().channel, from.region)
    }
}

/// Notes that the user is about to get this error, so that no later wait gives it again.
#[doc(hidden)]
pub fn tell(error: Error) -> Error {
    error.given()
}

/// An error that the user has yet to be told of, so that a later wait gives it if nothing else does.
#[doc(hidden)]
pub fn untold_error(kind: ErrorKind, message: String) -> Error {
    Error::deferred(kind, message)
}

/// Makes this thread call `progress` whenever it waits for, or polls, work that a [`Promise`] holds up.
/// `progress` may poll completions and keep promises, but must queue no work.
#[doc(hidden)]
pub fn call_while_held(progress: fn()) {
    PROGRESS.set(Some(progress));
}
