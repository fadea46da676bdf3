//! Operations that write a vector.

use warplend::raw::Program;
use warplend::{Expr, Result};

use super::pass::Operation;
use super::plan::{Action, Update};
use super::{Real, Vector, VectorQueue};

impl<T: Real> Vector<T> {
    /// `self[i] = value`
    pub fn fill<'h>(
        &mut self,
        queue: &impl VectorQueue<'h>,
        value: impl Into<Expr<T>>,
    ) -> Result<()> {
        self.update(queue, Update::Fill, value.into().into(), self, self)
    }

    /// `self[i] = x[i]`
    pub fn copy_from<'h>(&mut self, queue: &impl VectorQueue<'h>, x: &Self) -> Result<()> {
        self.update(queue, Update::Copy, Program::default(), x, x)
    }

    /// `self[i] *= a`
    pub fn scale<'h>(&mut self, queue: &impl VectorQueue<'h>, a: impl Into<Expr<T>>) -> Result<()> {
        self.update(queue, Update::Scale, a.into().into(), self, self)
    }

    /// `self[i] += a * x[i]`
    pub fn axpy<'h>(
        &mut self,
        queue: &impl VectorQueue<'h>,
        a: impl Into<Expr<T>>,
        x: &Self,
    ) -> Result<()> {
        self.update(queue, Update::Axpy, a.into().into(), x, self)
    }

    /// `self[i] = a * self[i] + x[i]`
    pub fn aypx<'h>(
        &mut self,
        queue: &impl VectorQueue<'h>,
        a: impl Into<Expr<T>>,
        x: &Self,
    ) -> Result<()> {
        self.update(queue, Update::Axpy, a.into().into(), self, x)
    }

    /// `self[i] = a * x[i] + b * self[i]`
    pub fn axpby<'h>(
        &mut self,
        queue: &impl VectorQueue<'h>,
        a: impl Into<Expr<T>>,
        x: &Self,
        b: impl Into<Expr<T>>,
    ) -> Result<()> {
        let mut coefficients = Program::from(a.into());
        coefficients.append(b.into().into());
        self.update(queue, Update::Axpby, coefficients, x, self)
    }

    /// `self[i] = a * x[i] + y[i]`
    pub fn waxpy<'h>(
        &mut self,
        queue: &impl VectorQueue<'h>,
        a: impl Into<Expr<T>>,
        x: &Self,
        y: &Self,
    ) -> Result<()> {
        self.update(queue, Update::Axpy, a.into().into(), x, y)
    }

    /// `self[i] = x[i] * y[i]`
    pub fn pointwise_mul<'h>(
        &mut self,
        queue: &impl VectorQueue<'h>,
        x: &Self,
        y: &Self,
    ) -> Result<()> {
        self.update(queue, Update::Product, Program::default(), x, y)
    }

    /// `self[i] = x[i] / y[i]`
    pub fn pointwise_div<'h>(
        &mut self,
        queue: &impl VectorQueue<'h>,
        x: &Self,
        y: &Self,
    ) -> Result<()> {
        self.update(queue, Update::Quotient, Program::default(), x, y)
    }

    /// `self[i] *= x[i]`
    pub fn mul_assign<'h>(&mut self, queue: &impl VectorQueue<'h>, x: &Self) -> Result<()> {
        self.update(queue, Update::Product, Program::default(), self, x)
    }

    /// `self[i] /= x[i]`
    pub fn div_assign<'h>(&mut self, queue: &impl VectorQueue<'h>, x: &Self) -> Result<()> {
        self.update(queue, Update::Quotient, Program::default(), self, x)
    }

    fn update<'h>(
        &self,
        queue: &impl VectorQueue<'h>,
        update: Update,
        coefficients: Program,
        x: &Self,
        y: &Self,
    ) -> Result<()> {
        self.check_length(x)?;
        self.check_length(y)?;
        queue.push(Operation::new(Action::Update(update), self.handle(), coefficients, x, y))
    }
}
