//! The CUDA back end, on the device's primary context, which other libraries share.

#[macro_use]
pub mod driver;

mod graph;
pub mod module;
mod slots;
mod steps;
mod tensor_map;

use std::ffi::{CStr, c_void};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use warplend_device::abi::Header;

use super::Variant;
use super::{
    Address, Backend, Operation, RawEvent, RawStream, Refusal, Resources, Space, Step, Ticket,
};
use crate::launch::Kernel;
use crate::sync::lock;
use crate::{DeviceInfo, Error, ErrorKind, Priority, Result};
use slots::{Guarded, Origin};

pub struct Cuda {
    info: DeviceInfo,
    ordinal: usize,
    context: usize,
    /// Whether the driver can run a graph's loops itself.
    has_loops: bool,
    streams: Mutex<Vec<RawStream>>,
    /// For set-up and for capturing graphs.
    private_stream: RawStream,
    builtins: OnceLock<steps::Builtins>,
    slots: Guarded,
}

impl RawStream {
    fn cuda(self) -> sys::CUstream {
        self.0 as _
    }
}

impl RawEvent {
    fn cuda(self) -> sys::CUevent {
        self.0 as _
    }
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self> {
        let unavailable = |message: String| Error::new(ErrorKind::Unavailable, message);
        let driver = driver::driver().map_err(|why| unavailable(why.to_owned()))?;
        if ordinal >= driver.devices {
            return Err(unavailable(format!(
                "there is no GPU {ordinal}: the driver sees {}, numbered from 0",
                driver.devices
            )));
        }
        // SAFETY: plain queries of a device that exists. The name's buffer keeps its last zero.
        let (info, context) = unsafe {
            let device = cuda_get!(cuDeviceGet(ordinal as i32))?;
            let attribute =
                |which| cuda_get!(cuDeviceGetAttribute(which, device)).map(|value| value as u32);
            let mut name = [0; 256];
            cuda!(cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
            let name = CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned();
            let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            if (major, minor) < (7, 5) {
                return Err(unavailable(format!(
                    "the {name} is sm_{major}{minor}, and warplend needs sm_75; use a newer GPU, or the CPU"
                )));
            }
            let info = DeviceInfo {
                name,
                ordinal: Some(ordinal),
                compute_capability: Some((major, minor)),
                driver_version: Some(driver.version),
                multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                threads_per_multiprocessor: attribute(
                    Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                )?,
                max_shared_bytes: attribute(
                    Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                )? as usize,
                memory_bytes: cuda_get!(cuDeviceTotalMem_v2(device))?,
            };
            // It is never released, since loaded kernels live as long as the process.
            (info, cuda_get!(cuDevicePrimaryCtxRetain(device))? as usize)
        };
        let (streams, builtins, slots) = Default::default();
        let has_loops =
            driver.version >= (12, 4) && std::env::var_os("WARPLEND_HOST_LOOPS").is_none();
        let mut cuda = Self {
            info,
            ordinal,
            context,
            has_loops,
            streams,
            private_stream: RawStream(0),
            builtins,
            slots,
        };
        cuda.private_stream = cuda.new_stream(Priority::Normal)?;
        cuda.builtins()?;
        Ok(cuda)
    }

    pub fn context(&self) -> *mut c_void {
        self.context as _
    }

    /// Makes the context current on this thread.
    #[inline]
    pub fn enter(&self) -> Result<()> {
        // SAFETY: the context is retained for good.
        unsafe {
            if cuda_get!(cuCtxGetCurrent())? as usize == self.context {
                Ok(())
            } else {
                cuda!(cuCtxSetCurrent(self.context as _))
            }
        }
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let _ = self.enter();
        for stream in lock(&self.streams).iter() {
            // SAFETY: the stream is ours, and is not used again.
            let _ = unsafe { cuda!(cuStreamDestroy_v2(stream.cuda())) };
        }
        std::mem::take(self.slots.0.get_mut()).free(self);
    }
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn another(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Self::open(self.ordinal)?))
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<Option<Address>> {
        self.enter()?;
        // SAFETY: only allocates. With unified addressing, pinned memory has one address everywhere.
        let allocated = unsafe {
            match space {
                Space::Device => cuda_get!(cuMemAlloc_v2(bytes)).map(|address| address as Address),
                Space::Pinned => cuda_get!(cuMemHostAlloc(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP))
                    .map(|pointer| pointer.expose_provenance()),
            }
        };
        match allocated {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
            other => other.map(Some),
        }
    }

    unsafe fn free(&self, space: Space, address: Address, _: usize) {
        // SAFETY: the caller promises that the memory is ours and unused.
        let _ = self.enter().and_then(|()| unsafe {
            match space {
                Space::Device => cuda!(cuMemFree_v2(address as _)),
                Space::Pinned => cuda!(cuMemFreeHost(address as _)),
            }
        });
    }

    unsafe fn set_pinned(&self, address: Address, bytes: Option<usize>) -> Result<()> {
        self.enter()?;
        // SAFETY: the caller keeps the memory allocated.
        unsafe {
            match bytes {
                Some(bytes) => cuda!(cuMemHostRegister_v2(address as _, bytes, 0)),
                None => cuda!(cuMemHostUnregister(address as _)),
            }
        }
    }

