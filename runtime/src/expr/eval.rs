//! Evaluating expressions into scalars.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::number::Kind;
use super::{Consumer, Expr, Inputs, KernelCache, Number, Program};
use crate::error::Result;
use crate::launch::Launch;
use crate::memory::{DeviceScalar, Handle};
use crate::order::Access;
use crate::ptx::{Address, Builder};
use crate::queue::Queue;
use crate::transfer::Completion;

impl<T: Number> Expr<T> {
    /// Queues one launch that works the expression out, and returns the scalar that will hold it.
    ///
    /// # Errors
    /// `OutOfMemory` if the device has no room for the scalar, or an [error of any
    /// evaluation](Self#errors).
    pub fn eval<'h>(self, queue: &impl Queue<'h>) -> Result<DeviceScalar<T>> {
        let mut result = queue.scratch_scalar()?;
        self.eval_into(queue, &mut result)?;
        Ok(result)
    }

    /// Queues one launch that sets `target`, which may occur in the expression.
    ///
    /// # Errors
    /// `InvalidInput` if `target` belongs to another device, or an [error of any
    /// evaluation](Self#errors).
    pub fn eval_into<'h>(
        self,
        queue: &impl Queue<'h>,
        target: &mut DeviceScalar<T>,
    ) -> Result<Completion<'h>> {
        Assignments::new().set(target, self).eval(queue)
    }
}

/// Works out several expressions in one launch, and returns a new scalar for each.
///
/// A launch costs far more than the arithmetic of an [`Expr`], so use this when several are needed
/// at the same point. For different types, or for scalars that exist already, use [`Assignments`].
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let a = stream.scalar(9.0f64)?;
/// let [root, half] = warplend::eval_together(&stream, [a.sqrt(), &a / 2.0])?;
/// assert_eq!(root.get()?, 3.0);
/// assert_eq!(half.get()?, 4.5);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It allocates `N` scalars and queues one launch. The host does not wait.
///
/// # Errors
/// `OutOfMemory` if the device has no room for the scalars, or an [error of any
/// evaluation](Expr#errors). If one expression fails, all the results are poisoned.
pub fn eval_together<'h, T: Number, const N: usize>(
    queue: &impl Queue<'h>,
    exprs: [Expr<T>; N],
) -> Result<[DeviceScalar<T>; N]> {
    let mut results = SmallVec::<[DeviceScalar<T>; N]>::new();
    for _ in 0..N {
        results.push(queue.scratch_scalar()?);
    }
    let mut assignments = Assignments::new();
    for (result, expr) in results.iter_mut().zip(exprs) {
        assignments = assignments.set(result, expr);
    }
    assignments.eval(queue)?;
    Ok(results.into_inner().unwrap_or_else(|_| unreachable!("there are N results")))
}

/// Sets several scalars, of any types, in one launch.
///
/// Every expression sees the scalars as they were before the launch.
///
/// # Examples
/// ```
/// # use warplend::prelude::*;
/// # let stream = Device::auto()?.stream()?;
/// let mut error = stream.scalar(8.0f32)?;
/// let mut again = stream.scalar(0u32)?;
/// let halved = &error / 2.0;
/// warplend::Assignments::new()
///     .set(&mut again, halved.clone().gt(1.0))
///     .set(&mut error, halved)
///     .eval(&stream)?;
/// assert_eq!((stream.get(&error)?, stream.get(&again)?), (4.0, 1));
/// # Ok::<(), warplend::Error>(())
/// ```
#[derive(Default)]
#[must_use = "assignments do nothing until they are evaluated"]
pub struct Assignments<'a> {
    program: Program,
    targets: SmallVec<[Handle; 4]>,
    kinds: SmallVec<[Kind; 16]>,
    borrow: PhantomData<&'a mut ()>,
}

impl<'a> Assignments<'a> {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `target = value`.
    pub fn set<T: Number>(
        mut self,
        target: &'a mut DeviceScalar<T>,
        value: impl Into<Expr<T>>,
    ) -> Self {
        self.program.append(Program::from(value.into()));
        self.targets.push(target.handle());
        self.kinds.push(T::KIND);
        self
    }

    /// Queues the launch.
    ///
    /// # Errors
    /// `InvalidInput` if a target belongs to another device, or an [error of any
    /// evaluation](Expr#errors). If one expression fails, all the targets are poisoned.
    pub fn eval<'h>(self, queue: &impl Queue<'h>) -> Result<Completion<'h>> {
        static KERNELS: KernelCache<Store> = KernelCache::new();
        // The code alone settles the kinds, so it is the whole key.
        let kernel = KERNELS.get(&self.program, &[], || Store(self.kinds.to_vec()))?;
        let mut call = self.program.call(queue, kernel, Launch::new(1, 1));
        for target in &self.targets {
            call.handle(target, Access::Overwrite);
        }
        // SAFETY: the kernel takes one address for each value, and writes one value of the
        // target's type there.
        unsafe { call.submit() }
    }
}

/// Stores value `i` at the address in word `i`.
struct Store(Vec<Kind>);

impl Consumer for Store {
    const NAME: &'static str = "expression";

    fn words(&self) -> usize {
        self.0.len()
    }

    fn write_ptx(&self, ptx: &mut Builder, inputs: &Inputs) {
        for ((&kind, &value), word) in self.0.iter().zip(&inputs.values).zip(&inputs.words) {
            let target = ptx.define(word.to_global());
            ptx.store(Address::global(kind.ptx_type(), target), value);
        }
    }

    unsafe fn run(&self, values: &[u64], words: &[u64]) {
        for ((kind, &value), &address) in self.0.iter().zip(values).zip(words) {
            // SAFETY: the address is that of a scalar of this kind, which the launch may write.
            unsafe {
                match kind.bits() {
                    32 => (address as *mut u32).write(value as u32),
                    _ => (address as *mut u64).write(value),
                }
            }
        }
    }
}
