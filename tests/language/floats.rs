//! The error of each float function, against a reference of higher precision.
//!
//! That of `f32` is the host's `f64`. That of `f64` is a big float.
//!
//! The CPU back end calls the host's `std`, so the PTX is also simulated. The simulator computes
//! `.approx` instructions precisely, and only a GPU shows what their own errors add.

use astro_float::{BigFloat, Consts, RoundingMode::ToEven};
use half::{bf16, f16};
use warplend::Result;
use warplend::prelude::*;
use warplend::special::{erf, erfc, gamma, ln_gamma};
use warplend_simulator::{Memory, Module, Shape};
use warplend_tests::{device, scaled, stream};

use crate::special_references as exact;

const BITS: usize = 192;

macro_rules! functions {
    ($($name:ident [$low:expr, $high:expr] $single:literal $double:literal: |$x:ident| $value:expr, |$big:ident, $cache:pat_param| $exact:expr;)*) => {


        fn single(which: usize, x: f32) -> f32 {
            let mut index = 0..;
            $(if index.next() == Some(which) { let $x = x; return $value; })*
            f32::NAN
        }

        fn double(which: usize, x: f64) -> f64 {
            let mut index = 0..;
            $(if index.next() == Some(which) { let $x = x; return $value; })*
            f64::NAN
        }

        };
}

macro_rules! references {
    ($($name:ident [$low:expr, $high:expr] $single:literal $double:literal: |$x:ident| $value:expr, |$big:ident, $cache:pat_param| $exact:expr;)*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];
        /// The range of arguments, the most ulps for each type, and the exact function.
        const FUNCTIONS: &[([f64; 2], [f64; 2], fn(&BigFloat, &mut Consts) -> BigFloat)] = &[$(([$low, $high], [$single, $double], |$big, $cache| $exact)),*];
    };
}

fn big(x: f64) -> BigFloat {
    BigFloat::from_f64(x, BITS)
}

macro_rules! table { ($then:ident) => { $then! {
    sin [-1e9, 1e9] 2.0 2.0: |x| x.sin(), |x, c| x.sin(BITS, ToEven, c);
    cos [-1e30, 1e30] 2.0 2.0: |x| x.sin_cos().1, |x, c| x.cos(BITS, ToEven, c);
    tan [-1e6, 1e6] 4.0 4.0: |x| x.tan(), |x, c| x.tan(BITS, ToEven, c);
    asin [-1.0, 1.0] 3.0 2.0: |x| x.asin(), |x, c| x.asin(BITS, ToEven, c);
    acos [-1.0, 1.0] 2.0 2.0: |x| x.acos(), |x, c| x.acos(BITS, ToEven, c);
    atan [-1e9, 1e9] 2.0 2.0: |x| x.atan(), |x, c| x.atan(BITS, ToEven, c);
    atan2 [-1e9, 1e9] 2.0 2.0: |x| x.atan2(3.0), |x, c| x.div(&big(3.0), BITS, ToEven).atan(BITS, ToEven, c);
    exp [-87.0, 88.0] 2.0 2.0: |x| x.exp(), |x, c| x.exp(BITS, ToEven, c);
    exp2 [-126.0, 127.0] 2.0 2.0: |x| x.exp2(), |x, c| x.mul(&big(2.0).ln(BITS, ToEven, c), BITS, ToEven).exp(BITS, ToEven, c);
    exp_m1 [-80.0, 80.0] 2.0 2.0: |x| x.exp_m1(), |x, c| x.exp(BITS, ToEven, c).sub(&big(1.0), BITS, ToEven);
    ln [0.0, 1e30] 2.0 2.0: |x| x.ln(), |x, c| x.ln(BITS, ToEven, c);
    log2 [0.0, 1e30] 2.0 2.0: |x| x.log2(), |x, c| x.log2(BITS, ToEven, c);
    log10 [0.0, 1e30] 3.0 2.0: |x| x.log10(), |x, c| x.log10(BITS, ToEven, c);
    ln_1p [-0.9, 1e9] 2.0 2.0: |x| x.ln_1p(), |x, c| x.add(&big(1.0), BITS, ToEven).ln(BITS, ToEven, c);
    powf [0.0, 1e9] 2.0 2.0: |x| x.powf(1.75), |x, c| x.ln(BITS, ToEven, c).mul(&big(1.75), BITS, ToEven).exp(BITS, ToEven, c);
    powi [-1e5, 1e5] 4.0 4.0: |x| x.powi(5), |x, _| x.powi(5, BITS, ToEven);
    cbrt [-1e30, 1e30] 2.0 2.0: |x| x.cbrt(), |x, _| x.cbrt(BITS, ToEven);
    hypot [-1e30, 1e30] 2.0 2.0: |x| x.hypot(3.0), |x, _| x.powi(2, BITS, ToEven).add(&big(9.0), BITS, ToEven).sqrt(BITS, ToEven);
    sinh [-80.0, 80.0] 3.0 3.0: |x| x.sinh(), |x, c| x.sinh(BITS, ToEven, c);
    cosh [-80.0, 80.0] 2.0 2.0: |x| x.cosh(), |x, c| x.cosh(BITS, ToEven, c);
    tanh [-20.0, 20.0] 3.0 3.0: |x| x.tanh(), |x, c| x.tanh(BITS, ToEven, c);
    asinh [-1e9, 1e9] 3.0 3.0: |x| x.asinh(), |x, c| x.asinh(BITS, ToEven, c);
    acosh [1.5, 1e9] 3.0 3.0: |x| x.acosh(), |x, c| x.acosh(BITS, ToEven, c);
    atanh [-0.5, 0.5] 3.0 3.0: |x| x.atanh(), |x, c| x.atanh(BITS, ToEven, c);
    rsqrt [0.0, 1e30] 2.0 2.0: |x| x.rsqrt(), |x, _| big(1.0).div(&x.sqrt(BITS, ToEven), BITS, ToEven);
    erf [-6.0, 6.0] 2.0 2.0: |x| erf(x), |x, c| exact::erf(x, c);
    erfc [-6.0, 9.0] 4.0 4.0: |x| erfc(x), |x, c| exact::erfc(x, c);
    gamma [-30.0, 35.0] 1.0 16.0: |x| gamma(x), |x, c| exact::gamma(x, c);
    ln_gamma [0.0, 1e9] 4.0 4.0: |x| ln_gamma(x), |x, c| exact::ln_gamma(x, c);
    ln_gamma_negative [-200.0, 0.0] 4.0 4.0: |x| ln_gamma(x).abs() + 16.0, |x, c| exact::ln_gamma(x, c).abs().add(&big(16.0), BITS, ToEven);
} }; }