    fn new_stream(&self, priority: Priority) -> Result<RawStream> {
        self.enter()?;
        // The driver clamps this to the range that the device has.
        let priority = if priority == Priority::High { -100 } else { 0 };
        // SAFETY: only creates a stream.
        let stream = RawStream(unsafe {
            cuda_get!(cuStreamCreateWithPriority(
                sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32,
                priority
            ))
        }? as usize);
        lock(&self.streams).push(stream);
        Ok(stream)
    }

    fn new_event(&self, is_timed: bool) -> Result<RawEvent> {
        self.enter()?;
        let flags = if is_timed { 0 } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        // SAFETY: only creates an event.
        Ok(RawEvent(unsafe { cuda_get!(cuEventCreate(flags)) }? as usize))
    }

    unsafe fn destroy_event(&self, event: RawEvent) {
        // SAFETY: the caller is done with the event.
        let _ = self.enter().and_then(|()| unsafe { cuda!(cuEventDestroy_v2(event.cuda())) });
    }

    fn record(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        self.enter()?;
        // SAFETY: the runtime uses only live streams and events.
        unsafe { cuda!(cuEventRecord(event.cuda(), stream.cuda())) }
    }

    fn order_after(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        self.enter()?;
        // SAFETY: the runtime uses only live streams and events.
        unsafe { cuda!(cuStreamWaitEvent(stream.cuda(), event.cuda(), 0)) }
    }

    fn has_happened(&self, event: RawEvent) -> Result<bool> {
        self.enter()?;
        // SAFETY: the runtime uses only live events.
        match unsafe { sys::cuEventQuery(event.cuda()) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => driver::check(status, "cuEventQuery").map(|()| true),
        }
    }

    fn wait_for_event(&self, event: RawEvent) -> Result<()> {
        self.enter()?;
        // SAFETY: the runtime uses only live events.
        unsafe { cuda!(cuEventSynchronize(event.cuda())) }
    }

    fn wait_for_stream(&self, stream: RawStream) -> Result<()> {
        self.enter()?;
        // SAFETY: the runtime uses only live streams.
        unsafe { cuda!(cuStreamSynchronize(stream.cuda())) }
    }

    fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        self.enter()?;
        // SAFETY: the runtime uses only live events.
        let milliseconds = unsafe { cuda_get!(cuEventElapsedTime(start.cuda(), end.cuda())) }?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds).max(0.0) / 1e3))
    }

    #[inline]
    fn resources(&self, kernel: &'static Kernel, variant: Variant) -> Result<Resources> {
        Ok(self.function(kernel, variant)?.resources)
    }

    fn resident_blocks(
        &self,
        kernel: &'static Kernel,
        variant: Variant,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<u32> {
        let function = self.function(kernel, variant)?;
        self.enter()?;
        // SAFETY: a query of a loaded function.
        let each = unsafe {
            cuda_get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                function.raw(),
                threads as i32,
                shared_bytes
            ))
        }?;
        Ok(each as u32 * self.info.multiprocessors)
    }

    unsafe fn submit(
        &self,
        stream: RawStream,
        operation: Operation<'_>,
        token: Option<Address>,
    ) -> Result<Option<Ticket>, Refusal> {
        unsafe extern "C" fn call(function: *mut c_void) {
            // SAFETY: this is the box made below, and the driver calls this once.
            (unsafe { Box::from_raw(function.cast::<Box<dyn FnOnce() + Send>>()) })();
        }
        // A plain launch asks for the context only if it fails without.
        if token.is_some() || !matches!(operation, Operation::Step(Step::Launch(_))) {
            self.enter()?;
        }
        // SAFETY: the caller promises what the operation names. A slot outlives its launch.
        unsafe {
            match operation {
                Operation::Step(Step::Launch(call)) => {
                    self.with_slot(stream, Origin::Kernel(call.kernel), |state| {
                        if let Some(token) = token {
                            self.gate(stream, state, token)?;
                        }
                        let header = Header {
                            state: state as u64,
                            tag: 0,
                            cancellable: token.is_some().into(),
                        };
                        let mut launch = || self.launch(stream, call, header, false);
                        Ok(launch().or_else(|_| self.enter().and_then(|()| launch()))?)
                    })
                }
                // A fill may take several kernels.
                Operation::Step(step @ Step::Fill { .. }) => {
                    self.move_data(stream, step).map(|()| None).map_err(Refusal::halfway)
                }
                Operation::Step(step) => Ok(self.move_data(stream, step).map(|()| None)?),
                Operation::Replay(program) => {
                    self.with_slot(stream, Origin::Program(program.clone()), |state| {
                        self.replay(stream, program, state, token)
                    })
                }
                Operation::Host(function) => cuda!(cuLaunchHostFunc(
                    stream.cuda(),
                    Some(call),
                    Box::into_raw(Box::new(function)).cast()
                ))
                .map(|()| None)
                .map_err(Refusal::from),
            }
        }
    }

    unsafe fn collect(&self, ticket: Ticket) -> Option<Error> {
        // SAFETY: the caller holds the device's lock.
        unsafe { &mut *self.slots.0.get() }.collect(ticket)
    }
}
