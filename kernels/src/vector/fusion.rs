//! Fusing regions.

use std::cell::RefCell;

use warplend::raw::Hold;
use warplend::{Error, Queue, Result};

use super::pass::{Operation, Pass};

/// Runs the vector operations that `region` gives to its [`Fusion`] in as few passes over memory
/// as it can. The results have the same bits as without fusion.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::{Vector, fuse};
///
/// let stream = Device::auto()?.stream()?;
/// let x = Vector::from_slice(&stream, &[1.0f32, 2.0])?;
/// let mut y = Vector::zeros(&stream, 2)?;
/// let total = fuse(&stream, |f| {
///     y.fill(f, 1.0)?;
///     y.axpy(f, 10.0, &x)?;
///     y.sum(f)
/// })?; // one launch
/// assert_eq!(stream.get(&total)?, 32.0);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Each pass is one launch, which reads and writes each of its vectors at most once. A pass ends
/// where a coefficient needs one of its reductions, where the length or the element type changes,
/// where a view overlaps another without being the same, and where it would need too many
/// registers. It also ends when this thread queues other work or reads a result, so a region may
/// hold any code. Other threads see its results once `fuse` has returned.
///
/// # Errors
/// The error that `region` returns, or [a common error](crate#errors) of a pass whose launch is
/// refused. If there are several, the kind is that of the first, and the message tells of all.
///
/// If any input of a pass is poisoned, so are all its outputs.
pub fn fuse<'h, Q: Queue<'h>, R>(
    queue: &Q,
    region: impl FnOnce(&Fusion<'_, Q>) -> Result<R>,
) -> Result<R> {
    let pass = RefCell::new(Pass::default());
    let failures = RefCell::new(Vec::new());
    let launch = || {
        let pass = pass.take();
        if !pass.is_empty()
            && let Err(error) = pass.launch(queue)
        {
            note(&mut failures.borrow_mut(), error);
        }
    };
    let result =
        Hold::scope(&launch, |hold| region(&Fusion { queue, pass: &pass, launch: &launch, hold }));
    let mut failures = failures.into_inner();
    let value = result.map_err(|error| note(&mut failures, error));
    match (value, &failures[..]) {
        (Ok(value), []) => Ok(value),
        (_, [only]) => Err(only.clone()),
        // The runtime counts each of them as reported, so none may be left out.
        (_, all) => {
            let messages: Vec<_> = all.iter().map(Error::to_string).collect();
            Err(Error::new(all[0].kind(), messages.join("; and after that: ")))
        }
    }
}

/// A long region may be refused for one reason many times.
fn note(failures: &mut Vec<Error>, error: Error) {
    if failures.iter().all(|known| known.to_string() != error.to_string()) {
        failures.push(error);
    }
}

/// Stands in for the queue inside [`fuse`].
pub struct Fusion<'a, Q> {
    queue: &'a Q,
    pass: &'a RefCell<Pass>,
    launch: &'a dyn Fn(),
    hold: &'a Hold<'a>,
}

/// Where a vector operation can go: any [`Queue`], or the [`Fusion`] of a region.
///
/// The trait is sealed.
#[expect(private_bounds, reason = "it is sealed")]
pub trait VectorQueue<'h>: Sealed<'h> {}

impl<'h, Q: Queue<'h>> VectorQueue<'h> for Q {}
impl<'h, Q: Queue<'h>> VectorQueue<'h> for Fusion<'_, Q> {}

pub(crate) trait Sealed<'h> {
    type Queue: Queue<'h>;

    fn queue(&self) -> &Self::Queue;

    fn push(&self, operation: Operation) -> Result<()>;

    /// Runs `region` in the region that is open, or in one of its own.
    fn fused<R>(&self, region: impl FnOnce(&Fusion<'_, Self::Queue>) -> Result<R>) -> Result<R>;
}

impl<'h, Q: Queue<'h>> Sealed<'h> for Q {
    type Queue = Q;

    fn queue(&self) -> &Q {
        self
    }

    fn push(&self, operation: Operation) -> Result<()> {
        let mut pass = Pass::default();
        pass.push(operation);
        pass.launch(self)
    }

    fn fused<R>(&self, region: impl FnOnce(&Fusion<'_, Q>) -> Result<R>) -> Result<R> {
        fuse(self, region)
    }
}

impl<'h, Q: Queue<'h>> Sealed<'h> for Fusion<'_, Q> {
    type Queue = Q;

    fn queue(&self) -> &Q {
        self.queue
    }

    fn push(&self, operation: Operation) -> Result<()> {
        // Arming and launching may run another hold's code, which may add to this pass.
        self.hold.arm();
        while !self.pass.borrow().accepts(&operation) {
            (self.launch)();
            self.hold.arm();
        }
        self.pass.borrow_mut().push(operation);
        Ok(())
    }

    fn fused<R>(&self, region: impl FnOnce(&Fusion<'_, Q>) -> Result<R>) -> Result<R> {
        region(self)
    }
}
