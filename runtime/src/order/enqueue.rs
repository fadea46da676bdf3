//! Queues work: it is admitted to the ledger, made to wait for other lanes, and submitted.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::lane::Turn;
use super::ledger::{Audience, Entry, Latest, Ledger, Outcome, SpareTicket, is_retired};
use super::{Lane, Mark, Marks, Order, ScopeId, Touch};
use crate::backend::{Address, Operation, QUEUE_PLACES, Refusal, StreamKind, Ticket};
use crate::error::{ErrorKind, Result};
use crate::sync::modelled::lock;

/// After so much work, a lane learns how far the device has got.
const CHECKPOINT: u32 = 256;
/// The most unfinished work that a lane takes, where the back end sets no lower limit.
const MOST_ENTRIES: usize = 1 << 15;

/// What the back end queues to clean a ticket after a failure.
const RESET_PLACES: u32 = 2;

/// What to queue.
pub struct Work<'a> {
    /// With no operation, the work only waits for what its touches conflict with.
    pub operation: Option<Operation<'a>>,
    pub touches: &'a [Touch],
    pub after: Option<Mark>,
    pub token: Option<Address>,
    /// A wait for it must not also wait for what is queued later.
    pub is_precise: bool,
    pub name: &'static str,
    /// The scope that owns its failure.
    pub scope: Option<ScopeId>,
}

impl<'a> Work<'a> {
    #[inline]
    pub fn new(name: &'static str, operation: Option<Operation<'a>>, touches: &'a [Touch]) -> Self {
        Self { operation, touches, after: None, token: None, is_precise: false, name, scope: None }
    }

    pub fn precise(self) -> Self {
        Self { is_precise: true, ..self }
    }

    #[inline]
    fn runs_kernels(&self) -> bool {
        self.operation.as_ref().is_some_and(Operation::runs_kernels)
    }

    #[inline]
    fn needs_ticket(&self) -> bool {
        self.operation.as_ref().is_some_and(Operation::needs_ticket)
    }
}

/// Work that has its place in the order.
struct Admitted {
    mark: Mark,
    after: Marks,
    ticket: Option<Ticket>,
}

/// What has to happen, outside the ledger's lock, before work can be admitted.
enum Need {
    EventAfter(Mark),
    Checkpoint(Mark),
    /// The lane is full until this work has ended.
    Room(Mark),
    Tickets,
}

impl Ledger {
    #[inline(always)]
    fn admit(
        &mut self,
        lane: usize,
        turn: &Turn,
        work: &Work<'_>,
        mut places: u32,
        audience: Audience,
    ) -> Result<Admitted, Need> {
        if self.spare_tickets.last().is_some_and(|spare| spare.is_spoiled) && places > 0 {
            places += RESET_PLACES;
        }
        let last = self.end_of(lane);
        let log = &mut self.logs[lane];
        if !log.entries.is_empty() {
            if log.since_checkpoint >= CHECKPOINT {
                log.since_checkpoint = 0;
                return Err(Need::Checkpoint(last));
            }
            if log.owes_event && log.event_after(last.number).is_none() {
                return Err(Need::EventAfter(last));
            }
            if log.places + places > QUEUE_PLACES || log.entries.len() >= MOST_ENTRIES {
                return Err(Need::Room(Mark { lane, number: log.retired + 1 }));
            }
        }
        let ticket = match work.needs_ticket() {
            true => Some(self.spare_tickets.pop().ok_or(Need::Tickets)?.ticket),
            false => None,
        };
        let mark = Mark { lane, number: last.number + 1 };
        // Most work repeats the last accesses on the same lane, and has nothing new to wait for.
        let repeats = work.touches.iter().take_while(|it| self.tracks.repeat(it, mark)).count();
        let after = match (&work.touches[repeats..], work.after) {
            ([], None) => Marks::new(),
            (others, after) => self.note_uses(mark, turn, others, after),
        };
        self.launches += u64::from(work.runs_kernels());
        let log = &mut self.logs[lane];
        work.touches.iter().for_each(|&touch| log.touches.push_back(touch));
        log.entries.push_back(Entry {
            outcome: Outcome::Queued,
            ticket,
            touches: work.touches.len(),
            after: if after.is_empty() { Marks::new() } else { after.clone() },
            places,
            span: None,
            audience,
            scope: work.scope,
        });
        log.last = mark.number;
        log.owes_event = work.is_precise;
        if audience != Audience::Nobody {
            log.claim_last();
        }
        log.places += places;
        log.since_checkpoint += places.max(1);
        Ok(Admitted { mark, after, ticket })
    }

