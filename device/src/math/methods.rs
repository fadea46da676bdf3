//! The float methods of `std`, added to the GPU's `f32` and `f64`.

use super::elementary;

/// Adds `fn name(self, arguments) = function` methods to a float type.
macro_rules! methods {
    ($float:ident: $([$($qualifier:tt)+] $name:ident($($argument:ident: $type:ty),*) = $function:expr;)+) => {
        impl $float {$(
            #[doc = concat!("As `", stringify!($name), "` in `std`.")]
            #[rustc_allow_incoherent_impl]
            #[must_use]
            #[inline(always)]
            pub $($qualifier)+ $name(self $(, $argument: $type)*) -> Self {
                ($function)(self $(, $argument)*)
            }
        )+}
    };
}

macro_rules! common_methods {
    ($float:ident) => {
        methods! { $float:
            [const fn] floor() = core::$float::math::floor;
            [const fn] ceil() = core::$float::math::ceil;
            [const fn] round() = core::$float::math::round;
            [const fn] round_ties_even() = core::$float::math::round_ties_even;
            [const fn] trunc() = core::$float::math::trunc;
            [const fn] fract() = core::$float::math::fract;
            [const fn] mul_add(a: Self, b: Self) = core::$float::math::mul_add;
            [fn] div_euclid(rhs: Self) = core::$float::math::div_euclid;
            [fn] rem_euclid(rhs: Self) = core::$float::math::rem_euclid;
            [fn] abs_sub(other: Self) = |x: Self, y: Self| if x <= y { 0.0 } else { x - y };
            [fn] hypot(other: Self) = elementary::hypot;
            [fn] log(base: Self) = |x: Self, base: Self| x.ln() / base.ln();
        }

        impl $float {
            /// As `powi` in `std`.
            #[rustc_allow_incoherent_impl]
            #[must_use]
            #[inline]
            pub fn powi(self, n: i32) -> Self {
                let mut square = self;
                let mut bits = n.unsigned_abs();
                let mut power = if bits & 1 != 0 { self } else { 1.0 };
                while bits > 1 {
                    bits >>= 1;
                    square *= square;
                    if bits & 1 != 0 {
                        power *= square;
                    }
                }
                if n < 0 { 1.0 / power } else { power }
            }

            /// As `sin_cos` in `std`.
            #[rustc_allow_incoherent_impl]
            #[must_use]
            #[inline(always)]
            pub fn sin_cos(self) -> (Self, Self) {
                match cfg!(warplend_fast_math) && size_of::<Self>() == 4 {
                    true => (self.sin(), self.cos()),
                    false => elementary::sin_cos(self),
                }
            }
        }
    };
}

common_methods!(f32);
common_methods!(f64);

#[cfg(not(warplend_fast_math))]
methods! { f32:
    [fn] sqrt() = core::f32::math::sqrt;
    [fn] sin() = elementary::sin;
    [fn] cos() = elementary::cos;
    [fn] tan() = elementary::tan;
    [fn] exp() = elementary::expf;
    [fn] exp2() = elementary::exp2f;
    [fn] ln() = elementary::ln;
    [fn] log2() = elementary::log2;
    [fn] log10() = elementary::log10;
    [fn] tanh() = elementary::tanh;
}

#[cfg(warplend_fast_math)]
methods! { f32:
    [fn] sqrt() = super::FloatExt::fast_sqrt;
    [fn] sin() = super::FloatExt::fast_sin;
    [fn] cos() = super::FloatExt::fast_cos;
    [fn] tan() = |x: f32| super::FloatExt::fast_div(x.sin(), x.cos());
    [fn] exp() = super::FloatExt::fast_exp;
    [fn] exp2() = super::FloatExt::fast_exp2;
    [fn] ln() = super::FloatExt::fast_ln;
    [fn] log2() = super::FloatExt::fast_log2;
    [fn] log10() = |x: f32| x.log2() * core::f32::consts::LOG10_2;
    [fn] tanh() = super::FloatExt::fast_tanh;
}

methods! { f32:
    [fn] asin() = elementary::asin;
    [fn] acos() = elementary::acos;
    [fn] atan() = libm::atanf;
    [fn] atan2(other: Self) = libm::atan2f;
    [fn] powf(n: Self) = libm::powf;
    [fn] cbrt() = libm::cbrtf;
    [fn] exp_m1() = libm::expm1f;
    [fn] ln_1p() = libm::log1pf;
    [fn] sinh() = libm::sinhf;
    [fn] cosh() = libm::coshf;
    [fn] asinh() = libm::asinhf;
    [fn] acosh() = |x: f32| if x < 1.0 { f32::NAN } else { libm::acoshf(x) };
    [fn] atanh() = libm::atanhf;
}

methods! { f64:
    [fn] sqrt() = core::f64::math::sqrt;
    [fn] sin() = elementary::sin;
    [fn] cos() = elementary::cos;
    [fn] tan() = elementary::tan;
    [fn] exp() = elementary::exp;
    [fn] exp2() = elementary::exp2;
    [fn] ln() = libm::log;
    [fn] log2() = libm::log2;
    [fn] log10() = libm::log10;
    [fn] tanh() = libm::tanh;
    [fn] asin() = libm::asin;
    [fn] acos() = libm::acos;
    [fn] atan() = libm::atan;
    [fn] atan2(other: Self) = libm::atan2;
    [fn] powf(n: Self) = libm::pow;
    [fn] cbrt() = libm::cbrt;
    [fn] exp_m1() = libm::expm1;
    [fn] ln_1p() = libm::log1p;
    [fn] sinh() = libm::sinh;
    [fn] cosh() = libm::cosh;
    [fn] asinh() = libm::asinh;
    [fn] acosh() = |x: f64| if x < 1.0 { f64::NAN } else { libm::acosh(x) };
    [fn] atanh() = libm::atanh;
}
