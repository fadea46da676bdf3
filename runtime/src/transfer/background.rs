//! Staged copies that go on after the call has returned.
//!
//! The host's half of each chunk is a host function on a second stream. So the driver sees every
//! dependency, and the usual ordering makes the two halves take turns on a ring of blocks.

use std::sync::{Arc, PoisonError};

use super::host::Host;
use super::staging::{self, BlockCopy, Direction, SMALL};
use crate::backend::{Operation, Space};
use crate::dispatch::{Claim, Mode, Target};
use crate::error::Result;
use crate::memory::Region;
use crate::order::{Access, Wait, Work};
use crate::pool::Taker;

/// Below this, copying at once is quicker than a host function.
const LEAST: usize = 4 * SMALL;
/// Large, since each host function costs some 50 microseconds.
const CHUNK: usize = 16 << 20;
const RING: usize = 3;

/// Queues the copy, if the memory may be used in the background and there is staging for it.
///
/// # Safety
/// Memory that is borrowed in a scope is valid, and not otherwise used, until that ends.
pub unsafe fn try_copy(
    target: Target<'_>,
    direction: Direction,
    host: &Host,
    region: Region<'_>,
) -> Result<Option<Claim>> {
    let is_over = if let Mode::Scoped(loans) = target.mode { Some(&loans.is_over) } else { None };
    let channel = target.channel;
    if host.custody.is_none() && is_over.is_none() || region.bytes <= LEAST || channel.is_inline() {
        return Ok(None);
    }
    let limit = channel.device().pool(Space::Pinned).usage().limit;
    let side = channel.side(direction as usize)?;
    let taker = Taker::Ring { lanes: [channel.lane(), side.lane()], depth: RING };
    let chunk = region.bytes.min(CHUNK).min((limit / 8).max(SMALL));
    let blocks = (0..region.bytes.div_ceil(chunk).min(RING))
        .map_while(|_| channel.device().try_allocate(Space::Pinned, chunk, taker).transpose());
    let blocks = blocks.collect::<Result<Vec<_>>>()?;
    if blocks.is_empty() {
        return Ok(None);
    }

    let mut last = None;
    let mut queue_all = || {
        for (offset, block) in (0..region.bytes).step_by(chunk).zip(blocks.iter().cycle()) {
            let part = region.part(offset, chunk.min(region.bytes - offset));
            let block = Region::whole(block);
            let bytes = part.bytes;
            // The function holds no pinned block or device, since dropping those may call the driver.
            let host = host.clone();
            let is_over = is_over.map(Arc::clone);
            let staged = block.address();
            let copy = move || {
                let guard =
                    is_over.as_ref().map(|it| it.read().unwrap_or_else(PoisonError::into_inner));
                if guard.as_ref().is_none_or(|is_over| !**is_over) {
                    let _ = staging::in_chunks(bytes, staging::chunk_bytes(bytes), |next_chunk| {
                        // SAFETY: the function keeps owned memory alive, and the guard keeps a scope
                        // from ending. Its touch reserves the block.
                        std::iter::from_fn(next_chunk).for_each(|(at, bytes)| unsafe {
                            staging::move_bytes(direction, &host, offset + at, staged + at, bytes)
                        });
                        Ok(())
                    });
                }
            };
            if direction == Direction::Down {
                BlockCopy::new(direction, block, part).queue_part(channel, true)?;
            }
            let touch = block.touch(if direction == Direction::Up {
                Access::Overwrite
            } else {
                Access::Read
            });
            // SAFETY: `copy` keeps the host memory valid, and the touch covers the block.
            last = Some(unsafe {
                side.enqueue_part(
                    Work::new("staging", Some(Operation::Host(Box::new(copy))), &[touch]).precise(),
                )
            }?);
            if direction == Direction::Up {
                BlockCopy::new(direction, block, part).queue_part(channel, false)?;
            }
        }
        Ok(())
    };
    let queued: Result<()> = queue_all();
    // SAFETY: there is no operation.
    let end = unsafe {
        channel.enqueue(Work {
            after: last.filter(|_| !channel.order().omits(Wait::BackgroundCopy)),
            ..Work::new("wait", None, &[region.touch(Access::Read)]).precise()
        })
    };
    queued.and(end).map(Some)
}
