//! The pieces that staged copies are made of.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::host::Host;
use crate::backend::{Address, Operation, Space, Step, Transfer};
use crate::dispatch::{Channel, Claim};
use crate::error::{Error, Result};
use crate::helpers;
use crate::memory::{Allocation, Region};
use crate::order::{Access, Mark, Touch, Wait, Work};
use crate::pool::Taker;

/// The most that is staged in one block.
pub const ONE_BLOCK: usize = 32 << 20;
/// Up to here, a copy is not worth splitting.
pub const SMALL: usize = 256 << 10;
/// Large enough to keep the bus busy, and small enough to stay in the caches.
pub const LARGEST_CHUNK: usize = 4 << 20;
/// More threads than this gain nothing on a PCIe 5 bus.
pub const THREADS: usize = 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Up,
    Down,
}

impl Direction {
    pub fn name(self) -> &'static str {
        if self == Self::Up { "upload" } else { "download" }
    }

    /// What it does to the host's side and to the device's.
    fn accesses(self) -> [Access; 2] {
        if self == Self::Up {
            [Access::Read, Access::Overwrite]
        } else {
            [Access::Overwrite, Access::Read]
        }
    }

    fn transfer(self, host: (Address, usize), device: Address, bytes: usize, rows: usize) -> Step {
        let (to, from) =
            if self == Self::Up { ((device, bytes), host) } else { (host, (device, bytes)) };
        Step::Copy(Transfer { to, from, bytes, rows })
    }
}

