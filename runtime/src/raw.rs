//! Ways out to other CUDA libraries, such as cudarc and cuBLAS.
//!
//! A GPU's device uses its primary context, as those do, so addresses and streams pass freely.

use std::ffi::c_void;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use crate::backend::cuda::Cuda;
use crate::backend::{RawStream, Space};
use crate::memory::{Allocation, Region, bytes_of};
use crate::order::{LaneKind, Work};
use crate::{Completion, Device, DeviceBuffer, Error, ErrorKind, Pod, Result, Stream};

pub use crate::order::Access;
#[doc(hidden)]
pub use crate::{
    expr::{Consumer, Generated, KernelCache, Program, held::Hold},
    helpers::fan_out,
};

/// Keeps the memory of a device buffer or scalar alive, without borrowing it.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Allocation>);

impl Handle {
    /// The memory's address on the device.
    pub fn address(&self) -> u64 {
        self.0.address as u64
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Handle {}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {:#x}", self.0.bytes, self.0.address)
    }
}

/// The driver's own handles of a stream.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CudaStream {
    /// A `CUstream`.
    pub stream: *mut c_void,
    /// A `CUcontext`.
    pub context: *mut c_void,
}

fn cuda_of(device: &Device) -> Result<&Cuda> {
    device.backend_as().ok_or_else(|| {
        Error::new(
            ErrorKind::Unsupported,
            "CUDA's handles exist only on a GPU, and this device is the CPU; use `Device::cuda`",
        )
    })
}

/// Lets `queue` put another library's work on the stream, ordered like a launch that uses `buffers`.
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
    crate::expr::held::release();
    let (device, cuda) = (stream.device(), cuda_of(stream.device())?);
    buffers.iter().try_for_each(|(handle, _)| Region::whole(&handle.0).check_device(device))?;
    let touches: Vec<_> =
        buffers.iter().map(|(handle, access)| Region::whole(&handle.0).touch(*access)).collect();
    // Marks around the work: the first makes its waits, and the second stands for its end.
    let mark = || Work::new("foreign work", None, &touches);
    // SAFETY: there is no operation.
    unsafe { stream.enqueue_part(mark()) }?;
    let raw = device.lock().lanes[stream.lane()].raw;
    cuda.enter()?;
    let handles = CudaStream { stream: raw.0 as _, context: cuda.context() };
    // What was queued before a panic uses the buffers too.
    let queued = panic::catch_unwind(AssertUnwindSafe(|| queue(handles)));
    // SAFETY: there is no operation.
    let claim = unsafe { stream.enqueue(mark()) };
    queued.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
    Ok(Completion::new(Some(claim?)))
}

/// Uses another library's `CUstream`. Work that either side queues on it runs in order.
///
/// # Safety
/// The stream is of the device's primary context, and is valid while `owner` lives, which is as
/// long as the device does.
pub unsafe fn adopt_stream(
    device: &Device,
    stream: *mut c_void,
    owner: impl Send + 'static,
) -> Result<Stream> {
    cuda_of(device)?;
    device.lock().foreign_streams.push(Box::new(owner));
    Ok(Stream::over(device, RawStream(stream as usize), LaneKind::Foreign))
}

/// Uses another library's device memory, which is ready once the work queued on `stream` has ended.
///
/// `owner` is dropped after the buffer, and after all work on it.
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
    cuda_of(stream.device())?;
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
        stream.enqueue_part(Work::new(
            "foreign work",
            None,
            &[Region::whole(&allocation).touch(Access::Overwrite)],
        ))?;
        Ok(DeviceBuffer::new(allocation))
    }
}
