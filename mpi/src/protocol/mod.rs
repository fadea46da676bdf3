//! What the ranks say to each other. `README.md`, beside this file, explains it.

mod agreement;
mod call;
mod leaving;
mod notice;
mod pair;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use mpi::topology::Communicator;
use warplend::Result;

pub use agreement::{INLINE_BYTES, agree, reduce_inline};
pub use call::{Call, Operation, Subject};
pub use pair::{receive, send, swap_lists};

use crate::engine::{self, Lane, Receipt, lock};
use crate::invalid;
use crate::wire::Wire;

/// The part of a communicator that its tasks share.
pub struct Link {
    pub wire: Wire,
    pub rank_on_machine: usize,
    number: usize,
    /// How many of the user's tasks each lane has.
    unfinished: Mutex<BTreeMap<Lane, usize>>,
}

/// Counts a task in `unfinished` until it is dropped, which it is also if the engine refuses it.
struct Counted(Arc<Link>, Lane);

impl Drop for Counted {
    fn drop(&mut self) {
        lock(&self.0.unfinished).retain(|lane, count| {
            *count -= usize::from(*lane == self.1);
            *count > 0
        });
    }
}

impl Link {
    pub fn open(original: &impl Communicator) -> Result<Arc<Self>> {
        static OPENED: AtomicUsize = AtomicUsize::new(0);
        let (wire, rank_on_machine) = engine::enter(original, || {
            if original.test_inter() {
                return Err(invalid(
                    "an intercommunicator has two groups of ranks: merge them first",
                ));
            }
            Ok((Wire::duplicate(original), original.split_shared(original.rank()).rank() as usize))
        })?;
        let number = OPENED.fetch_add(1, Ordering::Relaxed);
        let link = Arc::new(Self { wire, rank_on_machine, number, unfinished: Mutex::default() });
        let own = Arc::clone(&link);
        engine::keep_closer(number, move || leaving::leave(own));
        Ok(link)
    }

    /// Starts to leave. The process's last link waits for its calls. Any other must not, since the
    /// ranks that it waits for may be waiting for this one elsewhere.
    pub fn close(&self) {
        let is_last = !engine::close(|number| number == self.number);
        let since = std::time::Instant::now();
        while is_last && !lock(&self.unfinished).is_empty() {
            engine::help_and_pause(since);
        }
    }

    pub fn submit(
        self: &Arc<Self>,
        lane: Lane,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> Result<()> {
        *lock(&self.unfinished).entry(lane).or_default() += 1;
        let counted = Counted(Arc::clone(self), lane);
        engine::submit((self.number, lane), async move {
            task.await;
            drop(counted);
        })
    }

    /// Runs a collective on the host's own data, and waits for it.
    pub fn block_on<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (sender, receipt) = Receipt::new();
        self.submit(Lane::Collectives, async move { _ = sender.send(task.await) })?;
        receipt.wait()
    }
}
