//! The operators and functions that build expressions.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::postfix::Code;
use super::{Condition, Expr, Float, Number};
use crate::memory::DeviceScalar;

macro_rules! functions {
    ($owner:ident, $receiver:ty) => {
        impl<T: Number> $owner<T> {
            /// The absolute value.
            pub fn abs(self: $receiver) -> Expr<T> {
                Expr::<T>::from(self).apply(Code::Abs)
            }

            /// The square root.
            pub fn sqrt(self: $receiver) -> Expr<T>
            where
                T: Float,
            {
                Expr::<T>::from(self).apply(Code::Sqrt)
            }

            /// The value as another type, converted as by `as`.
            pub fn cast<U: Number>(self: $receiver) -> Expr<U> {
                Expr::<T>::from(self).apply(Code::Cast)
            }

            /// The smaller of the two. A NaN is ignored, and of two equal values this one is taken.
            pub fn min(self: $receiver, other: impl Into<Expr<T>>) -> Expr<T> {
                Expr::<T>::from(self).combine(Code::Min, other.into())
            }

            /// The larger of the two. A NaN is ignored, and of two equal values this one is taken.
            pub fn max(self: $receiver, other: impl Into<Expr<T>>) -> Expr<T> {
                Expr::<T>::from(self).combine(Code::Max, other.into())
            }

            /// Whether `self < other`.
            pub fn lt(self: $receiver, other: impl Into<Expr<T>>) -> Condition {
                Condition::compare(self.into(), Code::Less, other.into())
            }

            /// Whether `self <= other`.
            pub fn le(self: $receiver, other: impl Into<Expr<T>>) -> Condition {
                Condition::compare(self.into(), Code::LessOrEqual, other.into())
            }

            /// Whether `self > other`.
            pub fn gt(self: $receiver, other: impl Into<Expr<T>>) -> Condition {
                Condition::compare(self.into(), Code::Greater, other.into())
            }

            /// Whether `self >= other`.
            pub fn ge(self: $receiver, other: impl Into<Expr<T>>) -> Condition {
                Condition::compare(self.into(), Code::GreaterOrEqual, other.into())
            }

            /// Whether `self == other`.
            pub fn equals(self: $receiver, other: impl Into<Expr<T>>) -> Condition {
                Condition::compare(self.into(), Code::Equal, other.into())
            }

            /// Whether `self != other`.
            pub fn not_equals(self: $receiver, other: impl Into<Expr<T>>) -> Condition {
                !self.equals(other)
            }
        }
    };
}

functions!(Expr, Self);
functions!(DeviceScalar, &Self);

macro_rules! operators {
    ($($operand:ty),*) => {$(
        operators!(@binary $operand, Add add, Sub sub, Mul mul, Div div);

        impl<T: Number + Neg> Neg for $operand {
            type Output = Expr<T>;

            fn neg(self) -> Expr<T> {
                Expr::<T>::from(self).apply(Code::Neg)
            }
        }
    )*};
    (@binary $operand:ty, $($operator:ident $method:ident),*) => {$(
        impl<T: Number, R: Into<Expr<T>>> $operator<R> for $operand {
            type Output = Expr<T>;

            fn $method(self, other: R) -> Expr<T> {
                Expr::<T>::from(self).combine(Code::$operator, other.into())
            }
        }
    )*};
}

operators!(Expr<T>, &Expr<T>, DeviceScalar<T>, &DeviceScalar<T>);

/// The orphan rule allows a host number on the left only type by type.
macro_rules! number_on_the_left {
    ($($number:ty),*) => {$(
        number_on_the_left!(@each $number: Expr<$number>, &Expr<$number>);
        number_on_the_left!(@each $number: DeviceScalar<$number>, &DeviceScalar<$number>);
    )*};
    (@each $number:ty: $($operand:ty),*) => {$(
        number_on_the_left!(@binary $number, $operand, Add add, Sub sub, Mul mul, Div div);
    )*};
    (@binary $number:ty, $operand:ty, $($operator:ident $method:ident),*) => {$(
        impl $operator<$operand> for $number {
            type Output = Expr<$number>;

            #[inline]
            fn $method(self, other: $operand) -> Expr<$number> {
                Expr::<$number>::from(self).$method(other)
            }
        }
    )*};
}

number_on_the_left!(f32, f64, i32, i64, u32, u64, usize);
