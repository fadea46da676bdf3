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
    /// With the copy of a first part, and its size. That is moved on while the rest arrives.
    Staged(Arc<Allocation>, Option<(Mark, usize)>),
    Snapshot(Arc<Allocation>),
}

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
        let first = if from.bytes > staging::SMALL && staging::threads_for(from.bytes) == 1 {
            from.bytes / 5
        } else {
            0
        };
        let queue = |start, end: usize| {
            staging::queue_block(
                stream,
                Down,
                Region::whole(&block).part(start, end - start),
                from.part(start, end - start),
                false,
            )
        };
        let early = (first > 0).then(|| queue(0, first)).transpose()?.map(|mark| (mark, first));
        return Ok(later(queue(first, from.bytes)?, Waiting::Staged(block, early)));
    }
    if is_private {
        return Ok(later(
            staging::queue_check(stream, from)?,
            Waiting::Snapshot(Arc::clone(from.owner)),
        ));
    }
    match stream.device().try_allocate(Space::Device, from.bytes, Taker::Lane(stream.lane()))? {
        Some(snapshot) => {
            stream.target().copy(
                from,
                Region::whole(&snapshot),
                Transfer::linear(snapshot.address, from.address(), from.bytes),
            )?;
            Ok(later(
                staging::queue_check(stream, Region::whole(&snapshot))?,
                Waiting::Snapshot(snapshot),
            ))
        }
        // SAFETY: the caller promises the memory.
        None => unsafe { download_in_chunks(stream, from, host) }
            .and_then(|()| staging::queue_check(stream, from))
            .map(done),
    }
}

/// Each thread empties a block while the bus fills the next.
unsafe fn download_in_chunks(stream: &Stream, from: Region<'_>, host: &Host) -> Result<()> {
    let chunk = staging::chunk_bytes(from.bytes);
    staging::in_chunks(from.bytes, chunk, |claim| {
        let (mut in_flight, mut spare) = (VecDeque::new(), None);
        loop {
            while in_flight.len() < 2 {
                let Some(block) = spare
                    .take()
                    .map_or_else(|| staging::try_block(stream, chunk), |block| Ok(Some(block)))?
                else {
                    break;
                };
                let Some((offset, bytes)) = claim() else { break };
                let mark = staging::queue_block(
                    stream,
                    Down,
                    Region::whole(&block),
                    from.part(offset, bytes),
                    true,
                )?;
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
                unsafe {
                    staging::copy_unstaged(stream, Down, host, offset, from.part(offset, bytes))
                }?;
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
            Ok(receipts) => receipts
                .drain(..)
                .try_for_each(|receipt| self.deliver(receipt, site))
                .and(device.wait_at(self.end, site))
                .and_then(|()| self.outcome_of(self.cause, site)),
        };
        *progress = Err(outcome.clone().err());
        outcome
    }

    fn outcome_of(&self, mark: Mark, site: Site) -> Result<()> {
        self.stream.device().wait_at(mark, site)?;
        self.stream.device().lock().failure_of(mark).map_or(Ok(()), Err)
    }

    fn deliver(&self, receipt: Receipt, site: Site) -> Result<()> {
        let mut moved = 0;
        if let Some((host, Waiting::Staged(block, Some((mark, bytes))))) = &receipt.rest {
            self.outcome_of(*mark, site)?;
            // SAFETY: the borrow is still held, and the copy of this part has ended.
            unsafe { staging::move_bytes(Down, host, 0, block.address, *bytes) };
            moved = *bytes;
        }
        self.outcome_of(receipt.mark, site)?;
        let Some((host, waiting)) = &receipt.rest else { return Ok(()) };
        // SAFETY: the borrow is still held, and the copy into the block or snapshot has ended.
        unsafe {
            match waiting {
                Waiting::Staged(block, _) => staging::in_chunks(
                    block.bytes - moved,
                    staging::chunk_bytes(block.bytes),
                    |claim| {
                        std::iter::from_fn(claim).for_each(|(offset, bytes)| {
                            staging::move_bytes(
                                Down,
                                host,
                                moved + offset,
                                block.address + moved + offset,
                                bytes,
                            )
                        });
                        Ok(())
                    },
                ),
                // Later work may be holding up the stream that the download was queued on.
                Waiting::Snapshot(snapshot) => download_in_chunks(
                    &self.stream.device().stream()?,
                    Region::whole(snapshot),
                    host,
                ),
            }
        }
    }
}
