//! Copies from the host.

use std::collections::VecDeque;
use std::panic::Location;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::background;
use super::host::Host;
use super::staging::{self, BlockCopy, Direction::Up, ONE_BLOCK};
use crate::dispatch::{Channel, Claim, Target};
use crate::error::Result;
use crate::memory::Region;
use crate::order::{Access, Wait};

/// Queues a copy of all of `host`, which is not empty.
///
/// # Safety
/// Borrowed memory is valid during the call, and in a scope until that ends.
#[track_caller]
pub unsafe fn start_upload(target: Target<'_>, host: &Host, to: Region<'_>) -> Result<Claim> {
    let channel = target.channel;
    if let Some(pinned) = &host.pinned {
        return staging::queue_pinned(channel, Up, host, pinned, to);
    }
    // SAFETY: the caller promises the memory for as long as each of these uses it.
    unsafe {
        if let Some(claim) = background::try_copy(target, Up, host, to)? {
            return Ok(claim);
        }
        if staging::can_work_in_place(channel, &[to.touch(Access::Overwrite)]) {
            return staging::copy_unstaged(channel, Up, host, 0, to);
        }
        if to.bytes <= ONE_BLOCK
            && let Some(block) = staging::try_block(channel, to.bytes)?
        {
            return upload_through(channel, host, Region::whole(&block), to);
        }
        upload_in_chunks(channel, host, to)?;
    }
    staging::queue_check(channel, to)
}

/// Helpers only fill the block. This thread alone sends what is ready, so none waits for its turn.
unsafe fn upload_through(
    channel: &Channel,
    host: &Host,
    block: Region<'_>,
    to: Region<'_>,
) -> Result<Claim> {
    let chunk = staging::chunk_bytes(to.bytes);
    if chunk >= to.bytes {
        // SAFETY: the caller promises the memory, and nobody else has the block.
        unsafe { staging::move_bytes(Up, host, 0, block.address(), to.bytes) };
        return BlockCopy::new(Up, block, to).queue(channel);
    }
    let caller = std::thread::current().id();
    // A bit for each of at most 32 chunks.
    let filled = AtomicU64::new(0);
    let sent = AtomicUsize::new(0);
    let copy_of = |start: usize, end: usize| {
        BlockCopy::new(Up, block.part(start, end - start), to.part(start, end - start))
    };
    staging::in_chunks(to.bytes, chunk, |next_chunk| {
        while let Some((offset, bytes)) = next_chunk() {
            // SAFETY: the caller promises the memory during this call, and the chunk is this thread's.
            unsafe { staging::move_bytes(Up, host, offset, block.address() + offset, bytes) };
            filled.fetch_or(1 << (offset / chunk), Release);
            let (start, end) =
                (sent.load(Acquire), filled.load(Acquire).trailing_ones() as usize * chunk);
            if start < end && end < to.bytes && std::thread::current().id() == caller {
                copy_of(start, end).queue_part(channel, false)?;
                sent.store(end, Release);
            }
        }
        Ok(())
    })?;
    copy_of(sent.into_inner(), to.bytes).queue(channel)
}

/// Each thread fills a block while the bus empties the ones before.
#[track_caller]
unsafe fn upload_in_chunks(channel: &Channel, host: &Host, to: Region<'_>) -> Result<()> {
    let site = Location::caller();
    let chunk = staging::chunk_bytes(to.bytes);
    let depth = 2 * staging::LARGEST_CHUNK / chunk;
    staging::in_chunks_on(channel, to.bytes, chunk, |next_chunk| {
        let mut in_flight = VecDeque::new();
        while let Some((offset, bytes)) = next_chunk() {
            let mut block =
                if in_flight.len() < depth { staging::try_block(channel, chunk)? } else { None };
            if let Some((oldest, mark)) = in_flight.pop_front_if(|_| block.is_none()) {
                channel.order().wait_at(mark, Wait::UploadChunk, site)?;
                block = Some(oldest);
            }
            let part = to.part(offset, bytes);
            let Some(block) = block else {
                channel.device().count_unstaged_copy();
                // SAFETY: the caller promises the memory during this call.
                unsafe { staging::copy_unstaged(channel, Up, host, offset, part) }?;
                continue;
            };
            // SAFETY: as above, and the block's last copy has ended.
            unsafe { staging::move_bytes(Up, host, offset, block.address, bytes) };
            let mark = BlockCopy::new(Up, Region::whole(&block), part).queue_part(channel, true)?;
            in_flight.push_back((block, mark));
        }
        Ok(())
    })
}
