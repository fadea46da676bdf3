//! Copies from the host.

use std::collections::VecDeque;

use super::background;
use super::host::Host;
use super::staging::{self, Direction::Up, SMALL};
use crate::memory::Region;
use crate::order::{Access, Mark};
use crate::queue::Target;
use crate::{Result, Stream};

/// Queues a copy of all of `host`, which is not empty.
///
/// # Safety
/// Borrowed memory is valid during the call, and in a scope until that ends.
#[track_caller]
pub unsafe fn start_upload(target: Target<'_>, host: &Host, to: Region<'_>) -> Result<Mark> {
    let stream = target.stream;
    if let Some(pinned) = &host.pinned {
        return staging::queue_pinned(stream, Up, host, pinned, to);
    }
    // SAFETY: the caller promises the memory for as long as each of these uses it.
    unsafe {
        if let Some(mark) = background::try_copy(target, Up, host, to)? {
            return Ok(mark);
        }
        if staging::can_work_in_place(stream, &[to.touch(Access::Overwrite)]) {
            return staging::copy_unstaged(stream, Up, host, 0, to);
        }
        if to.bytes <= SMALL
            && let Some(block) = staging::try_block(stream, to.bytes)?
        {
            staging::move_bytes(Up, host, 0, block.address, to.bytes);
            return staging::queue_block(stream, Up, Region::whole(&block), to, false);
        }
        upload_in_chunks(stream, host, to)?;
    }
    staging::queue_check(stream, to)
}

/// Each thread fills a block while the bus empties the ones before.
unsafe fn upload_in_chunks(stream: &Stream, host: &Host, to: Region<'_>) -> Result<()> {
    let chunk = staging::chunk_bytes(to.bytes);
    let depth = 2 * staging::LARGEST_CHUNK / chunk;
    staging::in_chunks(to.bytes, chunk, |claim| {
        let mut in_flight = VecDeque::new();
        while let Some((offset, bytes)) = claim() {
            let mut block = if in_flight.len() < depth { staging::try_block(stream, chunk)? } else { None };
            if let Some((oldest, mark)) = in_flight.pop_front_if(|_| block.is_none()) {
                stream.device().wait_for(mark)?;
                block = Some(oldest);
            }
            let part = to.part(offset, bytes);
            let Some(block) = block else {
                staging::count_unstaged(stream);
                // SAFETY: the caller promises the memory during this call.
                unsafe { staging::copy_unstaged(stream, Up, host, offset, part) }?;
                continue;
            };
            // SAFETY: as above, and the block's last copy has ended.
            unsafe { staging::move_bytes(Up, host, offset, block.address, bytes) };
            let mark = staging::queue_block(stream, Up, Region::whole(&block), part, true)?;
            in_flight.push_back((block, mark));
        }
        Ok(())
    })
}
