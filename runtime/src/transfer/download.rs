//! Copies to the host.
//!
//! Borrowed memory is written only while its guard is being waited for or dropped. Until then the
//! bytes wait in staging or, if they are many, in a snapshot on the device, so nothing stalls.

use std::collections::VecDeque;
use std::panic::Location;
use std::sync::{Arc, Mutex};

use super::background;
use super::host::Host;
use super::staging::{self, Direction::Down, ONE_BLOCK};
use crate::backend::{Space, Transfer};
use crate::memory::pool::Taker;
use crate::memory::{Allocation, Region};
use crate::order::{Access, Mark, Site};
use crate::queue::{Sealed, Target};
use crate::sync::lock;
use crate::{Error, Result, Stream};



/// A download that has been queued.
pub struct Receipt {
    /// It fails if the source is poisoned.
    pub mark: Mark,
    rest: Option<(Host, Waiting)>,
}

enum Waiting {
    Staged(Arc<Allocation>),
    Snapshot(Arc<Allocation>),
}

/// Queues a copy into all of `host`, which is not empty. A private source is a whole allocation
/// that nothing will write again.
///
/// # Safety
/// Borrowed memory is valid, and not otherwise used, during the call and whenever the receipt is
/// delivered; in a scope, until that ends.
#[track_caller]
pub unsafe fn start_download(target: Target<'_>, from: Region<'_>, is_private: bool, host: &Host) -> Result<Receipt> {
    let (stream, done) = (target.stream, |mark| Receipt { mark, rest: None });
    let later = |mark, waiting| Receipt { mark, rest: Some((host.clone(), waiting)) };
    if let Some(pinned) = &host.pinned {
        return staging::queue_pinned(stream, Down, host, pinned, from).map(done);
    }
    // SAFETY: the caller promises the memory.
    if let Some(mark) = unsafe { background::try_copy(target, Down, host, from) }? {
        return Ok(done(mark));
    }
    if staging::can_work_in_place(stream, &[from.touch(Access::Read)]) {
        // SAFETY: the caller promises the memory.
        return unsafe { staging::copy_unstaged(stream, Down, host, 0, from) }.map(done);
    }
    if from.bytes <= ONE_BLOCK
        && let Some(block) = staging::try_block(stream, from.bytes)?
    {
        return Ok(later(staging::queue_block(stream, Down, Region::whole(&block), from, false)?, Waiting::Staged(block)));
    }
    if is_private {
        return Ok(later(staging::queue_check(stream, from)?, Waiting::Snapshot(Arc::clone(from.owner))));
    }
    match stream.device().try_allocate(Space::Device, from.bytes, Taker::Lane(stream.lane()))? {
        Some(snapshot) => {
            stream.target().copy(from, Region::whole(&snapshot), Transfer::linear(snapshot.address, from.address(), from.bytes))?;
            Ok(later(staging::queue_check(stream, Region::whole(&snapshot))?, Waiting::Snapshot(snapshot)))
        }
        // SAFETY: the caller promises the memory.
        None => unsafe { download_in_chunks(stream, from, host) }.and_then(|()| staging::queue_check(stream, from)).map(done),
    }
}

/// Each thread empties a block while the bus fills the next.
unsafe fn download_in_chunks(stream: &Stream, from: Region<'_>, host: &Host) -> Result<()> {
    let chunk = staging::chunk_bytes(from.bytes);
    staging::in_chunks(from.bytes, chunk, |claim| {
        let (mut in_flight, mut spare) = (VecDeque::new(), None);
        loop {
            while in_flight.len() < 2 {
                let Some(block) = spare.take().map_or_else(|| staging::try_block(stream, chunk), |block| Ok(Some(block)))? else { break };
                let Some((offset, bytes)) = claim() else { break };
                let mark = staging::queue_block(stream, Down, Region::whole(&block), from.part(offset, bytes), true)?;
                in_flight.push_back((block, mark, offset, bytes));
            }
            if let Some((block, mark, offset, bytes)) = in_flight.pop_front() {
                stream.device().wait_for(mark)?;
                // SAFETY: the caller promises the memory, and the block's copy has ended.
                unsafe { staging::move_bytes(Down, host, offset, block.address, bytes) };
                spare = Some(block);
            } else if let Some((offset, bytes)) = claim() {
                staging::count_unstaged(stream);
                // SAFETY: the caller promises the memory.
                unsafe { staging::copy_unstaged(stream, Down, host, offset, from.part(offset, bytes)) }?;
            } else {
                return Ok(());
            }
        }
    })
}

/// Copies into `bytes`, which are as many as the region has, and waits for that.
#[track_caller]
pub fn download_now(stream: &Stream, from: Region<'_>, bytes: &mut [u8]) -> Result<()> {
    crate::expr::held::release();
    from.check_device(stream.device())?;
    let host = Host::of_mut(bytes);
    // SAFETY: the memory is borrowed until the delivery has been made.
    let receipt = unsafe {
        if from.bytes == 0 || from.bytes > ONE_BLOCK {
            let mark = staging::queue_check(stream, from)?;
            stream.device().wait_for(mark)?;
            if from.bytes > 0 {
                download_in_chunks(stream, from, &host)?;
            }
            Receipt { mark, rest: None }
        } else {
            start_download(stream.target(), from, false, &host)?
        }
    };
    super::complete(stream.target(), receipt.mark, vec![receipt], false).wait_at(Location::caller())
}

/// What is left to do on the host once work has ended. It is done once.
pub struct Delivery {
    stream: Stream,
    /// The work whose failure stops it.
    cause: Mark,
    pub end: Mark,
    progress: Mutex<Result<Vec<Receipt>, Option<Error>>>,
}

impl Delivery {
    pub fn new(stream: &Stream, cause: Mark, receipts: Vec<Receipt>) -> Self {
        let end = receipts.last().map_or(cause, |receipt| receipt.mark);
        Self { stream: stream.clone(), cause, end, progress: Mutex::new(Ok(receipts)) }
    }

    pub fn is_made(&self) -> bool {
        lock(&self.progress).is_err()
    }

    /// Only a guard or a scope that still holds the borrows calls this.
    pub fn make(&self, site: Site) -> Result<()> {
        let (device, mut progress) = (self.stream.device(), lock(&self.progress));
        let outcome = match &mut *progress {
            Err(known) => return known.clone().map_or(Ok(()), Err),
            Ok(receipts) => device.wait_at(self.end, site).and_then(|()| {
                device.lock().failure_of(self.cause).map_or(Ok(()), Err)?;
                receipts.drain(..).filter_map(|receipt| receipt.rest).try_for_each(|(host, waiting)| self.deliver(&host, &waiting))
            }),
        };
        *progress = Err(outcome.clone().err());
        outcome
    }

    fn deliver(&self, host: &Host, waiting: &Waiting) -> Result<()> {
        // SAFETY: the borrow is still held, and the copy into the block or snapshot has ended.
        unsafe {
            match waiting {
                Waiting::Staged(block) => staging::in_chunks(block.bytes, staging::chunk_bytes(block.bytes), |claim| {
                    std::iter::from_fn(claim).for_each(|(offset, bytes)| staging::move_bytes(Down, host, offset, block.address + offset, bytes));
                    Ok(())
                }),
                // Later work may be holding up the stream that the download was queued on.
                Waiting::Snapshot(snapshot) => download_in_chunks(&self.stream.device().stream()?, Region::whole(snapshot), host),
            }
        }
    }
}