thread_local! {
    static IS_ALONE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Runs `copy` in the largest chunks, for a thread whose helpers are all busy.
pub fn alone<R>(copy: impl FnOnce() -> R) -> R {
    let outer = IS_ALONE.replace(true);
    let result = copy();
    IS_ALONE.set(outer);
    result
}

pub fn chunk_bytes(total: usize) -> usize {
    if IS_ALONE.get() {
        total.min(LARGEST_CHUNK)
    } else if total <= SMALL {
        total
    } else {
        (total / 16).next_power_of_two().clamp(SMALL, LARGEST_CHUNK)
    }
}

/// A thread takes about as long to wake as a mebibyte takes to copy.
pub fn threads_for(bytes: usize) -> usize {
    (bytes >> 20).clamp(1, THREADS)
}

/// Pinned memory that the host may use now, if there is any to be had.
pub fn try_block(channel: &Channel, bytes: usize) -> Result<Option<Arc<Allocation>>> {
    channel.device().try_allocate(Space::Pinned, bytes, Taker::Host)
}

/// Copies between `host`, from `offset` on, and packed memory at `staged`.
///
/// # Safety
/// Both are valid, and nothing else uses them.
pub unsafe fn move_bytes(
    direction: Direction,
    host: &Host,
    offset: usize,
    staged: Address,
    bytes: usize,
) {
    for (address, done, bytes) in host.pieces(offset, bytes) {
        // SAFETY: the caller promises both.
        unsafe {
            match direction {
                Direction::Up => copy_past_caches(address as _, (staged + done) as _, bytes),
                Direction::Down if host.bytes() >= 4 * SMALL => {
                    copy_past_caches((staged + done) as _, address as _, bytes)
                }
                Direction::Down => {
                    std::ptr::copy_nonoverlapping((staged + done) as *const u8, address as _, bytes)
                }
            }
        }
    }
}

/// For a copy that only the bus will read, or that would not stay in a cache anyway. Fetching its
/// lines first would be waste.
unsafe fn copy_past_caches(from: *const u8, to: *mut u8, bytes: usize) {
    const LEAST: usize = 128 << 10;
    let head = if cfg!(target_arch = "x86_64") && bytes >= LEAST {
        to.addr().wrapping_neg() % 64
    } else {
        bytes
    };
    let streamed = head + (bytes - head) / 64 * 64;
    // SAFETY: the caller promises both ends. Every x86-64 has SSE2, and the fence comes before any
    // other access.
    unsafe {
        std::ptr::copy_nonoverlapping(from, to, head);
        #[cfg(target_arch = "x86_64")]
        if streamed > head {
            use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
            for line in (head..streamed).step_by(64) {
                let [a, b, c, d] = from.add(line).cast::<[__m128i; 4]>().read_unaligned();
                let to = to.add(line).cast::<__m128i>();
                _mm_stream_si128(to, a);
                _mm_stream_si128(to.add(1), b);
                _mm_stream_si128(to.add(2), c);
                _mm_stream_si128(to.add(3), d);
            }
            _mm_sfence();
        }
        std::ptr::copy_nonoverlapping(from.add(streamed), to.add(streamed), bytes - streamed);
    }
}

type NextChunk<'a> = &'a dyn Fn() -> Option<(usize, usize)>;

/// Deals the chunks of `total` bytes out to several threads. Each calls `worker` with a source of
/// offsets and sizes, which dries up after the first error.
pub fn in_chunks(
    total: usize,
    chunk: usize,
    worker: impl Fn(NextChunk<'_>) -> Result<()> + Sync,
) -> Result<()> {
    deal(threads_for(total), total, chunk, worker)
}

/// As `in_chunks`, for workers that wait for the channel. If only this thread can end a hold on it,
/// no helper is used.
pub fn in_chunks_on(
    channel: &Channel,
    total: usize,
    chunk: usize,
    worker: impl Fn(NextChunk<'_>) -> Result<()> + Sync,
) -> Result<()> {
    let is_alone = channel.device().backend().needs_this_thread();
    deal(if is_alone { 1 } else { threads_for(total) }, total, chunk, worker)
}

fn deal(
    threads: usize,
    total: usize,
    chunk: usize,
    worker: impl Fn(NextChunk<'_>) -> Result<()> + Sync,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let failure = OnceLock::<Error>::new();
    let next_chunk = || {
        let offset = next.fetch_add(chunk, Ordering::Relaxed);
        (offset < total && failure.get().is_none()).then(|| (offset, chunk.min(total - offset)))
    };
    helpers::fan_out(threads.min(total.div_ceil(chunk)), &|| {
        _ = worker(&next_chunk).map_err(|error| failure.set(error))
    });
    failure.into_inner().map_or(Ok(()), |error| Err(error.given()))
}

/// A copy between a staging block and the device.
pub struct BlockCopy {
    direction: Direction,
    step: Step,
    touches: [Touch; 2],
}

impl BlockCopy {
    pub fn new(direction: Direction, block: Region<'_>, device: Region<'_>) -> Self {
        let bytes = device.bytes;
        let block = block.part(0, bytes);
        let [own, other] = direction.accesses();
        let step = direction.transfer((block.address(), bytes), device.address(), bytes, 1);
        Self { direction, step, touches: [block.touch(own), device.touch(other)] }
    }

    fn work(&mut self) -> Work<'_> {
        Work::new(self.direction.name(), Some(Operation::Step(&mut self.step)), &self.touches)
    }

    pub fn queue(mut self, channel: &Channel) -> Result<Claim> {
        // SAFETY: the copy uses the two regions that it touches.
        unsafe { channel.enqueue(self.work().precise()) }
    }

    /// Queues it as a part of a larger copy. It `is_precise` if it will be waited for on its own.
    pub fn queue_part(mut self, channel: &Channel, is_precise: bool) -> Result<Mark> {
        // SAFETY: the copy uses the two regions that it touches.
        unsafe { channel.enqueue_part(Work { is_precise, ..self.work() }) }
    }
}

/// Queues a copy between the user's pinned memory and the device.
pub fn queue_pinned(
    channel: &Channel,
    direction: Direction,
    host: &Host,
    pinned: &Arc<Allocation>,
    device: Region<'_>,
) -> Result<Claim> {
    let [own, other] = direction.accesses();
    let span = Region::whole(pinned)
        .part(host.address - pinned.address, (host.rows - 1) * host.pitch + host.row_bytes);
    let mut step =
        direction.transfer((host.address, host.pitch), device.address(), host.row_bytes, host.rows);
    // SAFETY: the copy uses these two regions.
    unsafe {
        channel.enqueue(
            Work::new(
                direction.name(),
                Some(Operation::Step(&mut step)),
                &[span.touch(own), device.touch(other)],
            )
            .precise(),
        )
    }
}

/// Queues a mark that follows the work on a region, and that fails if the region is poisoned.
pub fn queue_check(channel: &Channel, region: Region<'_>) -> Result<Claim> {
    // SAFETY: there is no operation.
    unsafe { channel.enqueue(Work::new("wait", None, &[region.touch(Access::Read)]).precise()) }
}

/// Whether work on borrowed memory can run where that is, inside the call, without waiting for
/// other work. Only the CPU can do so.
pub fn can_work_in_place(channel: &Channel, touches: &[Touch]) -> bool {
    if channel.is_inline() || !channel.device().backend().works_in_place() {
        return channel.is_inline();
    }
    let earlier = channel.order().ledger().conflicts(touches);
    earlier.into_iter().chain([channel.last()]).all(|mark| channel.order().is_done(mark))
}

/// Copies between `host`, from `offset` on, and the device with no staging, and waits for that.
/// The claim on a download of poisoned bytes gives their error.
///
/// # Safety
/// The host's memory is valid during the call, and nothing else uses it.
#[track_caller]
pub unsafe fn copy_unstaged(
    channel: &Channel,
    direction: Direction,
    host: &Host,
    offset: usize,
    region: Region<'_>,
) -> Result<Claim> {
    let order = channel.order();
    let access = direction.accesses()[1];
    if channel.device().is_gpu() {
        // The driver may block in a copy of pageable memory, which would hold up the stream's other
        // users.
        order.wait_to_touch(region.touch(access), Wait::Pacing)?;
        order.wait_for(channel.end()?, Wait::Pacing)?;
    }
    let queued = host.pieces(offset, region.bytes).try_for_each(|(address, done, bytes)| {
        let part = region.part(done, bytes);
        let mut step = direction.transfer((address, bytes), part.address(), bytes, 1);
        let touches = [part.touch(access)];
        let work = Work::new(direction.name(), Some(Operation::Step(&mut step)), &touches);
        // SAFETY: the copy is waited for below, within the caller's promise.
        unsafe { channel.enqueue_part(work) }.map(drop)
    });
    let checked = queued.and_then(|()| queue_check(channel, region));
    order.wait_to_end_borrow(channel.lane(), Wait::UnstagedCopy).and(checked)
}
