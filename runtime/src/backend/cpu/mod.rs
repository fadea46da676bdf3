//! The CPU back end.

mod queue;
mod steps;

use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::{Address, Backend, Operation, RawEvent, RawStream, Refusal, Resources, Space, Ticket};
use crate::launch::Kernel;
use crate::sync::modelled::{Mutex, lock, thread};
use crate::{DeviceInfo, Error, ErrorKind, Priority, Result, helpers};
use queue::{Job, Point, Queue};

/// An H100's, so that what runs here runs there.
const SHARED_BYTES: usize = 227 << 10;
/// The threads of a cooperative launch are all fibers of one thread.
const RESIDENT_THREADS: u32 = 8192;
const ALIGNMENT: usize = 256;

pub struct Cpu {
    info: DeviceInfo,
    is_checked: bool,
    queues: Mutex<Vec<Arc<Queue>>>,
    events: Mutex<Events>,
    tickets: AtomicUsize,
    failures: Failures,
}

type Failures = Arc<Mutex<HashMap<usize, Error>>>;

#[derive(Default)]
struct Events {
    /// Whether each is timed, and where it was last recorded.
    all: Vec<(bool, Option<Point>)>,
    free: Vec<usize>,
}

/// The machine's memory, where the system tells it.
pub fn host_memory_bytes() -> usize {
    let total = |text: String| {
        text.lines().find_map(|line| {
            line.strip_prefix("MemTotal:")?.trim().strip_suffix(" kB")?.parse::<usize>().ok()
        })
    };
    std::fs::read_to_string("/proc/meminfo").ok().and_then(total).map_or(64 << 30, |kib| kib << 10)
}

impl Cpu {
    pub fn new(is_checked: bool) -> Self {
        let info = DeviceInfo {
            name: format!(
                "CPU ({} threads{})",
                helpers::cores(),
                if is_checked { ", checked" } else { "" }
            ),
            ordinal: None,
            compute_capability: None,
            driver_version: None,
            multiprocessors: helpers::cores() as u32,
            threads_per_multiprocessor: RESIDENT_THREADS,
            max_shared_bytes: SHARED_BYTES,
            memory_bytes: host_memory_bytes(),
        };
        let (queues, events, tickets, failures) = Default::default();
        Self { info, is_checked, queues, events, tickets, failures }
    }

    pub fn is_checked(&self) -> bool {
        self.is_checked
    }

    /// A stream with no thread. Its work runs, one block after another, in whoever waits for it.
    pub fn new_inline_stream(&self) -> RawStream {
        self.add(Queue::new(self.is_checked, true, Arc::clone(&self.failures)))
    }

    fn add(&self, queue: Arc<Queue>) -> RawStream {
        let mut queues = lock(&self.queues);
        queues.push(queue);
        RawStream(queues.len() - 1)
    }

    fn queue(&self, stream: RawStream) -> Arc<Queue> {
        Arc::clone(&lock(&self.queues)[stream.0])
    }

    fn point(&self, event: RawEvent) -> Option<Point> {
        lock(&self.events).all[event.0].1.clone()
    }
}

impl Drop for Cpu {
    fn drop(&mut self) {
        lock(&self.queues).iter().for_each(|queue| queue.close());
    }
}

/// Allocating at the usual alignment lets the system hand out zero pages without touching them.
fn padded(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.checked_add(ALIGNMENT)?, align_of::<usize>()).ok()
}

