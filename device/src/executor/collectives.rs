//! Reductions and scans for which each thread waits only once.
//!
//! Step by step, as in `warp.rs`, `block.rs` and `reduction.rs`, they take ten waits or so. So a
//! thread first offers its value. If all of its warp or block offer the same collective, the scheduler
//! combines the values in the very order of those steps. In any other case, or if that panics, it
//! declines. The threads then take the steps, which find the mismatch or the thread to blame.

use core::cell::Cell;
use core::ptr::NonNull;

use super::Local;
use super::wait::{Mailbox, Values, Wait, lanes_in};
use crate::Pod;

const FULL: u32 = u32::MAX;

/// Turns the operands of some warps into their results, given each one's live lanes. Gives whether
/// it could.
///
/// # Safety
/// A thread that has offered it is still waiting.
pub(super) type Collective = unsafe fn(&[Mailbox], &[u32]) -> bool;

/// Each method gives `None` if the scheduler declines, so that the thread has to go step by step.
impl Local<'_> {
    #[inline(always)]
    pub fn warp_reduce<T: Pod, F: Fn(T, T) -> T>(&self, value: T, combine: &F) -> Option<T> {
        self.offer(Wait::WarpOffer, warp_reduce::<T, F>, value, combine)
    }

    #[inline(always)]
    pub fn warp_scan<T: Pod, F: Fn(T, T) -> T>(&self, value: T, combine: &F) -> Option<T> {
        self.offer(Wait::WarpOffer, warp_scan::<T, F>, value, combine)
    }

    #[inline(always)]
    pub fn block_reduce<T: Pod, F: Fn(T, T) -> T>(&self, value: T, combine: &F) -> Option<T> {
        self.offer(Wait::BlockOffer, block_reduce::<T, F>, value, combine)
    }

    #[inline(always)]
    pub fn block_fold<T: Pod, F: Fn(T, T) -> T>(&self, value: T, combine: &F) -> Option<T> {
        self.offer(Wait::BlockOffer, block_fold::<T, F>, value, combine)
    }

    #[inline(always)]
    pub fn block_scan<T: Pod, F: Fn(T, T) -> T>(
        &self,
        value: T,
        identity: T,
        combine: &F,
    ) -> Option<[T; 2]> {
        self.offer(Wait::BlockOffer, block_scan::<T, F>, [value, identity], combine)
    }

    #[inline(always)]
    fn offer<T: Pod, F>(&self, wait: Wait, collective: Collective, operand: T, _: &F) -> Option<T> {
        // A closure that captures something may differ between threads, or even wait itself.
        if const { size_of::<F>() != 0 || !Values::can_hold::<T>() } || !self.may_offer() {
            return None;
        }
        let (mailbox, lane) = self.mailbox();
        mailbox.operands.lanes()[lane].set(operand);
        mailbox.collectives[lane].set(Some(collective));
        (self.pause(wait) != 0).then(|| mailbox.results.lanes()[lane].get())
    }

    #[inline(always)]
    fn may_offer(&self) -> bool {
        // The checker follows each step. A kernel that asks for stack may need it in its closure,
        // and the scheduler's stack is not sized for that.
        !self.is_checked && self.batch.grid.stack_bytes == 0 && !std::thread::panicking()
    }
}

/// # Safety
/// As for a [`Collective`] that was made for `F`.
unsafe fn offered_closure<'a, F>() -> &'a F {
    // SAFETY: only a closure without bytes is offered, and the waiting thread keeps it alive.
    unsafe { NonNull::dangling().as_ref() }
}

fn operands<T: Pod>(mailbox: &Mailbox) -> [T; 32] {
    mailbox.operands.lanes().each_ref().map(Cell::get)
}

fn set_results<T: Pod>(mailbox: &Mailbox, results: [T; 32]) {
    mailbox.results.lanes().iter().zip(results).for_each(|(cell, result)| cell.set(result));
}

fn live_warps<'a>(
    mailboxes: &'a [Mailbox],
    live: &'a [u32],
) -> impl Iterator<Item = (&'a Mailbox, u32)> {
    mailboxes.iter().zip(live.iter().copied()).filter(|&(_, live)| live != 0)
}

/// What each live lane gets from `Thread::warp_reduce`. Lanes differ unless `combine` commutes
/// bit for bit.
fn reduced<T: Pod>(values: [T; 32], live: u32, combine: &impl Fn(T, T) -> T) -> [T; 32] {
    if live != FULL {
        return [scanned(values, live, combine)[live.ilog2() as usize]; 32];
    }
    // Constant masks let the steps vectorise.
    #[inline(always)]
    fn step<T: Pod, const MASK: usize>(values: [T; 32], combine: &impl Fn(T, T) -> T) -> [T; 32] {
        core::array::from_fn(|lane| combine(values[lane], values[lane ^ MASK]))
    }
    let values = step::<T, 16>(values, combine);
    let values = step::<T, 8>(values, combine);
    let values = step::<T, 4>(values, combine);
    let values = step::<T, 2>(values, combine);
    step::<T, 1>(values, combine)
}