table!(functions);
table!(references);

/// A `Disjoint` would double the variants of these large kernels, which are slow to build.
#[inline(always)]
fn evaluate_one(t: Thread, which: usize, singles: Cells<f32>, doubles: Cells<f64>) {
    let i = t.global_index();
    if i < singles.len() {
        singles.set(i, single(which, singles.get(i)));
    }
    if i < doubles.len() {
        doubles.set(i, double(which, doubles.get(i)));
    }
}

#[kernel]
fn evaluate(t: Thread, which: usize, singles: Cells<f32>, doubles: Cells<f64>) {
    evaluate_one(t, which, singles, doubles);
}

#[kernel(fused_math)]
fn evaluate_fused(t: Thread, which: usize, singles: Cells<f32>, doubles: Cells<f64>) {
    evaluate_one(t, which, singles, doubles);
}

/// Arguments, or the values of one function at them.
#[derive(Clone)]
struct Numbers {
    singles: Vec<f32>,
    doubles: Vec<f64>,
}

impl Numbers {
    fn launch<'h>(
        &'h mut self,
        queue: &impl Queue<'h>,
        which: usize,
        is_fused: bool,
    ) -> Result<Completion<'h>> {
        let Self { singles, doubles } = self;
        match is_fused {
            true => evaluate_fused(queue, singles.len(), which, singles, doubles),
            false => evaluate(queue, singles.len(), which, singles, doubles),
        }
    }

    fn on_device(&self, which: usize, is_fused: bool) -> Result<Self> {
        let mut values = self.clone();
        values.launch(&stream(), which, is_fused)?.wait()?;
        Ok(values)
    }

    fn simulated(&self, which: usize, is_fused: bool) -> Result<Self> {
        let info = device().inspect(|q| self.clone().launch(q, which, is_fused).map(drop))?;
        let mut memory = Memory::default();
        let (singles, doubles) = (memory.buffer(&self.singles), memory.buffer(&self.doubles));
        let words = [&[which as u64][..], &singles.words(), &doubles.words()].concat();
        let shape =
            Shape { blocks: info.blocks, threads: info.threads, shared_bytes: info.shared_bytes };
        let outcome = Module::parse(info.ptx).unwrap().launch(shape, &words, &mut memory).unwrap();
        assert_eq!(outcome.panic, None);
        Ok(Self { singles: memory.read(singles), doubles: memory.read(doubles) })
    }

    /// What each build of a function gives for these arguments, under a name for both.
    fn values(&self, which: usize) -> Result<Vec<(String, Self)>> {
        let mut all = Vec::new();
        for (is_fused, option) in [(false, ""), (true, " with fused_math")] {
            let name = format!("{}{option}", NAMES[which]);
            all.push((format!("{name} on the device"), self.on_device(which, is_fused)?));
            // A GPU has run the PTX itself, and on more arguments than the simulator has time for.
            if !device().is_gpu() {
                all.push((format!("{name} in the simulator"), self.simulated(which, is_fused)?));
            }
        }
        Ok(all)
    }
}

