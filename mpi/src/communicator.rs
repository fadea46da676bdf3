//! A group of ranks, and the device of this one.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use warplend::Result;
use warplend::prelude::*;

use crate::engine::Lane;
use crate::invalid;
use crate::parcel::SharedOutcome;
use crate::protocol::{Call, Link, Operation, Subject, agree};

/// Moves device memory between the ranks of an MPI communicator.
///
/// Its transfers take buffers, views and scalars, and return at once. They are ordered with kernels
/// by the memory that they touch, and hold up no other work. They borrow nothing, so their
/// completions can be dropped or leaked. There are no tags: messages between two ranks match in
/// their order, and so do collectives. For an independent sequence, make another communicator.
///
/// An error reaches every rank that depends on the failed work, as the error of its completion and
/// as poison in what it would have received.
///
/// Clones are the same communicator. Dropping the last makes the other ranks' unmatched calls fail.
/// If the process has no other communicator, it also waits for this rank's transfers.
///
/// # Examples
/// Each rank passes its number to the next, in a ring.
///
/// ```no_run
/// use warplend::prelude::*;
/// use warplend_mpi::mpi::{self, Threading};
/// use warplend_mpi::Communicator;
///
/// let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).expect("called once");
/// let ranks = Communicator::new(&universe.world())?;
/// let stream = ranks.device().stream()?;
/// let next = (ranks.rank() + 1) % ranks.size();
/// let previous = (ranks.rank() + ranks.size() - 1) % ranks.size();
/// let own = stream.buffer_from(&[ranks.rank() as u32])?;
/// let mut received = stream.zeros::<u32>(1)?;
///
/// // Both calls come before either wait, since a send ends only once it is received.
/// let sending = ranks.send(&own, next)?;
/// ranks.receive(&mut received, previous)?.wait()?;
/// sending.wait()?;
/// assert_eq!(received.to_vec()?, [previous as u32]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// A transfer is a download, a call of MPI and an upload, so it needs pinned memory for all of its
/// data. Before the data moves, the ranks compare their calls in a short exchange. An all-reduce of
/// up to 256 bytes travels inside that exchange.
///
/// With `Threading::Multiple`, a thread of the crate's own moves the data. Below that, data moves
/// only while the thread that made the communicator calls it or waits for the device.
///
/// Making a communicator and [`agree`](Self::agree) wait for all ranks, and
/// [`synchronize`](Self::synchronize) for this rank's transfers.
#[derive(Clone)]
pub struct Communicator(Rc<Inner>);

struct Inner {
    link: Arc<Link>,
    device: Device,
    next_subject: Cell<Subject>,
    streams: RefCell<BTreeMap<Purpose, Stream>>,
    /// For each stream that serves exchanges: the lanes and the outcome of its latest one.
    exchanges: RefCell<Vec<(Vec<Lane>, Weak<SharedOutcome>)>>,
}

/// What a stream of the communicator is for. Each keeps its work in order, so none is shared by
/// calls that may end in another order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    Downloads(Lane),
    /// Uploads and completions.
    Arrivals(Lane),
    Exchanges(usize),
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.link.close();
    }
}

impl Communicator {
    /// Joins the ranks of `ranks`, which all make this call. Their own messages are not disturbed.
    ///
    /// The ranks on each machine take its GPUs in turn. `WARPLEND_DEVICE` set to `cpu` or `cuda:N`
    /// chooses instead, and without a GPU it is the CPU.
    ///
    /// # Errors
    /// On every rank, the error of any that cannot open its device, such as `Unavailable`. It also
    /// has the errors of [`on_device`](Self::on_device).
    pub fn new(ranks: &impl mpi::topology::Communicator) -> Result<Self> {
        let link = Link::open(ranks)?;
        let choice = std::env::var_os("WARPLEND_DEVICE").unwrap_or_default();
        let may_choose = choice.is_empty() || choice == "cuda";
        let ordinal =
            may_choose.then(|| link.rank_on_machine.checked_rem(Device::cuda_count())).flatten();
        Self::open(link, ordinal.map_or_else(Device::auto, Device::cuda))
    }

    /// As [`new`](Self::new), with a device of your choice.
    ///
    /// # Errors
    /// `Unavailable` if MPI is not running, and `InvalidInput` for an intercommunicator.
    /// `Unsupported` if MPI's thread level is below `Serialized`, and this is not the thread that
    /// started it.
    pub fn on_device(ranks: &impl mpi::topology::Communicator, device: &Device) -> Result<Self> {
        Self::open(Link::open(ranks)?, Ok(device.clone()))
    }

