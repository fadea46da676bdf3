//! Comparisons of expressions.

use std::ops::{BitAnd, BitOr, Not};

use super::postfix::Code;
use super::{Expr, Number};
use crate::error::Result;
use crate::memory::DeviceScalar;
use crate::queue::Queue;
use crate::transfer::Completion;

/// A comparison that the device works out. Combine conditions with `&`, `|` and `!`.
///
/// As a number it is a `u32`: 1 if it holds and 0 if not, which is what a graph's loop tests.
///
/// # Examples
/// ```
/// # use warplend::prelude::*;
/// # let stream = Device::auto()?.stream()?;
/// let norm = stream.scalar(0.0f32)?;
/// let factor = norm.gt(0.0).select(1.0 / &norm, 1.0).eval(&stream)?;
/// assert_eq!(stream.get(&factor)?, 1.0);
/// # Ok::<(), warplend::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a condition does nothing until it is evaluated"]
pub struct Condition(Expr<u32>);

impl Condition {
    pub(super) fn compare<T: Number>(left: Expr<T>, code: Code, right: Expr<T>) -> Self {
        Self(left.combine(code, right))
    }

    /// `then` if the condition holds, and `otherwise` if not.
    pub fn select<T: Number>(
        self,
        then: impl Into<Expr<T>>,
        otherwise: impl Into<Expr<T>>,
    ) -> Expr<T> {
        let mut postfix = self.0.postfix;
        postfix.append(then.into().postfix);
        Expr::new(postfix).combine(Code::Select, otherwise.into())
    }

    /// Queues the test, and returns the scalar that will hold 1 or 0.
    ///
    /// # Errors
    /// Those of [`Expr::eval`].
    pub fn eval<'h>(self, queue: &impl Queue<'h>) -> Result<DeviceScalar<u32>> {
        self.0.eval(queue)
    }

    /// Queues the test, which sets `target` to 1 or 0.
    ///
    /// # Errors
    /// Those of [`Expr::eval_into`].
    pub fn eval_into<'h>(
        self,
        queue: &impl Queue<'h>,
        target: &mut DeviceScalar<u32>,
    ) -> Result<Completion<'h>> {
        self.0.eval_into(queue, target)
    }
}

impl From<Condition> for Expr<u32> {
    fn from(condition: Condition) -> Self {
        condition.0
    }
}

impl BitAnd for Condition {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.select(other, 0))
    }
}

impl BitOr for Condition {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.select(1, other))
    }
}

impl Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        self.0.equals(0)
    }
}