impl Backend for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn another(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Self::new(self.is_checked)))
    }

    fn allocate(&self, _: Space, bytes: usize) -> Result<Option<Address>> {
        // SAFETY: the layout is not empty.
        let start = padded(bytes)
            .map(|layout| unsafe { alloc::alloc_zeroed(layout) })
            .filter(|start| !start.is_null());
        Ok(start.map(|start| {
            let gap = ALIGNMENT - start.addr() % ALIGNMENT;
            // SAFETY: the gap is at least a word, and its last word is aligned.
            unsafe { start.add(gap).cast::<usize>().sub(1).write(gap) };
            start.expose_provenance() + gap
        }))
    }

    unsafe fn free(&self, _: Space, address: Address, bytes: usize) {
        let aligned = address as *mut u8;
        if let Some(layout) = padded(bytes) {
            // SAFETY: `allocate` left the gap before the memory, and used this layout.
            unsafe { alloc::dealloc(aligned.sub(aligned.cast::<usize>().sub(1).read()), layout) };
        }
    }

    unsafe fn set_pinned(&self, _: Address, _: Option<usize>) -> Result<()> {
        Ok(())
    }

    fn new_stream(&self, _: Priority) -> Result<RawStream> {
        let queue = Queue::new(self.is_checked, false, Arc::clone(&self.failures));
        let served = Arc::clone(&queue);
        thread::Builder::new()
            .name("warplend-stream".into())
            .spawn(move || served.serve())
            .map_err(|cause| {
                Error::new(
                    ErrorKind::Driver,
                    format!("cannot start a thread for a stream ({cause}); use fewer streams"),
                )
            })?;
        Ok(self.add(queue))
    }

    fn new_event(&self, is_timed: bool) -> Result<RawEvent> {
        let mut events = lock(&self.events);
        let index = events.free.pop().unwrap_or(events.all.len());
        if index == events.all.len() {
            events.all.push((is_timed, None));
        }
        events.all[index].0 = is_timed;
        Ok(RawEvent(index))
    }

    unsafe fn destroy_event(&self, event: RawEvent) {
        let mut events = lock(&self.events);
        events.all[event.0].1 = None;
        events.free.push(event.0);
    }

    fn record(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        let (queue, mut events) = (self.queue(stream), lock(&self.events));
        let (is_timed, point) = &mut events.all[event.0];
        *point = Some(queue.end(*is_timed));
        Ok(())
    }

    fn order_after(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        if let Some(point) = self.point(event) {
            self.queue(stream).push(Job::Wait(point));
        }
        Ok(())
    }

    fn has_happened(&self, event: RawEvent) -> Result<bool> {
        Ok(self.point(event).is_none_or(|point| point.is_reached()))
    }

    fn wait_for_event(&self, event: RawEvent) -> Result<()> {
        self.point(event).inspect(Point::wait);
        Ok(())
    }

    fn wait_for_stream(&self, stream: RawStream) -> Result<()> {
        self.queue(stream).end(false).wait();
        Ok(())
    }

    fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        let [start, end] = [start, end].map(|event| self.point(event)?.time());
        Ok(start
            .zip(end)
            .map_or(Duration::ZERO, |(start, end)| end.saturating_duration_since(start)))
    }

    fn resources(&self, kernel: &'static Kernel, _: super::Variant) -> Result<Resources> {
        if kernel.spec.cpu.is_none() {
            let name = kernel.spec.name;
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!(
                    "`{name}` is written for a particular GPU, and cannot run on the CPU; use a GPU, or a kernel with no `arch`"
                ),
            ));
        }
        Ok(Resources { max_threads: 1024, max_shared_bytes: SHARED_BYTES, ..Resources::default() })
    }

    fn resident_blocks(
        &self,
        _: &'static Kernel,
        _: super::Variant,
        threads: u32,
        _: usize,
    ) -> Result<u32> {
        Ok(RESIDENT_THREADS / threads.max(32))
    }

    unsafe fn submit(
        &self,
        stream: RawStream,
        operation: Operation<'_>,
        token: Option<Address>,
    ) -> Result<Option<Ticket>, Refusal> {
        let ticket = self.tickets.fetch_add(1, Ordering::Relaxed);
        self.queue(stream).push(match operation {
            Operation::Step(step) => Job::Step(step.clone(), token, ticket),
            Operation::Replay(program) => Job::Replay(Arc::clone(program), token, ticket),
            Operation::Host(function) => Job::Host(function),
        });
        Ok(Some(Ticket(ticket)))
    }

    unsafe fn collect(&self, ticket: Ticket) -> Option<Error> {
        let mut failures = lock(&self.failures);
        if failures.is_empty() { None } else { failures.remove(&ticket.0) }
    }
}
