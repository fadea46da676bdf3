//! Work that waits for something outside its device, such as a message or another device.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Completion;
use super::staging::{BlockCopy, Direction, queue_check};
use crate::backend::{Operation, Signal, Space, Step, StreamKind, Transfer};
use crate::device::Device;
use crate::dispatch::{Channel, Claim};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Allocation, Region, release_after};
use crate::order::{Access, Wait, Work};
use crate::pool::Taker;

/// The most that a copy between devices stages at once. Its chunks overlap.
const CHUNK: usize = 32 << 20;

/// Holds up the work that waits for it, until it is kept. Dropping it makes that work fail.
#[doc(hidden)]
pub struct Promise {
    /// Closing a device waits for its held work, so this keeps it open until the promise is kept.
    device: Device,
    signal: Arc<Signal>,
    /// What is uploaded once it is kept.
    staged: Option<Arc<Allocation>>,
}

impl Promise {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), signal: Arc::default(), staged: None }
    }

    /// Queues work that ends when it is kept, and as it is kept.
    pub(crate) fn await_on(&self, channel: &Channel) -> Result<Completion<'static>> {
        self.check_device(channel)?;
        let work =
            Work::new("wait for the host", Some(Operation::Wait(&self.signal)), &[]).precise();
        // SAFETY: a wait uses no memory.
        Ok(Completion::new(Some(unsafe { channel.enqueue(work) }?)))
    }

    /// Queues an upload of its [`bytes`](Self::bytes).
    pub(crate) fn upload_on(&mut self, channel: &Channel, to: Region<'_>) -> Result<()> {
        self.check_device(channel)?;
        to.check_device(channel.device())?;
        if to.bytes == 0 {
            return Ok(());
        }
        let staged = channel.device().allocate(Space::Pinned, to.bytes, Taker::Host)?;
        // SAFETY: only `bytes` writes the block, and keeping the promise ends that.
        unsafe { copy_after(&self.signal, channel, self.staged.insert(staged), to) }
    }

    /// The pinned memory that is uploaded. It is empty if nothing is.
    pub fn bytes(&mut self) -> &mut [u8] {
        self.staged.as_ref().map_or(&mut [], |staged| {
            // SAFETY: the block's earlier work has ended, and its upload is held until `self` is gone.
            unsafe { std::slice::from_raw_parts_mut(staged.address as *mut u8, staged.bytes) }
        })
    }

    /// Lets the work go on. An error poisons what is uploaded.
    pub fn keep(self, outcome: Result<()>) {
        let _ = self.signal.set(outcome);
    }

    /// Only its own device learns that it is kept.
    fn check_device(&self, channel: &Channel) -> Result<()> {
        match self.device == *channel.device() {
            true => Ok(()),
            false => Err(Error::invalid("a promise of one device was given a stream of another")),
        }
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        let message = "what this work waited for was abandoned";
        self.signal.get_or_init(|| Err(Error::deferred(ErrorKind::Cancelled, message)));
        self.device.backend().release();
    }
}

/// A download for a library's own use. Its failure does not count as told to the user.
#[doc(hidden)]
pub struct Snapshot(Option<(Claim, Arc<Allocation>)>);

impl Snapshot {
    pub(crate) fn take_on(channel: &Channel, from: Region<'_>) -> Result<Self> {
        from.check_device(channel.device())?;
        if from.bytes == 0 {
            return Ok(Self(None));
        }
        let staged = channel.device().allocate(Space::Pinned, from.bytes, Taker::Host)?;
        let claim = BlockCopy::new(Direction::Down, Region::whole(&staged), from).queue(channel)?;
        Ok(Self(Some((claim, staged))))
    }

    /// Whether [`bytes`](Self::bytes) would not block.
    pub fn is_done(&self) -> bool {
        self.0.as_ref().is_none_or(|(claim, _)| claim.channel().order().is_done(claim.mark()))
    }

    /// Waits for the download, and gives its bytes.
    ///
    /// # Errors
    /// The error that poisons the source, or a [device error](Device#errors).
    #[track_caller]
    pub fn bytes(&self) -> Result<&[u8]> {
        let Some((claim, staged)) = &self.0 else { return Ok(&[]) };
        claim.outcome(Wait::Delivery, std::panic::Location::caller())?;
        // SAFETY: the block's only copy has ended.
        Ok(unsafe { std::slice::from_raw_parts(staged.address as *const u8, staged.bytes) })
    }
}

