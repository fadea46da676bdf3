//! The CPU back end.

mod queue;
mod steps;
mod workers;

use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::{
    Address, Backend, DeviceInfo, Kernel, Operation, RawEvent, RawStream, Refusal, Resources,
    Space, StreamKind, Ticket, host_memory_bytes,
};
use crate::error::{Error, ErrorKind, Result};
use crate::helpers;
use crate::sync::modelled::{Mutex, lock};
use queue::{Job, Point, Queue};
use workers::Workers;

/// An H100's, so that what runs here runs there.
const SHARED_BYTES: usize = 227 << 10;
/// The threads of a cooperative launch are all fibers of one thread.
const RESIDENT_THREADS: u32 = 8192;
const ALIGNMENT: usize = 256;
const TICKETS_AT_ONCE: usize = 1024;

pub struct Cpu {
    info: DeviceInfo,
    is_checked: bool,
    queues: Mutex<Vec<Arc<Queue>>>,
    events: Mutex<Events>,
    tickets: AtomicUsize,
    failures: Failures,
    workers: Arc<Workers>,
}

type Failures = Arc<Mutex<HashMap<usize, Error>>>;

#[derive(Default)]
struct Events {
    /// Whether each is timed, and where it was last recorded.
    all: Vec<(bool, Option<Point>)>,
    free: Vec<usize>,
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
        let (queues, events, tickets, failures, workers) = Default::default();
        Self { info, is_checked, queues, events, tickets, failures, workers }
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
        self.workers.close();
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

    fn works_in_place(&self) -> bool {
        // The checks are to show what a GPU would do with its copies.
        !self.is_checked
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

    fn new_stream(&self, kind: StreamKind) -> Result<RawStream> {
        let workers = (kind != StreamKind::Inline).then(|| Arc::clone(&self.workers));
        workers.iter().try_for_each(Workers::start_first)?;
        let mut queues = lock(&self.queues);
        queues.push(Queue::new(self.is_checked, workers, Arc::clone(&self.failures)));
        Ok(RawStream(queues.len() - 1))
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
        let queue = self.queue(stream);
        let mut events = lock(&self.events);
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
            let (cause, other) = match kernel.spec.foreign {
                true => ("is foreign PTX", "a `#[kernel]`"),
                false => ("is written for a particular GPU", "a kernel with no `arch`"),
            };
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("`{name}` {cause}, and cannot run on the CPU; use a GPU, or {other}"),
            ));
        }
        Ok(Resources { max_threads: 1024, max_shared_bytes: SHARED_BYTES, ..Resources::default() })
    }

    fn resident_blocks(
        &self,
        _: &'static Kernel,
        _: super::Variant,
        threads: [u32; 3],
        _: usize,
    ) -> Result<u32> {
        Ok(RESIDENT_THREADS / threads.iter().product::<u32>().max(32))
    }

    fn new_tickets(&self) -> Result<Vec<Ticket>> {
        let first = self.tickets.fetch_add(TICKETS_AT_ONCE, Ordering::Relaxed);
        Ok((first..first + TICKETS_AT_ONCE).map(Ticket).collect())
    }

    unsafe fn submit(
        &self,
        stream: RawStream,
        operation: Operation<'_>,
        token: Option<Address>,
        ticket: Option<Ticket>,
    ) -> Result<(), Refusal> {
        self.queue(stream).push(match operation {
            Operation::Step(step) => Job::Step(step.clone(), token, ticket),
            Operation::Replay(program) => Job::Replay(Arc::clone(program), token, ticket),
            Operation::Host(function) => Job::Host(function),
            Operation::Wait(_) => unreachable!("`Holding` keeps it"),
        });
        Ok(())
    }

    unsafe fn collect(&self, ticket: Ticket) -> Option<Error> {
        let mut failures = lock(&self.failures);
        if failures.is_empty() { None } else { failures.remove(&ticket.0) }
    }
}