    /// Notes the work's uses, and gives the unfinished work on other lanes that it must wait for.
    #[inline(never)]
    fn note_uses(
        &mut self,
        own: Mark,
        turn: &Turn,
        touches: &[Touch],
        after: Option<Mark>,
    ) -> Marks {
        let omitted = self.omitted_wait();
        let logs = &self.logs;
        let mut found = Latest::default();
        let is_retired = |mark| is_retired(logs, mark);
        let is_awaited = |mark: Mark| mark.lane == own.lane || turn.has_waited_for(mark);
        for touch in touches {
            if self.tracks.repeat(touch, own) {
                continue;
            }
            let uses = self.tracks.uses(touch.track);
            if uses.may_cross(own.lane) {
                uses.conflicts(touch, is_retired, is_awaited, |mark, wait| {
                    if mark.lane != own.lane && Some(wait) != omitted {
                        found.add(mark);
                    }
                });
            }
            self.tracks.note(touch, own, is_retired);
        }
        if let Some(mark) = after.filter(|&mark| mark.lane != own.lane && !is_retired(mark)) {
            found.add(mark);
        }
        found.marks()
    }

    /// A submit can take several calls of the driver, and those before the failure still run. So
    /// refused work stays in the order.
    #[cold]
    fn note_refusal(&mut self, mark: Mark, refusal: &Refusal, runs_kernels: bool) {
        let Some(entry) = self.logs[mark.lane].entry(mark.number) else { return };
        entry.audience = Audience::Nobody;
        entry.outcome = match refusal.has_written {
            true => Outcome::Failed(refusal.error.clone()),
            false => Outcome::Skipped,
        };
        if refusal.error.kind() == ErrorKind::Fault {
            // Its waits may not have been queued.
            entry.after.clear();
        }
        self.launches -= u64::from(runs_kernels);
    }
}

/// Ends a submit even if it panics, since other threads wait for that.
struct Submitting<'a>(&'a Lane, u64);

impl Drop for Submitting<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set_submitted(self.1);
    }
}

impl Order {
    /// Queues work after all that it conflicts with. It blocks while the lane is full.
    ///
    /// Work that `is_claimed` must be given a claim. Other work is a part of something else, which
    /// learns of a failure from the poison.
    ///
    /// # Safety
    /// The touches cover the tracked memory that the operation uses, and all else that it names
    /// stays valid until it has ended. After an error, that is when the lane's work has ended.
    #[inline]
    pub unsafe fn enqueue(
        &self,
        lane: &Lane,
        mut work: Work<'_>,
        is_claimed: bool,
    ) -> Result<Mark> {
        self.check_fault()?;
        let audience = if is_claimed { Audience::Stream } else { Audience::Nobody };
        let places_for = |operation| self.backend.places_for(operation, work.token.is_some());
        let places = work.operation.as_ref().map_or(0, places_for);
        let mut turn = lock(&lane.turn);
        let admitted = loop {
            let admission = self.ledger().admit(lane.index, &turn, &work, places, audience);
            match admission {
                Ok(admitted) => break admitted,
                Err(need) => self.checked(self.meet(need))?,
            }
        };
        let _submitting = Submitting(lane, admitted.mark.number);
        let runs_kernels = work.runs_kernels();
        // SAFETY: the caller promises it.
        match unsafe { self.send(lane, &mut turn, &mut work, &admitted) } {
            Ok(()) => Ok(admitted.mark),
            Err(refusal) => {
                self.ledger().note_refusal(admitted.mark, &refusal, runs_kernels);
                self.checked(Err(refusal.error))
            }
        }
    }