/// What each live lane gets from `Thread::warp_scan`.
fn scanned<T: Pod>(mut values: [T; 32], live: u32, combine: &impl Fn(T, T) -> T) -> [T; 32] {
    if live != FULL {
        for (below, lane) in lanes_in(live).zip(lanes_in(live).skip(1)) {
            values[lane] = combine(values[below], values[lane]);
        }
        return values;
    }
    for distance in [1, 2, 4, 8, 16] {
        let before = values;
        for lane in distance..32 {
            values[lane] = combine(before[lane - distance], before[lane]);
        }
    }
    values
}

/// # Safety
/// As for a [`Collective`].
unsafe fn warp_reduce<T: Pod, F: Fn(T, T) -> T>(mailboxes: &[Mailbox], live: &[u32]) -> bool {
    // SAFETY: the caller promises the waiting thread.
    let combine = unsafe { offered_closure::<F>() };
    set_results(&mailboxes[0], reduced(operands(&mailboxes[0]), live[0], combine));
    true
}

/// # Safety
/// As for a [`Collective`].
unsafe fn warp_scan<T: Pod, F: Fn(T, T) -> T>(mailboxes: &[Mailbox], live: &[u32]) -> bool {
    // SAFETY: the caller promises the waiting thread.
    let combine = unsafe { offered_closure::<F>() };
    set_results(&mailboxes[0], scanned(operands(&mailboxes[0]), live[0], combine));
    true
}

/// # Safety
/// As for a [`Collective`].
unsafe fn block_reduce<T: Pod, F: Fn(T, T) -> T>(mailboxes: &[Mailbox], live: &[u32]) -> bool {
    // SAFETY: the caller promises the waiting thread.
    let combine = unsafe { offered_closure::<F>() };
    let warp_totals = live_warps(mailboxes, live)
        .map(|(mailbox, live)| reduced(operands(mailbox), live, combine)[live.ilog2() as usize]);
    let Some(total) = warp_totals.reduce(combine) else { return false };
    mailboxes.iter().for_each(|mailbox| set_results(mailbox, [total; 32]));
    true
}

/// Combines neighbours, then neighbouring pairs, and so on.
fn tree<T: Pod>(values: &mut [T], combine: &impl Fn(T, T) -> T) -> T {
    for distance in [1, 2, 4, 8, 16] {
        for above in (distance..values.len()).step_by(2 * distance) {
            values[above - distance] = combine(values[above - distance], values[above]);
        }
    }
    values[0]
}

/// A block's part of a `GridReduction`. Only the first thread's result counts.
///
/// # Safety
/// As for a [`Collective`].
unsafe fn block_fold<T: Pod, F: Fn(T, T) -> T>(mailboxes: &[Mailbox], live: &[u32]) -> bool {
    if live.iter().any(|&live| live != FULL) {
        return false;
    }
    // SAFETY: the caller promises the waiting thread.
    let combine = unsafe { offered_closure::<F>() };
    let mut warp_totals = [T::zeroed(); 32];
    for (total, mailbox) in warp_totals.iter_mut().zip(mailboxes) {
        *total = tree(&mut operands(mailbox), combine);
    }
    mailboxes[0].results.lanes()[0].set(tree(&mut warp_totals[..mailboxes.len()], combine));
    true
}

/// An operand is a value and the identity. A result is what comes before the thread, and the total.
///
/// # Safety
/// As for a [`Collective`].
unsafe fn block_scan<T: Pod, F: Fn(T, T) -> T>(mailboxes: &[Mailbox], live: &[u32]) -> bool {
    // SAFETY: the caller promises the waiting thread.
    let combine = unsafe { offered_closure::<F>() };
    let Some((first, first_live)) = live_warps(mailboxes, live).next() else { return false };
    let [_, identity] = first.operands.lanes::<[T; 2]>()[first_live.ilog2() as usize].get();
    let mut total = identity;
    for (mailbox, live) in live_warps(mailboxes, live) {
        let operands = operands::<[T; 2]>(mailbox);
        let inclusive = scanned(operands.map(|[value, _]| value), live, combine);
        let mut below = None;
        for lane in lanes_in(live) {
            if bytemuck::bytes_of(&operands[lane][1]) != bytemuck::bytes_of(&identity) {
                return false;
            }
            let before = below.map_or(total, |below| combine(total, below));
            mailbox.results.lanes::<[T; 2]>()[lane].as_array_of_cells()[0].set(before);
            below = Some(inclusive[lane]);
        }
        total = combine(total, inclusive[live.ilog2() as usize]);
    }
    for result in mailboxes.iter().flat_map(|mailbox| mailbox.results.lanes::<[T; 2]>()) {
        result.as_array_of_cells()[1].set(total);
    }
    true
}
