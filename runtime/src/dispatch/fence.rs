//! Catches work that was meant for a recording, but went to a stream.
//!
//! Such work runs once, at once, on memory that the recorded work has not written yet. Every replay
//! would then lack it, with no sign of that.

use std::cell::{Cell, RefCell};

use super::Recording;
use crate::error::{Error, Result};
use crate::order::{Access, Touch};

struct Fence {
    recording: *const Recording,
    /// Memory that has its meaning only during a replay.
    guarded: Vec<Touch>,
    output: Touch,
    is_output_written: bool,
    is_breached: bool,
}

thread_local! {
    /// Whether there is a fence. It is all that a launch looks at.
    static IS_UP: Cell<bool> = const { Cell::new(false) };
    static FENCES: RefCell<Vec<Fence>> = const { RefCell::new(Vec::new()) };
}

fn overlap(a: &Touch, b: &Touch) -> bool {
    a.track == b.track && a.start.max(b.start) < a.end.min(b.end)
}

fn escaped() -> Error {
    Error::invalid(
        "work escaped a recording: an operator or a preconditioner used a stream, or the host, on \
         vectors that have their values only during a solve; give all its work to the `Recorder` \
         that it is called with",
    )
}

/// Takes the innermost fence down, also during a panic.
struct PopFence;

impl Drop for PopFence {
    fn drop(&mut self) {
        FENCES.with_borrow_mut(|fences| {
            fences.pop();
            IS_UP.set(!fences.is_empty());
        });
    }
}

/// Runs `body`, which must record work that writes `output`. Meanwhile this thread can run no work
/// on `input`, on `output`, or on what `body` has recorded a write of.
pub fn confine(
    recording: &Recording,
    [input, output]: [Touch; 2],
    body: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let fence = Fence {
        recording,
        guarded: vec![input, output],
        output,
        is_output_written: output.start == output.end,
        is_breached: false,
    };
    FENCES.with_borrow_mut(|fences| fences.push(fence));
    IS_UP.set(true);
    let _pop = PopFence;
    body()?;
    FENCES.with_borrow(|fences| match fences.last().expect("it is still up") {
        // The body may have dropped the error that it was given.
        Fence { is_breached: true, .. } => Err(escaped()),
        Fence { is_output_written: false, .. } => Err(Error::invalid(
            "an operator or a preconditioner recorded no work that writes its output; give all its \
             work to the `Recorder` that it is called with",
        )),
        _ => Ok(()),
    })
}

/// Notes the memory that a recorded step uses.
pub(super) fn note(recording: &Recording, touches: &[Touch]) {
    if !IS_UP.get() {
        return;
    }
    FENCES.with_borrow_mut(|fences| {
        for fence in fences.iter_mut().filter(|fence| std::ptr::eq(fence.recording, recording)) {
            for written in touches.iter().filter(|touch| touch.access != Access::Read) {
                fence.is_output_written |= overlap(written, &fence.output);
                fence.guarded.push(*written);
            }
        }
    });
}

/// Refuses to run work on guarded memory.
#[inline]
pub(super) fn check(touches: &[Touch]) -> Result<()> {
    if IS_UP.get() { check_fences(touches) } else { Ok(()) }
}

#[cold]
fn check_fences(touches: &[Touch]) -> Result<()> {
    FENCES.with_borrow_mut(|fences| {
        let is_used = |guarded: &Touch| touches.iter().any(|touch| overlap(touch, guarded));
        match fences.iter_mut().find(|fence| fence.guarded.iter().any(is_used)) {
            Some(fence) => {
                fence.is_breached = true;
                Err(escaped())
            }
            None => Ok(()),
        }
    })
}
