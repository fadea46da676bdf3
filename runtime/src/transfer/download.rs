//! Copies to the host.
//!
//! Borrowed memory is written only while its guard is being waited for or dropped. Until then the
//! bytes wait in staging or, if they are many, in a snapshot on the device, so nothing stalls.

use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;

use super::background;
use super::delivery::{Receipt, Waiting};
use super::host::Host;
use super::staging::{self, BlockCopy, Direction::Down, ONE_BLOCK};
use crate::backend::{Space, Transfer};
use crate::dispatch::{Channel, Target};
use crate::error::Result;
use crate::memory::Region;
use crate::order::{Access, Wait};
use crate::pool::Taker;
use crate::trace::Site;

/// Queues a copy into all of `host`, which is not empty. A private source is a whole allocation
/// that nothing will write again.
///
/// # Safety
/// Borrowed memory is valid, and not otherwise used, during the call and whenever the receipt is
/// delivered; in a scope, until that ends.
#[track_caller]
pub unsafe fn start_download(
    target: Target<'_>,
    from: Region<'_>,
    is_private: bool,
    host: &Host,
) -> Result<Receipt> {
    let channel = target.channel;
    let later =
        |claim, waiting| Receipt { rest: Some((host.clone(), waiting)), ..Receipt::from(claim) };
    if let Some(pinned) = &host.pinned {
        return staging::queue_pinned(channel, Down, host, pinned, from).map(Receipt::from);
    }
    // SAFETY: the caller promises the memory.
    if let Some(claim) = unsafe { background::try_copy(target, Down, host, from) }? {
        return Ok(claim.into());
    }
    if staging::can_work_in_place(channel, &[from.touch(Access::Read)]) {
        // SAFETY: the caller promises the memory.
        return unsafe { staging::copy_unstaged(channel, Down, host, 0, from) }.map(Receipt::from);
    }
    if from.bytes <= ONE_BLOCK
        && let Some(block) = staging::try_block(channel, from.bytes)?
    {
        let first = if from.bytes > staging::SMALL && staging::threads_for(from.bytes) == 1 {
            from.bytes / 5
        } else {
            0
        };
        let queue = |start, end: usize| {
            let part = Region::whole(&block).part(start, end - start);
            BlockCopy::new(Down, part, from.part(start, end - start)).queue(channel)
        };
        let first_part = (first > 0).then(|| queue(0, first)).transpose()?;
        let receipt = later(queue(first, from.bytes)?, Waiting::Staged(block));
        return Ok(Receipt { first_part: first_part.map(|claim| (claim, first)), ..receipt });
    }
    if is_private {
        return Ok(later(
            staging::queue_check(channel, from)?,
            Waiting::Snapshot(Arc::clone(from.owner)),
        ));
    }
    match channel.device().try_allocate(Space::Device, from.bytes, Taker::Lane(channel.lane()))? {
        Some(snapshot) => {
            target.plain().copy(
                from,
                Region::whole(&snapshot),
                Transfer::linear(snapshot.address, from.address(), from.bytes),
            )?;
            Ok(later(
                staging::queue_check(channel, Region::whole(&snapshot))?,
                Waiting::Snapshot(snapshot),
            ))
        }
        // SAFETY: the caller promises the memory.
        None => unsafe { download_in_chunks(channel, from, host, Location::caller()) }
            .and_then(|()| staging::queue_check(channel, from))
            .map(Receipt::from),
    }
}

/// Each thread empties a block while the bus fills the next. It does not check for poison.
///
/// # Safety
/// The host's memory is valid during the call, and nothing else uses it.
pub(super) unsafe fn download_in_chunks(
    channel: &Channel,
    from: Region<'_>,
    host: &Host,
    site: Site,
) -> Result<()> {
    let chunk = staging::chunk_bytes(from.bytes);
    staging::in_chunks_on(channel, from.bytes, chunk, |next_chunk| {
        let mut in_flight = VecDeque::new();
        let mut spare = None;
        loop {
            while in_flight.len() < 2 {
                let Some(block) = spare
                    .take()
                    .map_or_else(|| staging::try_block(channel, chunk), |block| Ok(Some(block)))?
                else {
                    break;
                };
                let Some((offset, bytes)) = next_chunk() else { break };
                let copy = BlockCopy::new(Down, Region::whole(&block), from.part(offset, bytes));
                let mark = copy.queue_part(channel, true)?;
                in_flight.push_back((block, mark, offset, bytes));
            }
            if let Some((block, mark, offset, bytes)) = in_flight.pop_front() {
                channel.order().wait_at(mark, Wait::DownloadChunk, site)?;
                // SAFETY: the caller promises the memory, and the block's copy has ended.
                unsafe { staging::move_bytes(Down, host, offset, block.address, bytes) };
                spare = Some(block);
            } else if let Some((offset, bytes)) = next_chunk() {
                channel.device().count_unstaged_copy();
                // SAFETY: the caller promises the memory.
                unsafe {
                    staging::copy_unstaged(channel, Down, host, offset, from.part(offset, bytes))
                }?;
            } else {
                return Ok(());
            }
        }
    })
}

/// Copies into `bytes`, which are as many as the region has, and waits for that.
#[track_caller]
pub fn download_now(target: Target<'_>, from: Region<'_>, bytes: &mut [u8]) -> Result<()> {
    let channel = target.channel;
    from.check_device(channel.device())?;
    let host = Host::of_mut(bytes);
    // SAFETY: the memory is borrowed until the delivery has been made.
    let receipts = unsafe {
        if from.bytes == 0 || from.bytes > ONE_BLOCK {
            let check = staging::queue_check(channel, from)?;
            channel.order().wait_for(check.mark(), Wait::Pacing)?;
            if from.bytes > 0 {
                download_in_chunks(channel, from, &host, Location::caller())?;
            }
            // Another thread may have replayed a graph that writes the region meanwhile.
            vec![check.into(), staging::queue_check(channel, from)?.into()]
        } else {
            vec![start_download(target, from, false, &host)?]
        }
    };
    super::complete(target, receipts, false).wait_at(Location::caller())
}
