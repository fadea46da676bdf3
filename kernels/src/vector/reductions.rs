//! Operations that reduce vectors to scalars.

use warplend::raw::view_of;
use warplend::{DeviceBuffer, DeviceScalar, DeviceSlice, Queue, Result, View, ViewMut};

use super::pass::Operation;
use super::plan::Reduction;
use super::{Real, Sealed, Vector, VectorOperand, VectorQueue};

/// A reduction of one vector, into a new scalar and into an old one.
macro_rules! unary {
    ($(#[$doc:meta])* [$($visibility:ident)?] $name:ident, $into:ident: $reduction:ident) => {
        $(#[$doc])*
        ///
        /// # Errors
        /// Only [the common errors](crate#errors).
        $($visibility)? fn $name<'h>(
            &self,
            queue: &impl VectorQueue<'h>,
        ) -> Result<DeviceScalar<T>> {
            let mut result = queue.queue().scratch_scalar()?;
            self.$into(queue, &mut result)?;
            Ok(result)
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "),")]
        /// into a scalar that exists.
        ///
        /// # Errors
        /// Only [the common errors](crate#errors).
        $($visibility)? fn $into<'h>(
            &self,
            queue: &impl VectorQueue<'h>,
            result: &mut DeviceScalar<T>,
        ) -> Result<()> {
            let own = self.as_view();
            queue.push(Operation::reduction(Reduction::$reduction, result, own, own)?)
        }
    };
}

/// Defines the methods for the trait, and again for `Vector`, where they then need no import.
macro_rules! reductions {
    ($($visibility:ident)?) => {
        /// The sum of `self[i] * x[i]`.
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn dot<'h>(
            &self,
            queue: &impl VectorQueue<'h>,
            x: &(impl VectorOperand<T> + ?Sized),
        ) -> Result<DeviceScalar<T>> {
            let mut result = queue.queue().scratch_scalar()?;
            self.dot_into(queue, x, &mut result)?;
            Ok(result)
        }

        /// [`dot`](Self::dot), into a scalar that exists.
        ///
        /// # Errors
        /// `InvalidInput` if the lengths differ. See also [the common errors](crate#errors).
        $($visibility)? fn dot_into<'h>(
            &self,
            queue: &impl VectorQueue<'h>,
            x: &(impl VectorOperand<T> + ?Sized),
            result: &mut DeviceScalar<T>,
        ) -> Result<()> {
            queue.push(Operation::reduction(Reduction::Dot, result, self.as_view(), view_of(x))?)
        }

        unary! {
            /// The sum of the elements.
            [$($visibility)?] sum, sum_into: Sum
        }
        unary! {
            /// The smallest element: NaN if any is, and infinity if there is none.
            [$($visibility)?] min, min_into: Min
        }
        unary! {
            /// The largest element: NaN if any is, and minus infinity if there is none.
            [$($visibility)?] max, max_into: Max
        }
        unary! {
            /// The sum of the absolute values.
            [$($visibility)?] norm1, norm1_into: Norm1
        }
        unary! {
            /// The Euclidean length. It overflows or underflows only if the result itself does.
            [$($visibility)?] norm2, norm2_into: Norm2
        }
        unary! {
            /// The largest absolute value: NaN if any element is, and zero if there is none.
            [$($visibility)?] norm_max, norm_max_into: NormMax
        }
    };
}

impl<T: Real> Vector<T> {
    reductions!(pub);

    /// The dot product with each of `others`. One pass over memory serves up to 16 of them.
    ///
    /// For items other than `&Vector`, such as views or `Arc`s, call [`VectorReductions::dots`], as
    /// in `x.as_view().dots(queue, views)`.
    ///
    /// # Errors
    /// `InvalidInput` if any of `others` has another length than this vector. See also [the common
    /// errors](crate#errors).
    // With items of any type, that of an empty list could not be inferred.
    pub fn dots<'h, 'x>(
        &self,
        queue: &impl VectorQueue<'h>,
        others: impl IntoIterator<Item = &'x Self>,
    ) -> Result<Vec<DeviceScalar<T>>> {
        VectorReductions::dots(self, queue, others)
    }
}

/// The reductions of a [`Vector`], for a [`View`], a [`ViewMut`] or a [`DeviceBuffer`] too. The
/// trait is sealed.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::{Vector, VectorReductions};
///
/// let stream = Device::auto()?.stream()?;
/// let x = Vector::from_slice(&stream, &[9.0f64, 3.0, 4.0])?;
/// assert_eq!(x.view(1..).norm2(&stream)?.get()?, 5.0);
/// # Ok::<(), warplend::Error>(())
/// ```
#[expect(private_bounds, reason = "it is sealed")]
pub trait VectorReductions<T: Real>: DeviceSlice<Element = T> + Sealed {
    reductions!();

    /// The dot product with each of `others`. One pass over memory serves up to 16 of them.
    ///
    /// # Errors
    /// `InvalidInput` if any of `others` has another length than this vector. See also [the common
    /// errors](crate#errors).
    fn dots<'h>(
        &self,
        queue: &impl VectorQueue<'h>,
        others: impl IntoIterator<Item: VectorOperand<T>>,
    ) -> Result<Vec<DeviceScalar<T>>> {
        queue.fused(|fusion| others.into_iter().map(|x| self.dot(fusion, &x)).collect())
    }
}

impl<T: Real> VectorReductions<T> for Vector<T> {}
impl<T: Real> VectorReductions<T> for DeviceBuffer<T> {}
impl<T: Real> VectorReductions<T> for View<'_, T> {}
impl<T: Real> VectorReductions<T> for ViewMut<'_, T> {}
