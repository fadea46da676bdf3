//! Keeps a solve's numbers in range, whatever the units of `b`.
//!
//! A very large or small `b` is multiplied by a power of two on its way in, and `x` is divided by it
//! on its way out. That changes no bit of a solve that would have stayed in range without it.

use warplend::prelude::*;
use warplend::{GridReduction, Result};

use super::Reason;
use super::control::{HAS_RHS, HISTORY, MEAN, REASON, Restart, SCALE};
use crate::sparse::sweep::{GROUP, at, gather, groups, put, shape};
use crate::{Real, Vector};

/// The factor for vectors of `len` elements, from the sums of the magnitudes in `b` and in the guess.
#[inline(always)]
pub fn scale_for<T: Real>(len: usize, b: f64, guess: f64) -> f64 {
    // A user's operator may depend on the size of its vector, so ordinary sizes are left alone.
    let (ordinary, largest_guess) = if size_of::<T>() == 4 { (30, 80) } else { (200, 800) };
    let exponent = |size: f64| (size.to_bits() >> 52 & 0x7ff) as i64 - 1023;
    let size = if b == 0.0 { guess } else { b };
    let excess = exponent(size) - exponent(len as f64);
    if size == 0.0 || !size.is_finite() || excess.abs() <= ordinary {
        return 1.0;
    }
    let power = (-excess).min((largest_guess - exponent(guess)).max(0)).clamp(-1022, 1022);
    f64::from_bits(((1023 + power) as u64) << 52)
}

#[inline(always)]
pub fn scaled<T: Real>(value: T, scale: f64) -> T {
    T::from_f64(value.to_f64() * scale)
}

/// How much of a solution was out of range without its scale, and how much there was.
#[derive(Clone, Copy)]
pub struct Losses(pub [f64; 2]);

impl Losses {
    pub const NONE: Self = Self([0.0; 2]);

    #[inline(always)]
    pub fn unscale<T: Real>(&mut self, x: T, scale: f64) -> T {
        let unscaled = scaled(x, scale.recip());
        self.0[0] += (unscaled.to_f64() * scale - x.to_f64()).abs();
        self.0[1] += x.to_f64().abs();
        unscaled
    }

    #[inline(always)]
    pub fn are_grave(self) -> bool {
        self.0[0] > 1e-6 * self.0[1]
    }
}

/// Chooses the scale, and clears the rest of the state.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn begin_solve<T: Real>(
    t: Thread,
    reduction: GridReduction<[f64; 4]>,
    centres: bool,
    b: &[T],
    scales: &[T],
    guess: &[T],
    state: Cells<f64>,
) {
    let plus = |a: [f64; 4], b: [f64; 4]| [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]];
    let mut sums = [0.0; 4];
    for group in groups(t, b.len()) {
        let own = gather(group, |i| at(b, i, T::ZERO));
        let scales = gather(group, |i| at(scales, i, T::ONE));
        let guess = gather(group, |i| at(guess, i, T::ZERO));
        unroll!(GROUP, |k| {
            let (b, scale) = (own[k].to_f64(), scales[k].to_f64());
            sums = plus(sums, [b, b.abs(), (scale * b).abs(), guess[k].to_f64().abs()]);
        });
    }
    if let Some([sum, size, scaled_size, guess]) = reduction.reduce(sums, plus) {
        state.set_chunk(0, [0.0; HISTORY]);
        state.set(REASON, Restart::First.code());
        // Halfway between the residual and the preconditioned one leaves both the most room.
        state.set(SCALE, scale_for::<T>(b.len(), size.sqrt() * scaled_size.sqrt(), guess));
        state.set(MEAN, if centres { sum / b.len() as f64 } else { 0.0 });
        state.set(HAS_RHS, if size == 0.0 || centres && size == sum.abs() { 0.0 } else { 1.0 });
    }
}

#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn load_vectors<T: Real>(
    t: Thread,
    state: &[f64],
    b: &[T],
    guess: &[T],
    own_b: Cells<T>,
    x: Cells<T>,
) {
    let (scale, mean) = (state[SCALE], state[MEAN]);
    for group in groups(t, b.len()) {
        let b = gather(group, |i| at(b, i, T::ZERO));
        let guess = gather(group, |i| at(guess, i, T::ZERO));
        unroll!(GROUP, |k| {
            put(own_b, group[k], T::from_f64((b[k].to_f64() - mean) * scale));
            put(x, group[k], scaled(guess[k], scale));
        });
    }
}

#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn store_solution<T: Real>(
    t: Thread,
    reduction: GridReduction<[f64; 2]>,
    state: Cells<f64>,
    own_x: &[T],
    x: Cells<T>,
) {
    let (scale, mut losses) = (state.get(SCALE), Losses::NONE);
    for group in groups(t, x.len()) {
        let own = gather(group, |i| at(own_x, i, T::ZERO));
        unroll!(GROUP, |k| put(x, group[k], losses.unscale(own[k], scale)));
    }
    if scale != 1.0
        && let Some(total) = reduction.reduce(losses.0, |a, b| [a[0] + b[0], a[1] + b[1]])
        && Losses(total).are_grave()
    {
        state.set(REASON, f64::from(Reason::DivergedNanOrInf as u8));
    }
}

/// The scaled `b` and `x` that a solve's graph works on.
#[derive(Debug)]
pub struct ScaledVectors<T: Real> {
    pub b: Vector<T>,
    pub x: Vector<T>,
    /// Whether the mean is taken out of `b`.
    centres: bool,
    // The reductions store their results, but the kernels use those that they return.
    sizes: DeviceScalar<[f64; 4]>,
    losses: DeviceScalar<[f64; 2]>,
}

impl<T: Real> ScaledVectors<T> {
    pub fn new(stream: &Stream, len: usize, centres: bool) -> Result<Self> {
        Ok(Self {
            b: stream.scratch(len)?.into(),
            x: stream.scratch(len)?.into(),
            centres,
            sizes: stream.scratch_scalar()?,
            losses: stream.scratch_scalar()?,
        })
    }

    /// Starts a solve. It also cures the poison that a cancelled one has left.
    pub fn load<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        state: &mut DeviceBuffer<f64>,
        scales: &DeviceBuffer<T>,
        b: &Vector<T>,
        guess: warplend::View<'_, T>,
    ) -> Result<()> {
        let (shape, sizes) = (shape(queue.device(), b.len(), 8), write_only(&mut self.sizes));
        begin_solve::<T>(queue, shape, sizes, self.centres, b, scales, guess, write_only(state))?;
        let (own_b, own_x) = (write_only(&mut self.b), write_only(&mut self.x));
        load_vectors::<T>(queue, shape, &*state, b, guess, own_b, own_x).map(drop)
    }

    pub fn store<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        state: &mut DeviceBuffer<f64>,
        x: &mut Vector<T>,
    ) -> Result<()> {
        let (shape, losses) = (shape(queue.device(), x.len(), 8), write_only(&mut self.losses));
        store_solution::<T>(queue, shape, losses, state, &self.x, write_only(x)).map(drop)
    }
}
