//! The error function and the gamma function, for `f32` and `f64`, in kernels and on the host.
//!
//! They are not methods, since `std` has reserved those names.
//!
//! ```
//! # use warplend_device::special::{erfc, gamma};
//! let normal_cdf = |x: f64| 0.5 * erfc(-x / 2f64.sqrt());
//! assert_eq!((normal_cdf(0.0), gamma(5f32)), (0.5, 24.0));
//! ```

/// `f32` or `f64`. The trait is sealed.
#[expect(private_bounds, reason = "a public supertrait would lend its methods to generic code")]
pub trait Real: Copy + Functions {}

impl Real for f32 {}
impl Real for f64 {}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident = $single:ident, $double:ident;)*) => {
        trait Functions {
            $(fn $name(x: Self) -> Self;)*
        }

        impl Functions for f32 {$(
            #[inline]
            fn $name(x: Self) -> Self {
                libm::$single(x)
            }
        )*}

        impl Functions for f64 {$(
            #[inline]
            fn $name(x: Self) -> Self {
                libm::$double(x)
            }
        )*}

        $(
            $(#[$doc])*
            #[inline]
            #[must_use]
            pub fn $name<F: Real>(x: F) -> F {
                F::$name(x)
            }
        )*
    };
}

functions! {
    /// The error function, within 2 ulp.
    erf = erff, erf;
    /// `1 - erf(x)`, within 4 ulp, also where that is tiny.
    erfc = erfcf, erfc;
    /// The gamma function, within 1 ulp for `f32` and 16 for `f64`. It computes in `f64` for both.
    ///
    /// It is infinite at zero, with that zero's sign, and NaN at the negative integers.
    gamma = tgammaf, tgamma;
    /// The natural logarithm of the gamma function's magnitude, within 4 ulp for a positive `x`.
    ///
    /// For a negative `x`, those are ulps of the result's size plus 16, since terms cancel near
    /// its zeros. It is infinite at zero and the negative integers.
    ln_gamma = lgammaf, lgamma;
}
