//! The CUDA back end, on the device's primary context, which other libraries share.

#[macro_use]
mod driver;

mod commands;
mod gpu;
mod graph;
mod module;
mod replay;
mod slots;
mod sys;
mod tensor_map;

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use warplend_device::abi::Header;

use super::{
    Address, Backend, DeviceInfo, Kernel, Operation, RawEvent, RawStream, Refusal, Resources,
    Space, Step, StreamKind, Ticket, Tiling, Variant,
};
use crate::error::{Error, ErrorKind, Result};
use crate::patience::Patience;
use crate::sync::lock;
use commands::{OnStream, Sink};
use gpu::Gpu;
use slots::{Origin, Page};

pub(super) use module::Loaded;
pub(super) use replay::Instance;

/// The driver's own waits either spin for good, or wake a quarter of a millisecond late. A sleep
/// between polls costs a wait some 30 microseconds, which is little after this long.
const SPIN: Duration = Duration::from_millis(2);

pub struct Cuda {
    gpu: &'static Gpu,
    streams: Mutex<Vec<RawStream>>,
    /// For set-up and for frees. It never holds work for long.
    private_stream: RawStream,
    pages: Mutex<Vec<Page>>,
}

/// How many GPUs there are. Without a usable driver, none.
pub fn device_count() -> usize {
    driver::driver().map_or(0, |driver| driver.devices)
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self> {
        let mut cuda = Self {
            gpu: Gpu::get(ordinal)?,
            streams: Mutex::default(),
            private_stream: RawStream(0),
            pages: Mutex::default(),
        };
        cuda.private_stream = cuda.new_stream(StreamKind::Normal)?;
        Ok(cuda)
    }

    /// `cuMemFree` would wait for all of the GPU's work, and stop every other thread meanwhile.
    ///
    /// # Safety
    /// As for `Backend::free`.
    unsafe fn free_on_device(&self, address: Address) -> Result<()> {
        let driver = self.gpu.enter()?;
        // SAFETY: the caller promises that the memory is ours and unused.
        unsafe {
            if !self.gpu.can_free_on_streams {
                return call!(driver, cuMemFree_v2(address));
            }
            call!(driver, cuMemFreeAsync(address, self.private_stream.0))?;
        }
        self.wait_for_stream(self.private_stream)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        for page in std::mem::take(&mut *lock(&self.pages)) {
            page.free(self);
        }
        let Ok(driver) = self.gpu.enter() else { return };
        for stream in lock(&self.streams).iter() {
            // SAFETY: the stream is ours, and is not used again.
            let _ = unsafe { call!(driver, cuStreamDestroy_v2(stream.0)) };
        }
    }
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.gpu.info
    }

    fn another(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Self::open(self.gpu.ordinal)?))
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<Option<Address>> {
        let driver = self.gpu.enter()?;
        // SAFETY: only allocates. With unified addressing, pinned memory has one address everywhere.
        let allocated = unsafe {
            match space {
                Space::Device => get!(driver, cuMemAlloc_v2(bytes)),
                Space::Pinned => get!(driver, cuMemHostAlloc(bytes, sys::HOST_ALLOC_DEVICE_MAP)),
            }
        };
        match allocated {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
            other => other.map(Some),
        }
    }

    unsafe fn free(&self, space: Space, address: Address, _: usize) {
        // SAFETY: the caller promises that the memory is ours and unused.
        let _ = self.gpu.enter().and_then(|driver| unsafe {
            match space {
                Space::Device => self.free_on_device(address),
                Space::Pinned => call!(driver, cuMemFreeHost(address)),
            }
        });
    }

    unsafe fn set_pinned(&self, address: Address, bytes: Option<usize>) -> Result<()> {
        let driver = self.gpu.enter()?;
        // SAFETY: the caller keeps the memory allocated.
        unsafe {
            match bytes {
                Some(bytes) => call!(driver, cuMemHostRegister_v2(address, bytes, 0)),
                None => call!(driver, cuMemHostUnregister(address)),
            }
        }
    }

    fn new_stream(&self, kind: StreamKind) -> Result<RawStream> {
        let driver = self.gpu.enter()?;
        // The driver clamps this to the range that the device has.
        let priority = if kind == StreamKind::Urgent { -100 } else { 0 };
        // SAFETY: only creates a stream.
        let stream = RawStream(unsafe {
            get!(driver, cuStreamCreateWithPriority(sys::STREAM_NON_BLOCKING, priority))
        }?);
        lock(&self.streams).push(stream);
        Ok(stream)
    }

    #[inline]
    fn places_for(&self, operation: &Operation<'_>, is_cancellable: bool) -> u32 {
        let gate = u32::from(is_cancellable);
        match operation {
            Operation::Step(step) => self.gpu.places_for(step) + gate,
            // The graph, and the kernels that prepare its state and move its report.
            Operation::Replay(_) => 3 + gate,
            Operation::Host(_) | Operation::Wait(_) => 0,
        }
    }

    fn new_event(&self, is_timed: bool) -> Result<RawEvent> {
        let driver = self.gpu.enter()?;
        let flags = if is_timed { 0 } else { sys::EVENT_DISABLE_TIMING };
        // SAFETY: only creates an event.
        unsafe { get!(driver, cuEventCreate(flags)) }.map(RawEvent)
    }

    unsafe fn destroy_event(&self, event: RawEvent) {
        // SAFETY: the caller is done with the event.
        let _ = self.gpu.enter().and_then(|it| unsafe { call!(it, cuEventDestroy_v2(event.0)) });
    }

    fn record(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        let driver = self.gpu.enter()?;
        // SAFETY: the runtime uses only live streams and events.
        unsafe { call!(driver, cuEventRecord(event.0, stream.0)) }
    }

    fn order_after(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        let driver = self.gpu.enter()?;
        // SAFETY: the runtime uses only live streams and events.
        unsafe { call!(driver, cuStreamWaitEvent(stream.0, event.0, 0)) }
    }

    fn has_happened(&self, event: RawEvent) -> Result<bool> {
        let driver = self.gpu.enter()?;
        // SAFETY: the runtime uses only live events.
        match unsafe { (driver.functions.cuEventQuery)(event.0) } {
            sys::NOT_READY => Ok(false),
            // SAFETY: as above. Only a wait, which now ends at once, shows what kernels have printed.
            _ if self.gpu.prints.load(Relaxed) => unsafe {
                call!(driver, cuEventSynchronize(event.0)).map(|()| true)
            },
            status => driver.check(status, "cuEventQuery").map(|()| true),
        }
    }

    fn wait_for_event(&self, event: RawEvent) -> Result<()> {
        let patience = Patience::spinning_for(SPIN);
        while !self.has_happened(event)? {
            patience.pause();
        }
        Ok(())
    }

    fn wait_for_stream(&self, stream: RawStream) -> Result<()> {
        let driver = self.gpu.enter()?;
        // SAFETY: the runtime uses only live streams.
        unsafe { call!(driver, cuStreamSynchronize(stream.0)) }
    }

    fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        let driver = self.gpu.enter()?;
        // SAFETY: the runtime uses only live events.
        let milliseconds: f32 = unsafe { get!(driver, cuEventElapsedTime(start.0, end.0)) }?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds).max(0.0) / 1e3))
    }

    #[inline]
    fn resources(&self, kernel: &'static Kernel, variant: Variant) -> Result<Resources> {
        Ok(self.gpu.function(kernel, variant)?.resources)
    }

    fn resident_blocks(
        &self,
        kernel: &'static Kernel,
        variant: Variant,
        threads: [u32; 3],
        shared_bytes: usize,
    ) -> Result<u32> {
        let function = self.gpu.function(kernel, variant)?.handle;
        let driver = self.gpu.enter()?;
        let Some(cluster) = kernel.spec.cluster else {
            let size = threads.into_iter().fold(1, u32::saturating_mul) as i32;
            // SAFETY: a query of a loaded function.
            let each: i32 = unsafe {
                get!(
                    driver,
                    cuOccupancyMaxActiveBlocksPerMultiprocessor(function, size, shared_bytes)
                )
            }?;
            return Ok(each as u32 * self.gpu.info.multiprocessors);
        };
        // A cluster must fit in one group of multiprocessors, so some of them may stay empty.
        let config = sys::LaunchConfig {
            blocks: cluster,
            threads,
            shared_bytes: shared_bytes as u32,
            stream: self.private_stream.0,
            attribute: &sys::LaunchAttribute::cluster(cluster),
            attributes: 1,
        };
        // SAFETY: a query of a loaded function.
        let clusters: i32 =
            unsafe { get!(driver, cuOccupancyMaxActiveClusters(function, &config)) }?;
        Ok(clusters as u32 * cluster.iter().product::<u32>())
    }

    fn load_all_variants(&self) -> Result<()> {
        self.gpu.load_all_variants()
    }

    fn encode_tensor_map(&self, at: Address, element: usize, tiling: Tiling) -> Result<[u64; 16]> {
        tensor_map::encode(self.gpu, at, element, tiling)
    }

    fn cuda_context(&self) -> Result<*mut c_void> {
        self.gpu.enter().map(|_| self.gpu.context as _)
    }

    fn reach_peer(&self, ordinal: usize) -> Result<()> {
        self.gpu.reach_peer(Gpu::get(ordinal)?)
    }

    fn new_tickets(&self) -> Result<Vec<Ticket>> {
        let page = Page::new(self)?;
        let tickets = page.tickets().collect();
        lock(&self.pages).push(page);
        Ok(tickets)
    }

    unsafe fn submit(
        &self,
        stream: RawStream,
        operation: Operation<'_>,
        token: Option<Address>,
        ticket: Option<Ticket>,
    ) -> Result<(), Refusal> {
        unsafe extern "C" fn run(function: *mut c_void) {
            // SAFETY: this is the box made below, and the driver calls this once.
            (unsafe { Box::from_raw(function.cast::<Box<dyn FnOnce() + Send>>()) })();
        }
        let gpu = self.gpu;
        let mut sink = OnStream { gpu, stream };
        // A plain launch asks for the context only if it fails without.
        if token.is_some() || !matches!(operation, Operation::Step(Step::Launch(_))) {
            gpu.enter()?;
        }
        // SAFETY: the caller promises what the operation names, and the ticket.
        unsafe {
            match operation {
                Operation::Step(Step::Launch(call)) => {
                    slots::with_state(ticket, sink, Origin::Kernel(call.kernel), |state| {
                        if let Some(token) = token {
                            sink.builtin(gpu.builtins()?.gate, 1, [state, token])?;
                        }
                        let cancellable = token.is_some().into();
                        let header = Header { state: state as u64, tag: 0, cancellable };
                        let mut launch = || sink.launch(call, header, false);
                        Ok(launch().or_else(|_| gpu.enter().and_then(|_| launch()))?)
                    })
                }
                Operation::Step(step) => sink.move_data(step).map_err(|error| Refusal {
                    error,
                    has_written: matches!(step, Step::Fill { .. }) || gpu.places_for(step) > 1,
                }),
                Operation::Replay(program) => {
                    let origin = Origin::Graph(program.kernels.clone());
                    slots::with_state(ticket, sink, origin, |state| {
                        replay::replay(sink, program, state, token)
                    })
                }
                Operation::Host(function) => {
                    let function = Box::into_raw(Box::new(function)).cast();
                    Ok(call!(gpu.driver, cuLaunchHostFunc(stream.0, run, function))?)
                }
                Operation::Wait(_) => unreachable!("`Holding` keeps it"),
            }
        }
    }

    #[inline]
    unsafe fn collect(&self, ticket: Ticket) -> Option<Error> {
        // SAFETY: the caller promises that the ticket's work has ended.
        unsafe { slots::collect(ticket) }
    }
}
