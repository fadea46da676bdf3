//! Collects operations into one pass over memory, and launches it.

use smallvec::SmallVec;
use warplend::raw::{Access, Handle, KernelCache, Program};
use warplend::{Error, ErrorKind, Launch, Queue, Result};

use super::plan::{Action, Plan, Precision, Step, THREADS, Update, Usage};
use super::{Real, Vector};

// A thread keeps 16 bytes of each vector, and each accumulator, in registers.
const MAX_VECTORS: usize = 20;
const MAX_ACCUMULATORS: usize = 16;
const MAX_STEPS: usize = 64;

/// One call of a [`Vector`] method. All its vectors have `len` elements of `precision`.
pub struct Operation {
    action: Action,
    precision: Precision,
    len: usize,
    /// The vector or the scalar that is written.
    out: Handle,
    coefficients: Program,
    x: Handle,
    y: Handle,
}

impl Operation {
    /// The caller has checked the lengths. An operand that `action` has no use for repeats another.
    pub(super) fn new<T: Real>(
        action: Action,
        out: Handle,
        coefficients: Program,
        x: &Vector<T>,
        y: &Vector<T>,
    ) -> Self {
        let precision = Precision::of::<T>();
        Self { action, precision, len: x.len(), out, coefficients, x: x.handle(), y: y.handle() }
    }
}

impl<T: Real> Vector<T> {
    pub(super) fn check_length(&self, other: &Self) -> Result<()> {
        let (ours, theirs) = (self.len(), other.len());
        if ours == theirs {
            return Ok(());
        }
        let message = format!(
            "a vector of {ours} elements cannot be combined with one of {theirs}: \
             the vectors of an operation must have the same length"
        );
        Err(Error::new(ErrorKind::InvalidInput, message))
    }
}

/// Operations that will run as one kernel.
#[derive(Default)]
pub(super) struct Pass {
    plan: Plan,
    len: usize,
    coefficients: Program,
    coefficient_count: u8,
    vectors: SmallVec<[Handle; 8]>,
    results: SmallVec<[Handle; 2]>,
}

impl Pass {
    pub(super) fn is_empty(&self) -> bool {
        self.plan.steps.is_empty()
    }

    /// Whether `next` can join this pass, or must follow it.
    pub(super) fn accepts(&self, next: &Operation) -> bool {
        let fits = self.plan.steps.len() < MAX_STEPS
            && self.vectors.len() + 3 <= MAX_VECTORS
            && self.plan.accumulators + next.action.accumulators().len() <= MAX_ACCUMULATORS
            && self.coefficients.operands() + next.coefficients.operands() <= Program::MAX_OPERANDS;
        // A reduction's result exists only when the pass has ended.
        let needs_result = self.results.iter().any(|result| next.coefficients.reads(result));
        let alike = self.len == next.len && self.plan.precision == next.precision;
        self.is_empty() || (fits && alike && !needs_result)
    }

    /// Adds an operation that this pass [accepts](Self::accepts).
    pub(super) fn push(&mut self, operation: Operation) {
        // The launch trusts all its vectors to have one length and one element type.
        assert!(self.accepts(&operation), "the operation does not fit this pass");
        let Operation { action, precision, len, out, coefficients, x, y } = operation;
        (self.plan.precision, self.len) = (precision, len);
        let load = action != Action::Update(Update::Fill);
        let (x, y) = (self.position(x, load), self.position(y, load));
        let out = match action {
            Action::Update(_) => {
                let out = self.position(out, false);
                self.plan.vectors[usize::from(out)].store = true;
                out
            }
            Action::Reduce(_) => {
                self.results.push(out);
                self.plan.accumulators as u8
            }
        };
        self.plan.steps.push(Step { action, out, x, y, a: self.coefficient_count });
        self.plan.accumulators += action.accumulators().len();
        self.coefficient_count += action.coefficients();
        self.coefficients.append(coefficients);
    }

    /// The first use of a vector decides whether it is loaded.
    fn position(&mut self, vector: Handle, load: bool) -> u8 {
        let known = self.vectors.iter().position(|known| *known == vector);
        known.unwrap_or_else(|| {
            self.vectors.push(vector);
            self.plan.vectors.push(Usage { load, store: false });
            self.vectors.len() - 1
        }) as u8
    }

    pub(super) fn launch<'h>(&self, queue: &impl Queue<'h>) -> Result<()> {
        static KERNELS: KernelCache<Plan> = KernelCache::new();
        let Self { plan, len, coefficients, .. } = self;
        let kernel = KERNELS.get(coefficients, &plan.key(), || plan.clone())?;
        let blocks = plan.blocks(*len);
        let totals = match plan.accumulators * blocks {
            count if count > 0 && blocks > 1 => Some(queue.scratch::<u64>(count)?),
            _ => None,
        };

        let mut call = coefficients.call(queue, kernel, Launch::new(blocks as u32, THREADS as u32));
        call.value(*len);
        for (vector, usage) in self.vectors.iter().zip(&plan.vectors) {
            let access = match usage {
                Usage { store: false, .. } => Access::Read,
                Usage { load: true, .. } => Access::Write,
                Usage { load: false, .. } => Access::Overwrite,
            };
            call.handle(vector, access);
        }
        for result in &self.results {
            call.handle(result, Access::Overwrite);
        }
        match &totals {
            Some(totals) => call.handle(&totals.handle(), Access::Overwrite),
            None => call.pad(),
        };
        // SAFETY: these are the arguments that `Plan` describes, with the accesses that it makes.
        // Each vector is a whole buffer of `len` elements, so it is aligned to 16 bytes and overlaps
        // no other; each result is one element; and `totals` has a word for each accumulator of
        // each block, unless there is one block, which does not use it.
        unsafe { call.submit() }.map(drop)
    }
}