    /// Queues a wait for nothing but `after`, so that there is a mark to wait for.
    pub fn enqueue_marker(&self, lane: &Lane, after: Option<Mark>) -> Result<Mark> {
        let work = Work { after, ..Work::new("wait", None, &[]).precise() };
        // SAFETY: there is no operation.
        unsafe { self.enqueue(lane, work, false) }
    }

    #[cold]
    fn meet(&self, need: Need) -> Result<()> {
        match need {
            Need::EventAfter(last) => self.event_after(last).map(drop),
            Need::Checkpoint(last) => {
                self.event_after(last).and_then(|_| self.poll_events(last.lane))
            }
            Need::Room(oldest) => self.block_until(oldest),
            Need::Tickets => {
                let tickets = self.backend.new_tickets()?;
                let clean = |ticket| SpareTicket { ticket, is_spoiled: false };
                self.ledger().spare_tickets.extend(tickets.into_iter().map(clean));
                Ok(())
            }
        }
    }

    /// # Safety
    /// As for `enqueue`.
    #[inline(always)]
    unsafe fn send(
        &self,
        lane: &Lane,
        turn: &mut Turn,
        work: &mut Work<'_>,
        Admitted { mark, after, ticket }: &Admitted,
    ) -> Result<(), Refusal> {
        let is_wait = matches!(work.operation, Some(Operation::Wait(_)));
        if is_wait || !after.is_empty() && self.backend.holds_any() {
            // The lane may be held from here on, and a wait for its earlier work must not be. Without
            // the event there is only a needless wait, so an error can be left to the next call.
            let _ = self.event_after(Mark { number: mark.number - 1, ..*mark });
        }
        let mut awaited = SmallVec::<[usize; 2]>::new();
        for &earlier in after {
            if self.order_after(lane, turn, earlier)? {
                awaited.push(earlier.lane);
            }
        }
        let backend = self.backend();
        let operation = work.operation.take();
        let token = work.token;
        let submit = || match operation {
            #[cfg(any(test, feature = "testing"))]
            Some(operation) if std::mem::take(&mut self.ledger().planted.fails_halfway) => {
                // SAFETY: as below.
                unsafe { super::planted::submit_half(backend, lane.raw, operation, token, *ticket) }
            }
            // SAFETY: the waits above keep other work off the memory, the ticket is the entry's
            // until that is retired, and the caller promises the rest.
            Some(operation) => unsafe { backend.submit(lane.raw, operation, token, *ticket) },
            None => Ok(()),
        };
        let Some(trace) = &self.trace else { return submit() };
        let (submitted, span) =
            trace.timed(backend, (lane.raw, lane.index), work.name, &awaited, submit)?;
        if let Some(entry) = self.ledger().logs[mark.lane].entry(mark.number) {
            entry.span = Some(Box::new(span));
        }
        submitted
    }

    /// Makes the lane wait for `earlier`, and tells whether that took a new wait. It fails only
    /// after a fault: later work relies on this order, whatever becomes of the present work.
    #[inline(never)]
    fn order_after(&self, lane: &Lane, turn: &mut Turn, earlier: Mark) -> Result<bool> {
        if turn.has_waited_for(earlier) {
            return Ok(false);
        }
        let queued = self.event_after(earlier).and_then(|milestone| {
            let Some((reached, event)) = milestone else { return Ok(false) };
            self.backend.order_after(lane.raw, *event)?;
            if lane.kind == StreamKind::Foreign {
                // Its owner's work would overtake what is held.
                self.backend.wait_until_released(lane.raw);
            }
            turn.awaited.insert(reached.lane, reached.number);
            self.stream_waits.0.fetch_add(1, Relaxed);
            Ok(true)
        });
        queued.or_else(|error| match error.kind() {
            ErrorKind::Fault => Err(error),
            _ => super::wait::or_abort(self.block_until(earlier), "order two streams")
                .map(|()| false),
        })
    }
}
