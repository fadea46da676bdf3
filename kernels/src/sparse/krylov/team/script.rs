//! A recording that is cut into graphs wherever the ranks have to talk.

use std::cell::RefCell;

use warplend::prelude::*;
use warplend::{Graph, Recorder, Result, ViewMut};

pub(super) enum Part {
    Work(Graph),
    Call(Box<dyn FnMut() -> Result<()>>),
    /// Its first element says whether the cycle goes on.
    Sum(DeviceBuffer<f64>),
    Loop(Loop, Vec<Part>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loop {
    /// The last sum of a round says whether the loop goes on.
    Cycles,
    /// The first sum of the round before says whether it goes on, so the device always has a round
    /// to work on. The methods' kernels do nothing in the rounds that are too many.
    Iterations,
}

/// A solve, as far as it has been recorded.
pub struct Script {
    whole_len: usize,
    pub(super) parts: RefCell<Vec<Part>>,
}

#[kernel]
fn pack_sums(t: Thread, running: &u32, pieces: usize, sums: &[f64], message: Disjoint<f64>) {
    for (i, element) in message.each(t) {
        *element = match i.checked_sub(1) {
            None => f64::from(*running),
            Some(row) => sums[row * pieces..][..pieces].iter().sum(),
        };
    }
}

#[kernel]
fn unpack_sums(t: Thread, pieces: usize, message: &[f64], sums: Disjoint<f64>) {
    sums.each(t)
        .for_each(|(i, sum)| *sum = if i % pieces == 0 { message[1 + i / pieces] } else { 0.0 });
}

impl Script {
    /// For a system of so many rows, on all ranks together.
    pub fn new(whole_len: usize) -> Self {
        Self { whole_len, parts: RefCell::default() }
    }

    pub(crate) fn whole_len(&self) -> usize {
        self.whole_len
    }

    /// Starts a new graph, so that the work so far does not wait for the inputs of what follows.
    ///
    /// # Errors
    /// `InvalidInput` inside a loop of the recorder. `OutOfMemory` if the device has no room for
    /// the graph's state.
    pub fn cut(&self, q: &Recorder) -> Result<()> {
        self.parts.borrow_mut().extend(q.cut()?.map(Part::Work));
        Ok(())
    }

    /// Has the host make `call` at this point of each solve, also after a failure.
    ///
    /// # Errors
    /// Those of [`cut`](Self::cut). An error of `call` itself fails the solve that makes it.
    pub fn call(&self, q: &Recorder, call: impl FnMut() -> Result<()> + 'static) -> Result<()> {
        self.cut(q)?;
        self.parts.borrow_mut().push(Part::Call(Box::new(call)));
        Ok(())
    }

    pub(crate) fn sum(
        &self,
        q: &Recorder,
        running: &DeviceScalar<u32>,
        mut sums: ViewMut<'_, f64>,
        pieces: usize,
    ) -> Result<()> {
        let mut message = q.scratch(1 + sums.len() / pieces)?;
        pack_sums(q, message.len(), running, pieces, &sums, write_only(&mut message))?;
        self.cut(q)?;
        unpack_sums(q, sums.len(), pieces, &message, write_only(&mut sums))?;
        self.parts.borrow_mut().push(Part::Sum(message));
        Ok(())
    }

    pub(crate) fn repeat(
        &self,
        q: &Recorder,
        kind: Loop,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.cut(q)?;
        let before = self.parts.take();
        body().and_then(|()| self.cut(q))?;
        let body = self.parts.replace(before);
        self.parts.borrow_mut().push(Part::Loop(kind, body));
        Ok(())
    }
}
