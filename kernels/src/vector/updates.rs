//! Operations that write a vector.

use warplend::raw::{Program, view_of};
use warplend::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Expr, Result, View, ViewMut};

use super::pass::Operation;
use super::plan::Update;
use super::{Real, Sealed, Vector, VectorOperand, VectorQueue};

/// Defines the methods for the trait, and again for `Vector`, where they then need no import.
macro_rules! updates {
    ($($visibility:ident)?) => {
        /// `self[i] = value`
        ///
        /// # Errors
        /// Only [the common errors](crate#errors).
        $($visibility)? fn fill<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            value: impl Into<Expr<T>>,
        ) -> Result<()> {
            let own = self.as_view();
            update(queue, own, Update::Fill, value.into().into(), own, own)
        }

        /// `self[i] = x[i]`
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn copy_from<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            x: &(impl VectorOperand<T> + ?Sized),
        ) -> Result<()> {
            let x = view_of(x);
            update(queue, self.as_view(), Update::Copy, Program::default(), x, x)
        }

        /// `self[i] *= a`
        ///
        /// # Errors
        /// Only [the common errors](crate#errors).
        $($visibility)? fn scale<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            a: impl Into<Expr<T>>,
        ) -> Result<()> {
            let own = self.as_view();
            update(queue, own, Update::Scale, a.into().into(), own, own)
        }

        /// `self[i] += a * x[i]`
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn axpy<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            a: impl Into<Expr<T>>,
            x: &(impl VectorOperand<T> + ?Sized),
        ) -> Result<()> {
            let own = self.as_view();
            update(queue, own, Update::Axpy, a.into().into(), view_of(x), own)
        }

        /// `self[i] = a * self[i] + x[i]`
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn aypx<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            a: impl Into<Expr<T>>,
            x: &(impl VectorOperand<T> + ?Sized),
        ) -> Result<()> {
            let own = self.as_view();
            update(queue, own, Update::Axpy, a.into().into(), own, view_of(x))
        }

        /// `self[i] = a * x[i] + b * self[i]`
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn axpby<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            a: impl Into<Expr<T>>,
            x: &(impl VectorOperand<T> + ?Sized),
            b: impl Into<Expr<T>>,
        ) -> Result<()> {
            let own = self.as_view();
            let mut coefficients = Program::from(a.into());
            coefficients.append(b.into().into());
            update(queue, own, Update::Axpby, coefficients, view_of(x), own)
        }

        /// `self[i] = a * x[i] + y[i]`
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn waxpy<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            a: impl Into<Expr<T>>,
            x: &(impl VectorOperand<T> + ?Sized),
            y: &(impl VectorOperand<T> + ?Sized),
        ) -> Result<()> {
            update(queue, self.as_view(), Update::Axpy, a.into().into(), view_of(x), view_of(y))
        }

        /// `self[i] = x[i] * y[i]`
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn pointwise_mul<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            x: &(impl VectorOperand<T> + ?Sized),
            y: &(impl VectorOperand<T> + ?Sized),
        ) -> Result<()> {
            let own = self.as_view();
            update(queue, own, Update::Product, Program::default(), view_of(x), view_of(y))
        }

        /// `self[i] = x[i] / y[i]`
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn pointwise_div<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            x: &(impl VectorOperand<T> + ?Sized),
            y: &(impl VectorOperand<T> + ?Sized),
        ) -> Result<()> {
            let own = self.as_view();
            update(queue, own, Update::Quotient, Program::default(), view_of(x), view_of(y))
        }

        /// `self[i] *= x[i]`
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn mul_assign<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            x: &(impl VectorOperand<T> + ?Sized),
        ) -> Result<()> {
            let own = self.as_view();
            update(queue, own, Update::Product, Program::default(), own, view_of(x))
        }

        /// `self[i] /= x[i]`
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn div_assign<'h>(
            &mut self,
            queue: &impl VectorQueue<'h>,
            x: &(impl VectorOperand<T> + ?Sized),
        ) -> Result<()> {
            let own = self.as_view();
            update(queue, own, Update::Quotient, Program::default(), own, view_of(x))
        }
    };
}

impl<T: Real> Vector<T> {
    updates!(pub);
}

/// The updates of a [`Vector`], for a [`ViewMut`] or a [`DeviceBuffer`] too. The trait is sealed.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::{Vector, VectorUpdates};
///
/// let stream = Device::auto()?.stream()?;
/// let mut x = Vector::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0])?;
/// let (low, mut high) = x.split_at_mut(2);
/// high.axpy(&stream, 10.0, &low)?;
/// assert_eq!(x.to_vec()?, [1.0, 2.0, 13.0, 24.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
#[expect(private_bounds, reason = "it is sealed")]
pub trait VectorUpdates<T: Real>: DeviceSliceMut<Element = T> + Sealed {
    updates!();
}

impl<T: Real> VectorUpdates<T> for Vector<T> {}
impl<T: Real> VectorUpdates<T> for DeviceBuffer<T> {}
impl<T: Real> VectorUpdates<T> for ViewMut<'_, T> {}

/// The caller has `out` by `&mut`, so `x` and `y` are either `out` itself or apart from it.
fn update<'h, T: Real>(
    queue: &impl VectorQueue<'h>,
    out: View<'_, T>,
    formula: Update,
    coefficients: Program,
    x: View<'_, T>,
    y: View<'_, T>,
) -> Result<()> {
    queue.push(Operation::update(formula, out, coefficients, x, y)?)
}
