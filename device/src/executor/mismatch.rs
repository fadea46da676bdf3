//! Reports threads that wait for each other in different places.

use std::panic::Location;

use super::{Failure, Grid, Wait, describe, unflatten};

pub(super) struct Waiter {
    pub block: usize,
    pub thread: usize,
    pub wait: Wait,
    pub location: &'static Location<'static>,
}

/// No thread can go on. `waiters` are all that have not exited.
#[cold]
pub(super) fn deadlock(grid: &Grid<'_>, waiters: &[Waiter]) -> Failure {
    let first = &waiters[0];
    match waiters.iter().find(|other| other.wait != first.wait) {
        Some(other) => report(grid, "deadlock", first, other),
        // Only the grid barrier waits for threads that have ended.
        None => panic_at(grid, first, crate::grid::LEFT_EARLY.to_owned()),
    }
}

/// The lanes of a warp are not all in the same kind of wait.
#[cold]
pub(super) fn different_instructions(grid: &Grid<'_>, waiters: &[Waiter]) -> Failure {
    let first = &waiters[0];
    let other = waiters.iter().find(|other| other.wait != first.wait).unwrap_or(first);
    report(grid, "divergent barrier", first, other)
}

/// The checker's rule for threads that meet.
pub(super) fn require_one_location(grid: &Grid<'_>, waiters: &[Waiter]) -> Result<(), Failure> {
    let first = &waiters[0];
    match waiters.iter().find(|other| other.location != first.location) {
        Some(other) => Err(report(grid, "divergent barrier", first, other)),
        None => Ok(()),
    }
}

fn report(grid: &Grid<'_>, title: &str, first: &Waiter, other: &Waiter) -> Failure {
    let whereabouts = |waiter: &Waiter| {
        let who = describe(grid.blocks, grid.threads, waiter.block, waiter.thread);
        format!("{who} waits at {}", waiter.location)
    };
    let text = format!("{title}: {}, but {}", whereabouts(first), whereabouts(other));
    if grid.check {
        return Failure::Check(text);
    }
    let rule = "threads that wait for each other must make the same calls in the same order";
    panic_at(grid, first, format!("{text}; {rule}"))
}

fn panic_at(grid: &Grid<'_>, waiter: &Waiter, message: String) -> Failure {
    Failure::Panic(crate::abi::Panic {
        file: waiter.location.file().to_owned(),
        line: waiter.location.line(),
        column: waiter.location.column(),
        message,
        block: unflatten(waiter.block, grid.blocks),
        thread: unflatten(waiter.thread, grid.threads),
    })
}
