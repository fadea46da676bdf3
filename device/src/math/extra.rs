//! The reciprocal square root, and the GPU's fast approximations.

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

/// One instruction of the special function unit.
#[cfg(target_arch = "nvptx64")]
macro_rules! approximate {
    ($instruction:literal, $x:expr) => {{
        let result: f32;
        // SAFETY: the instruction reads one register and writes another.
        unsafe {
            core::arch::asm!(
                concat!($instruction, ".f32 {}, {};"),
                out(reg32) result,
                in(reg32) $x,
                options(pure, nomem, nostack),
            );
        }
        result
    }};
}

/// Declares each method with its precise form, and the form that `f32` takes on the GPU.
macro_rules! float_ext {
    ($($(#[$doc:meta])* fn $name:ident($x:ident $(, $y:ident)?) { precise: $precise:expr, gpu: $gpu:expr })+) => {
        /// Float functions that GPUs have and `std` lacks.
        ///
        /// A kernel can call the usual methods, such as `exp` and `sin`, which are precise. Choose
        /// a `fast_` method where one of those takes much of the kernel's time, and fewer correct
        /// digits will do. `#[kernel(fast_math)]` makes that choice for a whole kernel.
        ///
        /// The `fast_` methods of `f32` trade accuracy for speed, and treat subnormal numbers as
        /// zero. For `f64`, and on the CPU, they are the precise functions. So results differ
        /// between devices, and a test needs a tolerance. An *ulp* is the gap between neighbouring
        /// floats.
        ///
        /// # Examples
        ///
        /// A kernel can call this function, and so can the host:
        ///
        /// ```
        /// use warplend::prelude::*;
        ///
        /// fn sigmoid(x: f32) -> f32 {
        ///     (1.0 + (-x).fast_exp()).fast_recip()
        /// }
        ///
        /// assert!((sigmoid(1.0) - 0.731_058_6).abs() < 1e-6);
        /// ```
        ///
        /// # Cost
        ///
        /// On the GPU, each `fast_` method of `f32` is one or two instructions, where a precise
        /// function such as `sin` evaluates a polynomial. For `f64` they gain nothing.
        pub trait FloatExt: Copy + sealed::Sealed {$(
            $(#[$doc])*
            #[must_use]
            fn $name(self $(, $y: Self)?) -> Self;
        )+}

        impl FloatExt for f32 {$(
            #[inline(always)]
            fn $name(self $(, $y: Self)?) -> Self {
                let $x = self;
                #[cfg(target_arch = "nvptx64")]
                return $gpu;
                #[cfg(not(target_arch = "nvptx64"))]
                return $precise;
            }
        )+}

        impl FloatExt for f64 {$(
            #[inline(always)]
            fn $name(self $(, $y: Self)?) -> Self {
                let $x = self;
                $precise
            }
        )+}
    };
}

float_ext! {
    /// `1 / sqrt(self)`, within 2 ulp, subnormal numbers included.
    fn rsqrt(x) { precise: x.sqrt().recip(), gpu: approximate!("rsqrt.approx", x) }
    /// `1 / sqrt(self)`, within 2 ulp.
    fn fast_rsqrt(x) { precise: x.sqrt().recip(), gpu: approximate!("rsqrt.approx.ftz", x) }
    /// The square root, within 2 ulp.
    fn fast_sqrt(x) { precise: x.sqrt(), gpu: approximate!("sqrt.approx.ftz", x) }
    /// `1 / self`, within 2 ulp.
    fn fast_recip(x) { precise: x.recip(), gpu: approximate!("rcp.approx.ftz", x) }
    /// `self / divisor`, within 3 ulp while the divisor is smaller in size than 2^126.
    fn fast_div(x, divisor) { precise: x / divisor, gpu: x * divisor.fast_recip() }
    /// `2^self`, within 3 ulp.
    fn fast_exp2(x) { precise: x.exp2(), gpu: approximate!("ex2.approx.ftz", x) }
    /// `e^self`, within `3 + 1.2 * |self|` ulp.
    fn fast_exp(x) { precise: x.exp(), gpu: (x * core::f32::consts::LOG2_E).fast_exp2() }
    /// The logarithm to base 2, within 2^-21 times the larger of 1 and the result's size.
    fn fast_log2(x) { precise: x.log2(), gpu: approximate!("lg2.approx.ftz", x) }
    /// The natural logarithm, within 2^-21 times the larger of 1 and the result's size.
    fn fast_ln(x) { precise: x.ln(), gpu: x.fast_log2() * core::f32::consts::LN_2 }
    /// The sine, within 2^-20 from -pi to pi. The error grows with the angle beyond that.
    fn fast_sin(x) { precise: x.sin(), gpu: approximate!("sin.approx.ftz", x) }
    /// The cosine, within 2^-20 from -pi to pi. The error grows with the angle beyond that.
    fn fast_cos(x) { precise: x.cos(), gpu: approximate!("cos.approx.ftz", x) }
    /// The hyperbolic tangent, within 2^-10.
    fn fast_tanh(x) { precise: x.tanh(), gpu: approximate!("tanh.approx", x) }
}
