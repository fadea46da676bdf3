//! Holds a stream's work back on the host, until something outside the device has happened.
//!
//! A GPU could wait for a flag by itself. But the driver waits for the whole GPU before it loads a
//! kernel, and streams share hardware queues, so such a wait could keep its own flag from being set.
//! Here the back end only ever gets work that can run, from whichever thread ends the hold.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use super::{Address, Backend, Operation, Program, RawEvent, RawStream, Refusal, Step, Ticket};
use crate::error::{Error, ErrorKind, Result};
use crate::patience::Patience;
use crate::sync::lock;

const SPIN: Duration = Duration::from_millis(2);

/// How the outside thing went. Work is held while it is unset.
pub type Signal = OnceLock<Result<()>>;

thread_local! {
    /// What this thread must call for a hold to end, if no other thread can.
    pub static PROGRESS: Cell<Option<fn()>> = const { Cell::new(None) };
}

/// A back end, whose methods for streams and events are replaced by ones that respect holds.
pub struct Holding {
    backend: Box<dyn Backend>,
    /// Whether `state` has any queue, and any failure. They spare most calls its lock.
    has_queues: AtomicBool,
    has_failures: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The work that is held back, by stream. A stream is held for as long as it has a queue here.
    queues: BTreeMap<usize, Queue>,
    /// The events whose latest record is still in a queue.
    unrecorded: BTreeMap<usize, Unrecorded>,
    records: u64,
    /// By ticket, what has failed without the back end's knowing.
    failures: BTreeMap<usize, Error>,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<Item>,
    /// Whether a thread is passing its items on.
    is_draining: bool,
}

struct Unrecorded {
    /// The number of its record. An earlier one that is still queued is void.
    record: u64,
    waiters: Vec<(RawStream, Arc<Signal>)>,
}

enum Item {
    Wait(Arc<Signal>, Option<Ticket>),
    Record(RawEvent, u64),
    Submit(Owned, Option<Address>, Option<Ticket>),
}

enum Owned {
    Step(Box<Step>),
    Replay(Arc<Program>),
    Host(Box<dyn FnOnce() + Send>),
}

impl Queue {
    fn is_stopped(&self) -> bool {
        matches!(self.items.front(), Some(Item::Wait(signal, _)) if signal.get().is_none())
    }
}

impl Deref for Holding {
    type Target = dyn Backend;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &*self.backend
    }
}

/// The caller has long been told that this is queued, and later work relies on it. A fault needs no
/// telling, since it stops all work and every later call finds it.
fn must_succeed(outcome: Result<()>) {
    if let Err(error) = outcome
        && error.kind() != ErrorKind::Fault
    {
        eprintln!("warplend: cannot queue work that was held back: {error}");
        std::process::abort();
    }
}

