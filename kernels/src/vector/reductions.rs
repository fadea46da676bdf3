//! Operations that reduce vectors to scalars.

use warplend::raw::Program;
use warplend::{DeviceScalar, Queue, Result};

use super::pass::Operation;
use super::plan::{Action, Reduction};
use super::{Real, Vector, VectorQueue};

macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident, $into:ident: $reduction:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name<'h>(&self, queue: &impl VectorQueue<'h>) -> Result<DeviceScalar<T>> {
            let mut result = queue.queue().scratch_scalar()?;
            self.$into(queue, &mut result)?;
            Ok(result)
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), into a scalar that exists.")]
        pub fn $into<'h>(&self, queue: &impl VectorQueue<'h>, result: &mut DeviceScalar<T>) -> Result<()> {
            queue.push(self.reduction(Reduction::$reduction, self, result))
        }
    )*};
}

impl<T: Real> Vector<T> {
    /// The sum of `self[i] * x[i]`.
    pub fn dot<'h>(&self, queue: &impl VectorQueue<'h>, x: &Self) -> Result<DeviceScalar<T>> {
        let mut result = queue.queue().scratch_scalar()?;
        self.dot_into(queue, x, &mut result)?;
        Ok(result)
    }

    /// [`dot`](Self::dot), into a scalar that exists.
    pub fn dot_into<'h>(
        &self,
        queue: &impl VectorQueue<'h>,
        x: &Self,
        result: &mut DeviceScalar<T>,
    ) -> Result<()> {
        self.check_length(x)?;
        queue.push(self.reduction(Reduction::Dot, x, result))
    }

    /// The dot product with each of `others`. One pass over memory serves up to 16 of them.
    pub fn dots<'h, 'x>(
        &self,
        queue: &impl VectorQueue<'h>,
        others: impl IntoIterator<Item = &'x Self>,
    ) -> Result<Vec<DeviceScalar<T>>> {
        queue.fused(|fusion| others.into_iter().map(|x| self.dot(fusion, x)).collect())
    }

    reductions! {
        /// The sum of the elements.
        sum, sum_into: Sum;
        /// The smallest element: NaN if any is, and infinity if there is none.
        min, min_into: Min;
        /// The largest element: NaN if any is, and minus infinity if there is none.
        max, max_into: Max;
        /// The sum of the absolute values.
        norm1, norm1_into: Norm1;
        /// The Euclidean length. It overflows or underflows only if the result itself does.
        norm2, norm2_into: Norm2;
        /// The largest absolute value: NaN if any element is, and zero if there is none.
        norm_max, norm_max_into: NormMax;
    }

    fn reduction(&self, reduction: Reduction, x: &Self, result: &mut DeviceScalar<T>) -> Operation {
        Operation::new(Action::Reduce(reduction), result.handle(), Program::default(), self, x)
    }
}
