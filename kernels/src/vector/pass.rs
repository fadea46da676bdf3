//! Collects operations into one pass over memory, and launches it.

use smallvec::SmallVec;
use warplend::raw::{Access, KernelCache, Program, RangeHandle};
use warplend::{DeviceScalar, DeviceSlice, Launch, Queue, Result, View};

use super::Real;
use super::plan::{Action, PACK_BYTES, Plan, Precision, Reduction, Step, THREADS, Update, Usage};
use crate::invalid;

// A thread keeps 16 bytes of each vector, and each accumulator, in registers.
const MAX_VECTORS: usize = 20;
const MAX_ACCUMULATORS: usize = 16;
const MAX_STEPS: usize = 64;

/// One update or reduction. All its vectors have `len` elements of `precision`. An operand that
/// `action` has no use for repeats another.
pub struct Operation {
    action: Action,
    precision: Precision,
    len: usize,
    /// The vector or the scalar that is written.
    out: RangeHandle,
    coefficients: Program,
    x: RangeHandle,
    y: RangeHandle,
}

impl Operation {
    pub(super) fn update<T: Real>(
        formula: Update,
        out: View<'_, T>,
        coefficients: Program,
        x: View<'_, T>,
        y: View<'_, T>,
    ) -> Result<Self> {
        check_lengths(out.len(), x.len())?;
        Self::new(Action::Update(formula), out, coefficients, x, y)
    }

    pub(super) fn reduction<T: Real>(
        reduction: Reduction,
        result: &mut DeviceScalar<T>,
        x: View<'_, T>,
        y: View<'_, T>,
    ) -> Result<Self> {
        Self::new(Action::Reduce(reduction), result.as_view(), Program::default(), x, y)
    }

    fn new<T: Real>(
        action: Action,
        out: View<'_, T>,
        coefficients: Program,
        x: View<'_, T>,
        y: View<'_, T>,
    ) -> Result<Self> {
        let len = x.len();
        check_lengths(len, y.len())?;
        let [out, x, y] = [out, x, y].map(RangeHandle::new);
        Ok(Self { action, precision: Precision::of::<T>(), len, out, coefficients, x, y })
    }

    fn vectors(&self) -> impl Iterator<Item = &RangeHandle> {
        let out = matches!(self.action, Action::Update(_)).then_some(&self.out);
        [&self.x, &self.y].into_iter().chain(out)
    }
}

fn check_lengths(ours: usize, theirs: usize) -> Result<()> {
    if ours == theirs {
        return Ok(());
    }
    Err(invalid(format!(
        "a vector of {ours} elements cannot be combined with one of {theirs}: \
         the vectors of an operation must have the same length"
    )))
}

/// Operations that will run as one kernel.
#[derive(Default)]
pub(super) struct Pass {
    plan: Plan,
    len: usize,
    coefficients: Program,
    coefficient_count: u8,
    vectors: SmallVec<[RangeHandle; 8]>,
    results: SmallVec<[RangeHandle; 2]>,
}

impl Pass {
    pub(super) fn is_empty(&self) -> bool {
        self.plan.steps.is_empty()
    }

    /// Whether `next` can join this pass, or must follow it.
    pub(super) fn accepts(&self, next: &Operation) -> bool {
        if self.is_empty() {
            return true;
        }
        let fits = self.plan.steps.len() < MAX_STEPS
            && self.vectors.len() + 3 <= MAX_VECTORS
            && self.plan.accumulators + next.action.accumulators().len() <= MAX_ACCUMULATORS
            && self.coefficients.operands() + next.coefficients.operands() <= Program::MAX_OPERANDS;
        let alike = self.len == next.len && self.plan.precision == next.precision;
        fits && alike && !self.needs_result(next) && !self.clashes_with_vector(next)
    }

    /// A reduction's result exists only when the pass has ended.
    fn needs_result(&self, next: &Operation) -> bool {
        self.results.iter().any(|result| {
            next.coefficients.reads(result.whole()) || next.vectors().any(|it| it.overlaps(result))
        })
    }

    /// A thread has its own part of each vector in registers, where nothing else sees it: not a
    /// shifted view, and if the vector is a view of a scalar, not a coefficient or a result.
    fn clashes_with_vector(&self, next: &Operation) -> bool {
        let reduces = matches!(next.action, Action::Reduce(_));
        self.vectors.iter().any(|known| {
            next.vectors().any(|it| it != known && it.overlaps(known))
                || next.coefficients.reads(known.whole())
                || (reduces && next.out.overlaps(known))
        })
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
    fn position(&mut self, vector: RangeHandle, load: bool) -> u8 {
        let known = self.vectors.iter().position(|known| *known == vector);
        known.unwrap_or_else(|| {
            let is_aligned = vector.address().is_multiple_of(PACK_BYTES as u64);
            self.vectors.push(vector);
            self.plan.vectors.push(Usage { load, store: false, is_aligned });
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
            call.range(vector, access);
        }
        for result in &self.results {
            call.range(result, Access::Overwrite);
        }
        match &totals {
            Some(totals) => call.handle(&totals.handle(), Access::Overwrite),
            None => call.pad(),
        };
        // SAFETY: these are the arguments that `Plan` describes, with the accesses that it makes.
        // Each vector has `len` elements, and is aligned to 16 bytes if the plan says so. One that
        // is written overlaps no other: `&mut` sees to that within an operation, and `accepts`
        // between them. Each result is one element; and `totals` has a word for each accumulator of
        // each block, unless there is one block, which does not use it.
        unsafe { call.submit() }.map(drop)
    }
}
