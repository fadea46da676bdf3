//! Keeps a solve's numbers in range, whatever the units of `b`.
//!
//! A very large or small `b` is multiplied by a power of two on its way in, and `x` is divided by
//! it on its way out. That changes no bit of a solve that would have stayed in range without it.

use warplend::prelude::*;
use warplend::{GridReduction, Result, View};

use super::control::{HAS_RHS, HISTORY, LOSSES, REASON, Restart, SCALE};
use super::system::System;
use crate::sparse::sweep::{GROUP, at, gather, groups, put, shape};
use crate::{Real, Vector};

/// The factor for vectors of `len` elements, from the sums of the magnitudes in `b` and in the
/// guess.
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

/// Two sums of magnitudes: of what overflow or underflow took from a solution when its scale was
/// removed, and of the whole solution.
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
    pub fn are_significant(self) -> bool {
        self.0[0] > 1e-6 * self.0[1]
    }
}

/// The sums of `b`, `|b|`, `|scales * b|` and `|guess|`.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn measure_inputs<T: Real>(
    t: Thread,
    sizes: GridReduction<[f64; 4]>,
    b: &[T],
    scales: &[T],
    guess: &[T],
) {
    let plus = |a: [f64; 4], b: [f64; 4]| [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]];
    let mut sums = [0.0; 4];
    for group in groups(t, b.len()) {
        let own = gather(group, |i| at(b, i, T::ZERO));
        let scales = gather(group, |i| at(scales, i, T::ONE));
        let guess = gather(group, |i| at(guess, i, T::ZERO));
        unroll!(GROUP, |k| {
            let b = own[k].to_f64();
            let scale = scales[k].to_f64();
            sums = plus(sums, [b, b.abs(), (scale * b).abs(), guess[k].to_f64().abs()]);
        });
    }
    sizes.reduce(sums, plus);
}

#[derive(Clone, Copy, Debug, Value)]
struct Whole {
    /// The length of the vectors, of which these may be a part.
    len: usize,
    /// Whether the mean is taken out of `b`.
    centres: bool,
}

/// Chooses the scale, copies the vectors with it, and clears the rest of the state.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn load_vectors<T: Real>(
    t: Thread,
    whole: Whole,
    sizes: &[f64; 4],
    b: &[T],
    guess: &[T],
    state: Cells<f64>,
    own_b: Cells<T>,
    x: Cells<T>,
) {
    let [sum, size, scaled_size, guess_size] = *sizes;
    // Halfway between the residual and the preconditioned one leaves both the most room.
    let scale = scale_for::<T>(whole.len, size.sqrt() * scaled_size.sqrt(), guess_size);
    let mean = if whole.centres { sum / whole.len as f64 } else { 0.0 };
    if t.global_index() == 0 {
        state.set_chunk(0, [0.0; HISTORY]);
        state.set(REASON, Restart::First.code());
        state.set(SCALE, scale);
        state.set(
            HAS_RHS,
            if size == 0.0 || whole.centres && size == sum.abs() { 0.0 } else { 1.0 },
        );
    }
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
    result: GridReduction<[f64; 2]>,
    state: &[f64],
    own_x: &[T],
    x: Cells<T>,
) {
    let scale = state[SCALE];
    let mut losses = Losses::NONE;
    for group in groups(t, x.len()) {
        let own = gather(group, |i| at(own_x, i, T::ZERO));
        unroll!(GROUP, |k| put(x, group[k], losses.unscale(own[k], scale)));
    }
    if scale != 1.0 {
        result.reduce(losses.0, |a, b| [a[0] + b[0], a[1] + b[1]]);
    }
}

/// The scaled `b` and `x` that a solve's graph works on.
#[derive(Debug)]
pub struct ScaledVectors<T: Real> {
    pub b: Vector<T>,
    pub x: Vector<T>,
    pub sizes: DeviceScalar<[f64; 4]>,
    whole: Whole,
}

impl<T: Real> ScaledVectors<T> {
    pub fn new(stream: &Stream, system: &System<'_, T>) -> Result<Self> {
        let centres = system.settings.constant_null_space && system.settings.is_symmetric();
        Ok(Self {
            b: stream.scratch(system.len)?.into(),
            x: stream.scratch(system.len)?.into(),
            sizes: stream.scratch_scalar()?,
            whole: Whole { len: system.whole_len(), centres },
        })
    }

    /// Sets the `sizes` that [`load`](Self::load) needs.
    pub fn measure<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        scales: &DeviceBuffer<T>,
        b: &Vector<T>,
        guess: View<'_, T>,
    ) -> Result<()> {
        let shape = shape(queue.device(), b.len(), 8);
        measure_inputs::<T>(queue, shape, write_only(&mut self.sizes), b, scales, guess).map(drop)
    }

    /// Starts a solve. It also cures the poison that a cancelled one has left.
    pub fn load<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        state: &mut DeviceBuffer<f64>,
        b: &Vector<T>,
        guess: View<'_, T>,
    ) -> Result<()> {
        let shape = shape(queue.device(), b.len(), 8);
        let state = write_only(state);
        let (own_b, own_x) = (write_only(&mut self.b), write_only(&mut self.x));
        load_vectors::<T>(queue, shape, self.whole, &self.sizes, b, guess, state, own_b, own_x)
            .map(drop)
    }

    pub fn store<'h>(
        &self,
        queue: &impl Queue<'h>,
        state: &mut DeviceBuffer<f64>,
        x: &mut Vector<T>,
    ) -> Result<()> {
        let (state, mut rest) = state.split_at_mut(LOSSES);
        let shape = shape(queue.device(), x.len(), 8);
        let losses = &mut rest.view_mut(..2).cast()?;
        store_solution::<T>(queue, shape, losses, &state, &self.x, write_only(x)).map(drop)
    }
}