impl Holding {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        let (has_queues, has_failures, state) = Default::default();
        Self { backend, has_queues, has_failures, state }
    }

    #[inline]
    pub fn holds_any(&self) -> bool {
        self.has_queues.load(Acquire)
    }

    /// Whether another thread's wait could last until this one has waited too.
    pub fn needs_this_thread(&self) -> bool {
        self.holds_any() && PROGRESS.get().is_some()
    }

    #[inline]
    fn state_if_holding(&self) -> Option<MutexGuard<'_, State>> {
        self.holds_any().then(|| lock(&self.state))
    }

    fn hold(&self, state: &mut State, stream: RawStream, item: Item) {
        state.queues.entry(stream.0).or_default().items.push_back(item);
        self.has_queues.store(true, Release);
    }

    fn fail(&self, state: &mut State, Ticket(ticket): Ticket, error: Error) {
        state.failures.insert(ticket, error);
        self.has_failures.store(true, Release);
    }

    /// # Safety
    /// As for [`Backend::submit`].
    #[inline]
    pub unsafe fn submit(
        &self,
        stream: RawStream,
        operation: Operation<'_>,
        token: Option<Address>,
        ticket: Option<Ticket>,
    ) -> Result<(), Refusal> {
        let is_wait = matches!(operation, Operation::Wait(_));
        if is_wait || self.holds_any() && lock(&self.state).queues.contains_key(&stream.0) {
            self.submit_later(stream, operation, token, ticket);
            return Ok(());
        }
        // SAFETY: the caller promises it.
        unsafe { self.backend.submit(stream, operation, token, ticket) }
    }

    #[cold]
    fn submit_later(
        &self,
        stream: RawStream,
        operation: Operation<'_>,
        token: Option<Address>,
        ticket: Option<Ticket>,
    ) {
        let item = match operation {
            Operation::Wait(signal) => Item::Wait(Arc::clone(signal), ticket),
            Operation::Step(step) => Item::Submit(Owned::Step(step.clone().into()), token, ticket),
            Operation::Replay(program) => {
                Item::Submit(Owned::Replay(Arc::clone(program)), token, ticket)
            }
            Operation::Host(function) => Item::Submit(Owned::Host(function), token, ticket),
        };
        self.hold(&mut lock(&self.state), stream, item);
        // The signal may be set already, or the hold may just have ended.
        self.release();
    }

    /// An event is given up only when its work is known to have ended, so its waiters can go on.
    #[inline]
    fn void(&self, event: RawEvent) {
        let queued = self.state_if_holding().and_then(|mut it| it.unrecorded.remove(&event.0));
        if let Some(Unrecorded { waiters, .. }) = queued {
            waiters.into_iter().for_each(|(_, signal)| _ = signal.set(Ok(())));
            self.release();
        }
    }

    pub fn record(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        self.void(event);
        if let Some(mut state) = self.state_if_holding()
            && state.queues.contains_key(&stream.0)
        {
            state.records += 1;
            let record = state.records;
            state.unrecorded.insert(event.0, Unrecorded { record, waiters: Vec::new() });
            self.hold(&mut state, stream, Item::Record(event, record));
            return Ok(());
        }
        self.backend.record(event, stream)
    }

    /// A held stream's wait goes ahead of its queue, since the event may be reused before that drains.
    /// The event follows only work that can run, so this can delay the queue, but never stop it.
    pub fn order_after(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        if let Some(mut state) = self.state_if_holding()
            && let Some(unrecorded) = state.unrecorded.get_mut(&event.0)
        {
            let signal = Arc::default();
            unrecorded.waiters.push((stream, Arc::clone(&signal)));
            self.hold(&mut state, stream, Item::Wait(signal, None));
            return Ok(());
        }
        self.backend.order_after(stream, event)
    }

    /// Whether `is_held` says so, after this thread has done what it can to change that.
    #[inline]
    fn is_still(&self, is_held: impl Fn(&State) -> bool) -> bool {
        let look = || self.state_if_holding().is_some_and(|state| is_held(&state));
        look()
            && PROGRESS.get().is_none_or(|progress| {
                progress();
                look()
            })
    }

    #[inline]
    fn wait_while(&self, is_held: impl Fn(&State) -> bool) {
        if self.holds_any() {
            let patience = Patience::spinning_for(SPIN);
            while self.is_still(&is_held) {
                patience.pause();
            }
        }
    }

    #[inline]
    pub fn has_happened(&self, event: RawEvent) -> Result<bool> {
        if self.is_still(|state| state.unrecorded.contains_key(&event.0)) {
            return Ok(false);
        }
        self.backend.has_happened(event)
    }

    #[inline]
    pub fn wait_for_event(&self, event: RawEvent) -> Result<()> {
        self.wait_while(|state| state.unrecorded.contains_key(&event.0));
        self.backend.wait_for_event(event)
    }

    /// Waits until the back end has all of the stream's work.
    pub fn wait_until_released(&self, stream: RawStream) {
        self.wait_while(|state| state.queues.contains_key(&stream.0));
    }

    pub fn wait_for_stream(&self, stream: RawStream) -> Result<()> {
        self.wait_until_released(stream);
        self.backend.wait_for_stream(stream)
    }

    /// # Safety
    /// As for [`Backend::destroy_event`].
    pub unsafe fn destroy_event(&self, event: RawEvent) {
        self.void(event);
        // SAFETY: the caller promises it, and any record that is still queued is now void.
        unsafe { self.backend.destroy_event(event) }
    }

    /// # Safety
    /// As for [`Backend::collect`].
    #[inline]
    pub unsafe fn collect(&self, ticket: Ticket) -> Option<Error> {
        // SAFETY: the caller promises it. A ticket that the back end never saw has no failure there.
        let own = unsafe { self.backend.collect(ticket) };
        if self.has_failures.load(Acquire) { self.take_failure(ticket).or(own) } else { own }
    }

    #[cold]
    fn take_failure(&self, Ticket(ticket): Ticket) -> Option<Error> {
        let mut state = lock(&self.state);
        let failure = state.failures.remove(&ticket);
        self.has_failures.store(!state.failures.is_empty(), Release);
        failure
    }

    /// Passes on all the work that can now run. It is to be called after a signal is set.
    pub fn release(&self) {
        let mut state = lock(&self.state);
        let is_ready = |(_, queue): &(&usize, &Queue)| !queue.is_draining && !queue.is_stopped();
        while let Some((&stream, _)) = state.queues.iter().find(is_ready) {
            state = self.drain(state, RawStream(stream));
        }
    }

    fn drain<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        stream: RawStream,
    ) -> MutexGuard<'a, State> {
        fn queue(state: &mut State, stream: RawStream) -> &mut Queue {
            state.queues.get_mut(&stream.0).expect("only its drainer removes it")
        }
        queue(&mut state, stream).is_draining = true;
        while !queue(&mut state, stream).is_stopped() {
            match queue(&mut state, stream).items.pop_front() {
                Some(Item::Wait(signal, ticket)) => {
                    if let (Some(Err(error)), Some(ticket)) = (signal.get(), ticket) {
                        self.fail(&mut state, ticket, error.clone());
                    }
                }
                Some(Item::Record(event, record)) => {
                    self.record_now(&mut state, event, record, stream)
                }
                Some(Item::Submit(operation, token, ticket)) => {
                    // A submit may have to load a kernel.
                    drop(state);
                    let outcome = self.submit_now(stream, operation, token, ticket);
                    state = lock(&self.state);
                    match (outcome, ticket) {
                        (Err(error), Some(ticket)) => {
                            self.fail(&mut state, ticket, error.unseen_copy())
                        }
                        (outcome, _) => must_succeed(outcome),
                    }
                }
                None => {
                    state.queues.remove(&stream.0);
                    self.has_queues.store(!state.queues.is_empty(), Release);
                    return state;
                }
            }
        }
        queue(&mut state, stream).is_draining = false;
        state
    }

    /// The lock is held meanwhile, so that no later record of the event can overtake this one.
    fn record_now(&self, state: &mut State, event: RawEvent, record: u64, stream: RawStream) {
        if state.unrecorded.get(&event.0).is_some_and(|latest| latest.record == record) {
            must_succeed(self.backend.record(event, stream));
            for (waiter, signal) in
                state.unrecorded.remove(&event.0).into_iter().flat_map(|it| it.waiters)
            {
                must_succeed(self.backend.order_after(waiter, event));
                let _ = signal.set(Ok(()));
            }
        }
    }

    fn submit_now(
        &self,
        stream: RawStream,
        operation: Owned,
        token: Option<Address>,
        ticket: Option<Ticket>,
    ) -> Result<()> {
        // SAFETY: `submit` was promised all this until the operation has ended, and no event can have
        // said that it has.
        let submit = |operation: Operation<'_>| unsafe {
            self.backend.submit(stream, operation, token, ticket)
        };
        match operation {
            Owned::Step(mut step) => submit(Operation::Step(&mut step)),
            Owned::Replay(program) => submit(Operation::Replay(&program)),
            Owned::Host(function) => submit(Operation::Host(function)),
        }
        .map_err(|refusal| refusal.error)
    }
}
