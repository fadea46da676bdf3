//! What is left to do on the host once work that writes host memory has ended.

use std::sync::Arc;

use super::download::download_in_chunks;
use super::host::Host;
use super::staging::{self, Direction::Down};
use crate::backend::StreamKind;
use crate::dispatch::{Channel, Claim, Due};
use crate::error::Result;
use crate::helpers;
use crate::memory::{Allocation, Region};
use crate::order::{Mark, Site, Wait};
use crate::sync::modelled::{Mutex, lock};

/// Work that has been queued, and the copy on the host that finishes it, if it needs one.
pub struct Receipt {
    /// For a download, it fails if the source is poisoned.
    pub(super) claim: Claim,
    /// The start of a staged download, with its size. It is copied out while the rest arrives.
    pub(super) first_part: Option<(Claim, usize)>,
    pub(super) rest: Option<(Host, Waiting)>,
}

/// Where the bytes of a download wait.
pub(super) enum Waiting {
    Staged(Arc<Allocation>),
    Snapshot(Arc<Allocation>),
}

impl From<Claim> for Receipt {
    fn from(claim: Claim) -> Self {
        Self { claim, first_part: None, rest: None }
    }
}

/// The receipts of one call, in the order of their stream. They are delivered once, and the outcome
/// is kept.
pub struct Delivery {
    pub channel: Channel,
    pub end: Mark,
    progress: Mutex<Progress>,
}

struct Progress {
    receipts: Vec<Receipt>,
    outcome: Option<Result<()>>,
}

impl Delivery {
    pub fn new(receipts: Vec<Receipt>) -> Self {
        let last = &receipts.last().expect("a delivery has a receipt").claim;
        Self {
            channel: last.channel().clone(),
            end: last.mark(),
            progress: Mutex::new(Progress { receipts, outcome: None }),
        }
    }

    /// The outcome has been given, so the device need not keep it while a scope keeps this.
    pub fn end_claims(&self) {
        lock(&self.progress).receipts.clear();
    }
}

impl Due for Delivery {
    fn is_made(&self) -> bool {
        lock(&self.progress).outcome.is_some()
    }

    unsafe fn make(&self, site: Site) -> Result<()> {
        let mut progress = lock(&self.progress);
        let Progress { receipts, outcome } = &mut *progress;
        let deliver_all = || {
            // SAFETY: the caller promises the memory.
            let made = receipts.iter().try_for_each(|receipt| unsafe { receipt.deliver(site) });
            // The claims stay, until the error has been given. Staging is released now.
            receipts.iter_mut().for_each(|receipt| receipt.rest = None);
            made.and(self.channel.order().wait_at(self.end, Wait::Delivery, site))
        };
        outcome.get_or_insert_with(deliver_all).clone()
    }
}

impl Receipt {
    /// # Safety
    /// As for `Due::make`.
    unsafe fn deliver(&self, site: Site) -> Result<()> {
        let mut moved = 0;
        if let (Some((claim, bytes)), Some((host, Waiting::Staged(block)))) =
            (&self.first_part, &self.rest)
        {
            claim.outcome(Wait::FirstPart, site)?;
            // SAFETY: the caller promises the memory, and the copy of this part has ended.
            unsafe { staging::move_bytes(Down, host, 0, block.address, *bytes) };
            moved = *bytes;
        }
        let threads = match &self.rest {
            Some((_, Waiting::Staged(block))) if block.device.is_gpu() => {
                staging::threads_for(block.bytes)
            }
            _ => 1,
        };
        helpers::waking(threads, || self.claim.outcome(Wait::Delivery, site))?;
        match &self.rest {
            None => Ok(()),
            Some((host, Waiting::Staged(block))) => {
                let chunk = staging::chunk_bytes(block.bytes);
                staging::in_chunks(block.bytes - moved, chunk, |next_chunk| {
                    while let Some((offset, bytes)) = next_chunk() {
                        let at = moved + offset;
                        // SAFETY: the caller promises the memory, the copy into the block has
                        // ended, and the chunk is this thread's.
                        unsafe { staging::move_bytes(Down, host, at, block.address + at, bytes) };
                    }
                    Ok(())
                })
            }
            Some((host, Waiting::Snapshot(snapshot))) => {
                // Later work may be holding up the stream that the download was queued on.
                let idle = Channel::new(self.claim.channel().device(), StreamKind::Normal)?;
                // SAFETY: the caller promises the memory.
                unsafe { download_in_chunks(&idle, Region::whole(snapshot), host, site) }
            }
        }
    }
}