    fn open(link: Arc<Link>, device: Result<Device>) -> Result<Self> {
        let device = link.block_on(agree(link.wire, Call::plain(Operation::Agree), device));
        let device = device.inspect_err(|_| link.close())?;
        Ok(Self(Rc::new(Inner {
            link,
            device,
            next_subject: Subject::FIRST_MADE.into(),
            streams: RefCell::default(),
            exchanges: RefCell::default(),
        })))
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.0.link.wire.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.link.wire.size
    }

    /// The device whose buffers it takes.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Waits for this rank's transfers, and gives the first of their errors that nobody has seen.
    ///
    /// # Errors
    /// Any of [the common errors](crate#errors), from a transfer. Each call gives one, and leaves
    /// the others for later calls.
    pub fn synchronize(&self) -> Result<()> {
        let streams: Vec<_> = self.0.streams.borrow().values().cloned().collect();
        // One error is taken at a time, so the others stay for later waits.
        streams.iter().try_for_each(|stream| stream.event()?.wait())?;
        streams.iter().try_for_each(Stream::synchronize)
    }

    /// Gives `outcome` back if it is `Ok` on every rank, and else an error on every rank. All ranks
    /// make this call, and it waits for them.
    ///
    /// It is for a step that can fail on one rank alone, such as reading a file or making a
    /// preconditioner.
    ///
    /// # Errors
    /// This rank's own error, or else that of the lowest rank that has one, with that rank's number
    /// in its message. See also [the common errors](crate#errors).
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let own = outcome.as_ref().map(drop).map_err(Clone::clone);
        self.link()
            .block_on(agree(self.link().wire, Call::plain(Operation::Agree), own))
            .and(outcome)
    }

    /// Makes it an error on every rank if `text`, which describes `what`, is not the same on all.
    pub(crate) fn check_same(&self, what: &str, text: &str) -> Result<()> {
        let wire = self.link().wire;
        let mut first = text.as_bytes().to_vec();
        let first = self.link().block_on(async move {
            agree(wire, Call::plain(Operation::Compare), Ok(())).await?;
            let mut len = (first.len() as u64).to_le_bytes();
            wire.broadcast(&mut len, 0).await;
            first.resize(u64::from_le_bytes(len) as usize, 0);
            wire.broadcast(&mut first, 0).await;
            Ok(String::from_utf8_lossy(&first).into_owned())
        })?;
        self.agree(match text == first {
            true => Ok(()),
            false => Err(invalid(format!(
                "the ranks disagree on {what}, which must be the same on all: this one has {text}, \
                 and rank 0 has {first}"
            ))),
        })
    }

    /// A name for something that all ranks have just agreed to have made.
    pub(crate) fn new_subject(&self) -> Subject {
        self.0.next_subject.replace(self.0.next_subject.get().next())
    }

    pub(crate) fn link(&self) -> &Arc<Link> {
        &self.0.link
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn stream(&self, purpose: Purpose) -> Result<Stream> {
        Ok(match self.0.streams.borrow_mut().entry(purpose) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(room) => room.insert(self.device().stream()?).clone(),
        })
    }

    /// A completion for one exchange. It queues behind another only if that uses the same lanes,
    /// and so ends first anyway.
    pub(crate) fn shared_outcome(
        &self,
        lanes: &[Lane],
    ) -> Result<(Arc<SharedOutcome>, Completion<'static>)> {
        let mut latest = self.0.exchanges.borrow_mut();
        let same = latest.iter().position(|(own, _)| own == lanes);
        let free = || latest.iter().position(|(_, shared)| shared.strong_count() == 0);
        let place = same.or_else(free).unwrap_or(latest.len());
        let (shared, completion) = SharedOutcome::new(&self.stream(Purpose::Exchanges(place))?)?;
        let own = (lanes.to_vec(), Arc::downgrade(&shared));
        if place < latest.len() {
            latest[place] = own
        } else {
            latest.push(own)
        }
        Ok((shared, completion))
    }

    pub(crate) fn check_rank(&self, rank: usize) -> Result<()> {
        let size = self.size();
        if rank < size {
            return Ok(());
        }
        Err(invalid(format!(
            "there is no rank {rank}: the communicator has {size}, numbered from 0"
        )))
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {} on {}", self.rank(), self.size(), self.device())
    }
}