/// Their magnitudes are spread evenly over the powers of ten from a millionth up.
fn arguments([low, high]: [f64; 2], count: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    let draw = || (1e-6 * (high.max(-low) * 1e6).powf(random.f64())).copysign(random.f64() - 0.5);
    std::iter::repeat_with(draw).filter(|x| (low..high).contains(x)).take(count).collect()
}

#[test]
fn functions_keep_within_their_stated_error() -> Result<()> {
    let (mut cache, mut too_large) = (Consts::new().unwrap(), Vec::new());
    for (which, &(range, limits, exact)) in FUNCTIONS.iter().enumerate() {
        let singles = arguments(range, scaled(5000, 200_000)).into_iter().map(|x| x as f32);
        let x = Numbers { singles: singles.collect(), doubles: arguments(range, scaled(40, 200)) };
        let exact: Vec<_> = x.doubles.iter().map(|&x| exact(&big(x), &mut cache)).collect();
        let single_error = |(&x, &y): (&f32, &f32)| {
            let ulp = f64::from(y.abs().next_up() - y.abs());
            let expected = double(which, x.into());
            // At a pole both are infinite.
            if f64::from(y) == expected { 0.0 } else { ((f64::from(y) - expected) / ulp).abs() }
        };
        let is_near = |(exact, &y): (&BigFloat, &f64)| {
            exact.sub(&big(y), BITS, ToEven).abs() <= big(limits[1] * (y.abs().next_up() - y.abs()))
        };
        for (name, y) in x.values(which)? {
            let errors = x.singles.iter().zip(&y.singles).map(single_error);
            let worst = errors.max_by(f64::total_cmp).unwrap();
            if worst.is_nan() || worst > limits[0] {
                too_large.push(format!("{name}: {worst} ulps in f32"));
            }
            if !exact.iter().zip(&y.doubles).all(is_near) {
                too_large.push(format!("{name}: over {} ulps in f64", limits[1]));
            }
        }
    }
    assert_eq!(too_large, [""; 0]);
    Ok(())
}

#[test]
fn special_arguments_give_the_hosts_class_of_result() -> Result<()> {
    let special = [0.0, -0.0, 1.0, -1.0, -2.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e-40];
    let arguments = Numbers { singles: special.map(|x| x as f32).into(), doubles: special.into() };
    let is_alike = |a: f64, b: f64| {
        a.is_nan() && b.is_nan()
            || a == b && a.signum() == b.signum()
            || (a - b).abs() < b.abs() * 1e-4
    };
    for which in 0..NAMES.len() {
        for (name, Numbers { singles, doubles }) in arguments.values(which)? {
            for ((x, narrow), wide) in special.into_iter().zip(singles).zip(doubles) {
                assert!(
                    is_alike(narrow.into(), single(which, x as f32).into()),
                    "{name} gave {narrow} and {wide} for {x}"
                );
                assert!(
                    is_alike(wide, double(which, x)),
                    "{name} gave {narrow} and {wide} for {x}"
                );
            }
        }
    }
    Ok(())
}

#[kernel]
fn approximate_and_narrow(
    t: Thread,
    x: &[f32],
    fast: Disjoint<[f32; 8]>,
    narrow: Disjoint<[u16; 2]>,
) {
    for ((i, fast), (_, narrow)) in fast.each(t).zip(narrow.each(t)) {
        let x = x[i];
        *fast = [
            x.fast_sin(),
            x.fast_cos(),
            x.fast_exp(),
            x.fast_ln(),
            x.fast_sqrt(),
            x.fast_rsqrt(),
            x.fast_recip(),
            f32::from_f16_bits(x.to_f16_bits()),
        ];
        *narrow = [x.to_f16_bits(), x.to_bf16_bits()];
    }
}

#[test]
fn fast_functions_are_close_and_narrowing_is_exact() -> Result<()> {
    let x: Vec<f32> = arguments([0.0, 3.0], 1000).into_iter().map(|x| x as f32).collect();
    let (mut fast, mut narrow) = (vec![[0.0; 8]; 1000], vec![[0; 2]; 1000]);
    approximate_and_narrow(&stream(), 1000, &x, &mut fast, &mut narrow)?.wait()?;
    for ((&x, fast), narrow) in x.iter().zip(fast).zip(narrow) {
        let precise = [
            x.sin(),
            x.cos(),
            x.exp(),
            x.ln(),
            x.sqrt(),
            x.sqrt().recip(),
            x.recip(),
            f16::from_f32(x).to_f32(),
        ];
        assert!(
            fast.iter()
                .zip(precise)
                .all(|(fast, precise)| (fast - precise).abs() <= 1e-6 * precise.abs().max(1.0)),
            "at {x}: {fast:?}"
        );
        assert_eq!(narrow, [f16::from_f32(x).to_bits(), bf16::from_f32(x).to_bits()]);
    }
    Ok(())
}