/// Queues a copy that starts once `signal` is set. An error there poisons `to`.
///
/// # Safety
/// The channel's device can read `from`, which is at least as long as `to`, and is not written after the signal.
unsafe fn copy_after(
    signal: &Arc<Signal>,
    channel: &Channel,
    from: &Arc<Allocation>,
    to: Region<'_>,
) -> Result<()> {
    let wait = |name, touches| Work::new(name, Some(Operation::Wait(signal)), touches);
    let is_own = from.device == *channel.device();
    let touches = [to.touch(Access::Overwrite), Region::whole(from).touch(Access::Read)];
    let mut step = Step::Copy(Transfer::linear(to.address(), from.address, to.bytes));
    let copy =
        Work::new("upload", Some(Operation::Step(&mut step)), &touches[..1 + usize::from(is_own)]);
    let outcome = [to.touch(Access::Write)];
    // SAFETY: the waits use no memory. The copy's source is among its touches, or else is kept below.
    let queued = unsafe {
        channel.enqueue_part(wait("wait for the host", &[]))?;
        // The copy cures the poison of its target, so the failure has to come after it.
        channel.enqueue_part(copy).and_then(|_| channel.enqueue_part(wait("wait", &outcome)))
    };
    if !is_own {
        release_after(channel.order(), channel.last(), Arc::clone(from));
    }
    queued.map(drop)
}

/// Copies between two devices, each side on its own channel.
///
/// Neither device can order work on the other's memory. So the source makes a private copy, where the
/// target can read it, and the target takes that over.
#[track_caller]
pub fn copy_across(
    (source, from): (&Channel, Region<'_>),
    (target, to): (&Channel, Region<'_>),
) -> Result<Claim> {
    let site = std::panic::Location::caller();
    let (source_device, target_device) = (source.device(), target.device());
    if let Some(ordinal) = source_device.info().ordinal {
        target_device.backend().reach_peer(ordinal)?;
    }
    let mut in_flight = VecDeque::new();
    for offset in (0..from.bytes).step_by(CHUNK) {
        let bytes = CHUNK.min(from.bytes - offset);
        let new = match (source_device.is_gpu(), target_device.is_gpu()) {
            (true, false) => source_device.allocate(Space::Pinned, bytes, Taker::Host),
            (false, true) => target_device.allocate(Space::Pinned, bytes, Taker::Host),
            _ => source_device.allocate(Space::Device, bytes, Taker::Lane(source.lane())),
        };
        // With no memory for more, the chunks take turns in what they have.
        let between = new.or_else(|error| {
            let (oldest, mark) = in_flight.pop_front().ok_or(error)?;
            target.order().wait_at(mark, Wait::UploadChunk, site).map(|()| oldest)
        })?;
        let promise = Promise::new(target_device);
        let signal = Arc::clone(&promise.signal);
        hand_over(source, from.part(offset, bytes), Arc::clone(&between), promise)?;
        // SAFETY: the memory is the host's, or else both devices are GPUs. It is written before the
        // promise is kept, and not again until this copy has ended.
        unsafe { copy_after(&signal, target, &between, to.part(offset, bytes)) }?;
        in_flight.push_back((between, target.last()));
    }
    let end = queue_check(target, to)?;
    if target.kind() == StreamKind::Foreign {
        target_device.backend().wait_until_released(target.raw());
    }
    Ok(end)
}

/// Copies `from` into `between`, and then keeps the promise.
fn hand_over(
    channel: &Channel,
    from: Region<'_>,
    between: Arc<Allocation>,
    promise: Promise,
) -> Result<()> {
    let is_own = between.device == *channel.device();
    let touches = [from.touch(Access::Read), Region::whole(&between).touch(Access::Overwrite)];
    let mut step = Step::Copy(Transfer::linear(between.address, from.address(), from.bytes));
    let copy = Work::new(
        "download",
        Some(Operation::Step(&mut step)),
        &touches[..1 + usize::from(is_own)],
    );
    // SAFETY: nothing else uses the copy's target, which is among its touches or else is kept below.
    let queued = unsafe { channel.enqueue(copy.precise()) };
    if !is_own {
        release_after(channel.order(), channel.last(), between);
    }
    let claim = queued?;
    let site = std::panic::Location::caller();
    // `Fault` would say that the other device is lost too.
    let pass_on = |error: Error| match error.kind() {
        ErrorKind::Fault => Error::deferred(ErrorKind::Driver, format!("at the source: {error}")),
        _ => error,
    };
    let mark = claim.mark();
    let keep = move || promise.keep(claim.outcome(Wait::Completion, site).map_err(pass_on));
    channel.order().relay(mark, Box::new(keep));
    Ok(())
}
