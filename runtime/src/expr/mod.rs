//! Expressions over device scalars and host numbers.
//!
//! An expression is postfix code. The CUDA back end runs it as PTX that is written once for each
//! shape of code; the CPU back end interprets it. The two give the same bits.

mod condition;
mod eval;
mod interpret;
mod number;
mod operators;
mod postfix;
#[allow(missing_docs, reason = "it is hidden")]
mod program;
mod ptx;

use std::fmt;
use std::marker::PhantomData;

pub use condition::Condition;
pub use eval::{Assignments, eval_together};
pub use number::{Float, Number};
use postfix::{Code, Op, Operand, Postfix};
pub use program::{Consumer, Generated, Inputs, KernelCache, Program};

use crate::memory::DeviceScalar;

/// A formula over [`DeviceScalar`]s and host numbers, which the device works out.
///
/// Use one for the small arithmetic between two kernels, such as a step length from two sums. It
/// needs no kernel of your own, and the host need not wait for the numbers. The operators `+`, `-`,
/// `*` and `/` on scalars build it, and so do methods such as [`sqrt`](Self::sqrt).
///
/// An expression keeps its scalars alive, and reads them when it is evaluated, not when it is
/// built. Each float operation is rounded on its own, as in Rust. Integers wrap. An integer
/// division by zero fails the launch like a panic, unless a [`Condition::select`] discards it.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let a = stream.scalar(3.0f64)?;
/// let b = stream.scalar(4.0f64)?;
/// let length = (&a * &a + &b * &b).sqrt().eval(&stream)?;
/// assert_eq!(length.get()?, 5.0);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Building one queues nothing. [`eval`](Self::eval) takes one launch however long the formula is,
/// and the host does not wait for it. The first evaluation of a formula writes a kernel, which a
/// GPU must [load](crate::Device::preload). That kernel is kept until the process ends, and serves
/// every formula that differs only in its numbers and scalars.
///
/// # Errors
/// The call that evaluates gives `InvalidInput` if the operands and the results are more than 509
/// together, or an [error of any queue](crate::Queue#errors). The launch fails with `KernelPanic`
/// after an integer division by zero, and also fails if an operand is
/// [poisoned](crate::Error#poison). That error comes from the wait, or from whatever reads the
/// result.
#[derive(Clone)]
#[must_use = "an expression does nothing until it is evaluated"]
pub struct Expr<T> {
    postfix: Postfix,
    number: PhantomData<T>,
}

impl<T: Number> Expr<T> {
    fn new(postfix: Postfix) -> Self {
        Self { postfix, number: PhantomData }
    }

    fn apply<U: Number>(mut self, code: Code) -> Expr<U> {
        self.postfix.ops.push(Op { code, kind: U::KIND });
        Expr::new(self.postfix)
    }

    fn combine<U: Number>(mut self, code: Code, other: Self) -> Expr<U> {
        self.postfix.append(other.postfix);
        self.apply(code)
    }
}

impl<T: Number> From<T> for Expr<T> {
    fn from(value: T) -> Self {
        Self::new(Postfix::operand(Operand::Constant(value.into_word()), T::KIND))
    }
}

impl<T: Number> From<&DeviceScalar<T>> for Expr<T> {
    fn from(scalar: &DeviceScalar<T>) -> Self {
        Self::new(Postfix::operand(Operand::Scalar(scalar.handle()), T::KIND))
    }
}

impl<T: Number> From<DeviceScalar<T>> for Expr<T> {
    fn from(scalar: DeviceScalar<T>) -> Self {
        Self::from(&scalar)
    }
}

impl<T: Number> From<&Expr<T>> for Expr<T> {
    fn from(expr: &Expr<T>) -> Self {
        expr.clone()
    }
}

impl<T> fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Expr")?;
        f.debug_list().entries(self.postfix.ops.iter().map(|op| op.code)).finish()
    }
}
