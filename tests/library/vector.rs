//! Vector operations and their fusion.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use warplend::prelude::*;
use warplend::raw::Hold;
use warplend::{Error, ErrorKind, Expr, Result, View, ViewMut};
use warplend_kernels::{Real, Vector, VectorQueue, VectorReductions, VectorUpdates, fuse};
use warplend_tests::{alone, expect_error, own_device, patient_stall, scaled, stream};

fn random<T: Real>(len: usize, seed: u64) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| T::from_f64(random.f64() + 0.5)).collect()
}

fn everything<'h, T: Real>(
    q: &impl VectorQueue<'h>,
    a: &DeviceScalar<T>,
    x: &Vector<T>,
    y: &mut Vector<T>,
    w: &mut Vector<T>,
) -> Result<Vec<DeviceScalar<T>>> {
    w.fill(q, T::ONE)?;
    y.axpy(q, a, x)?;
    y.aypx(q, a * a, w)?;
    w.waxpy(q, -T::ONE, x, y)?;
    y.pointwise_mul(q, w, x)?;
    w.pointwise_div(q, y, x)?;
    y.copy_from(q, w)?;
    y.scale(q, a.sqrt())?;
    let mut results = y.dots(q, [x, &*w])?;
    results.extend([y.sum(q)?, y.min(q)?, y.max(q)?, y.norm1(q)?, y.norm2(q)?, y.norm_max(q)?]);
    Ok(results)
}

fn agree_with_the_host_fused_or_not<T: Real>() -> Result<()> {
    let stream = own_device().stream()?;
    for len in [0, 1, 255, 1025, scaled(9001, 5_000_003)] {
        let a = T::from_f64(0.3);
        let xs = random::<T>(len, 1);
        let ys = random::<T>(len, 2);
        let run = |stream: &Stream, fuses: bool| -> Result<(Vec<T>, Vec<T>, u64)> {
            let x = Vector::from_slice(stream, &xs)?;
            let mut y = Vector::from_slice(stream, &ys)?;
            let mut w = Vector::zeros(stream, len)?;
            let (a, before) = (stream.scalar(a)?, stream.device().stats().launches);
            let results = if fuses {
                fuse(stream, |f| everything(f, &a, &x, &mut y, &mut w))
            } else {
                everything(stream, &a, &x, &mut y, &mut w)
            }?;
            Ok((
                y.to_vec()?,
                results.iter().map(DeviceScalar::get).collect::<Result<_>>()?,
                stream.device().stats().launches - before,
            ))
        };
        let apart = run(&stream, false)?;
        let fused = run(&stream, true)?;
        let on_cpu = run(&Device::cpu().stream()?, true)?;
        let w: Vec<T> = xs
            .iter()
            .zip(&ys)
            .map(|(&x, &y)| (-T::ONE * x + (a * a * (a * x + y) + T::ONE)) * x / x)
            .collect();
        let y: Vec<T> = w.iter().map(|&w| a.sqrt() * w).collect();
        assert!(apart.0 == y, "{len} elements");
        assert!(fused.0 == y, "{len} elements");
        assert_eq!(fused.1, apart.1, "{len} elements");
        assert_eq!(fused.1, on_cpu.1, "{len} elements");
        assert_eq!(fused.2, 1, "the launches for {len} elements");

        let wide = || y.iter().map(|y| y.to_f64());
        let dot = |other: &[T]| wide().zip(other).map(|(y, x)| y * x.to_f64()).sum::<f64>();
        let (least, most) =
            (wide().fold(f64::INFINITY, f64::min), wide().fold(f64::NEG_INFINITY, f64::max));
        let exact = [
            dot(&xs),
            dot(&w),
            wide().sum(),
            least,
            most,
            wide().map(f64::abs).sum(),
            dot(&y).sqrt(),
            wide().map(f64::abs).fold(0.0, f64::max),
        ];
        for (result, exact) in fused.1.iter().map(|it| it.to_f64()).zip(exact) {
            assert!(
                result == exact
                    || (result - exact).abs() <= 8.0 * T::EPSILON.to_f64().max(1e-13) * len as f64,
                "{result} is not {exact}"
            );
        }
    }
    Ok(())
}

#[test]
fn operations_agree_with_the_host_fused_or_not() -> Result<()> {
    agree_with_the_host_fused_or_not::<f32>().and(agree_with_the_host_fused_or_not::<f64>())
}

#[test]
fn the_norm_neither_overflows_nor_underflows() -> Result<()> {
    let stream = stream();
    for scale in [2f32.powi(100), 2f32.powi(-120), 1.0] {
        assert_eq!(
            Vector::from_slice(&stream, &[3.0 * scale, 0.0, -4.0 * scale])?
                .norm2(&stream)?
                .get()?,
            5.0 * scale
        );
    }
    assert_eq!(Vector::from_slice(&stream, &[1e300, 1e-300])?.norm2(&stream)?.get()?, 1e300);
    assert!(Vector::from_slice(&stream, &[1e300, f64::NAN])?.norm2(&stream)?.get()?.is_nan());
    Ok(())
}

#[test]
fn a_region_keeps_program_order_around_other_work() -> Result<()> {
    let stream = stream();
    let (mut x, short) = (Vector::from_slice(&stream, &[1.0f64, 3.0])?, Vector::zeros(&stream, 1)?);
    fuse(&stream, |f| {
        let total = x.sum(f)?;
        x.scale(f, 1.0 / &total)?;
        assert_eq!(x.to_vec()?, [0.25, 0.75]);
        x.fill(f, 2.0)?;
        stream.fill(&mut x, 7.0).map(drop)
    })?;
    assert_eq!(x.to_vec()?, [7.0; 2]);
    expect_error(
        x.axpy(&stream, 1.0, &short),
        ErrorKind::InvalidInput,
        &["of 2 elements", "one of 1"],
    );
    Ok(())
}

#[test]
fn held_work_that_adds_to_a_region_does_not_share_a_pass_of_another_length() -> Result<()> {
    let stream = own_device().stream()?;
    let small = RefCell::new(Vector::<f32>::zeros(&stream, 4)?);
    let mut big = Vector::<f32>::zeros(&stream, 8)?;
    let before = stream.device().stats().launches;
    fuse(&stream, |f| {
        Hold::scope(&|| small.borrow_mut().fill(f, 1.0).unwrap(), |hold| {
            hold.arm();
            big.fill(f, 2.0)
        })
    })?;
    assert_eq!(stream.device().stats().launches - before, 2);
    assert_eq!(small.borrow().to_vec()?, [1.0; 4]);
    assert_eq!(big.to_vec()?, [2.0; 8]);
    Ok(())
}

#[test]
fn a_refused_launch_does_not_hide_the_error_of_its_region() -> Result<()> {
    let stream = stream();
    let mut foreign = Vector::<f32>::zeros(&own_device().stream()?, 4)?;
    let outcome: Result<()> = fuse(&stream, |f| {
        foreign.fill(f, 1.0)?;
        Err(Error::new(ErrorKind::Unsupported, "the region's own"))
    });
    expect_error(outcome, ErrorKind::InvalidInput, &["a stream of another", "the region's own"]);
    Ok(())
}

fn bits<T: Real>(values: &[T]) -> Vec<u64> {
    values.iter().map(|value| value.to_f64().to_bits()).collect()
}

fn everything_on_views<'h, T: Real>(
    q: &impl VectorQueue<'h>,
    x: View<'_, T>,
    y: &mut ViewMut<'_, T>,
    w: &mut ViewMut<'_, T>,
) -> Result<Vec<DeviceScalar<T>>> {
    let a = T::from_f64(0.3);
    w.fill(q, a)?;
    y.axpy(q, a, &x)?;
    y.aypx(q, a, w)?;
    w.waxpy(q, a, &x, y)?;
    y.axpby(q, a, w, -a)?;
    y.mul_assign(q, &x)?;
    w.div_assign(q, &x)?;
    let mut results = y.dots(q, [x, w.as_view()])?;
    y.pointwise_mul(q, w, &x)?;
    w.pointwise_div(q, &x, y)?;
    y.copy_from(q, w)?;
    y.scale(q, a)?;
    results.extend([x.dot(q, y)?, x.sum(q)?, y.min(q)?, y.max(q)?]);
    results.extend([w.norm1(q)?, w.norm2(q)?, w.norm_max(q)?]);
    Ok(results)
}

/// The bits of all results, from views that start `skips` into their buffers.
fn on_views<T: Real>(
    stream: &Stream,
    len: usize,
    skips: [usize; 3],
    fuses: bool,
) -> Result<Vec<u64>> {
    let guard = T::from_f64(-7.0);
    let padded = |i: usize| {
        stream.buffer_from([vec![guard; skips[i]], random(len, i as u64), vec![guard; 5]].concat())
    };
    let [x, mut y, mut w] = [padded(0)?, padded(1)?, padded(2)?];
    let [in_x, in_y, in_w] = skips.map(|skip| skip..skip + len);
    let x_part = x.view(in_x);
    let mut y_part = y.view_mut(in_y.clone());
    let mut w_part = w.view_mut(in_w.clone());
    let results = match fuses {
        true => fuse(stream, |f| everything_on_views(f, x_part, &mut y_part, &mut w_part)),
        false => everything_on_views(stream, x_part, &mut y_part, &mut w_part),
    }?;
    let mut all = results.iter().map(DeviceScalar::get).collect::<Result<Vec<_>>>()?;
    for (buffer, range) in [(y, in_y), (w, in_w)] {
        let mut values = buffer.to_vec()?;
        all.extend(values.drain(range));
        assert!(values.iter().all(|&value| value == guard), "a write is outside its view");
    }
    Ok(bits(&all))
}

#[test]
fn views_of_any_alignment_give_the_bits_of_aligned_copies() -> Result<()> {
    fn check<T: Real>() -> Result<()> {
        let stream = stream();
        let cpu = Device::cpu().stream()?;
        // On a GPU the last is more tiles than a reduction has blocks.
        for len in [0, 1, 3, 1026, scaled(5003, 2_200_003)] {
            let expected = on_views::<T>(&cpu, len, [0; 3], true)?;
            for skips in [[0, 0, 0], [1, 0, 4], [0, 3, 2], [1, 2, 3], [3, 1, 1]] {
                for fuses in [false, true] {
                    let same = on_views::<T>(&stream, len, skips, fuses)? == expected;
                    assert!(same, "{len} elements from {skips:?}, fused: {fuses}");
                }
            }
        }
        Ok(())
    }
    check::<f32>().and(check::<f64>())
}

#[test]
fn only_an_unaligned_view_gives_up_wide_accesses() -> Result<()> {
    let stream = stream();
    let x = Vector::<f32>::zeros(&stream, 12)?;
    let mut y = Vector::zeros(&stream, 8)?;
    for (skip, wide_loads) in [(0, 2), (1, 1), (4, 2)] {
        let info = stream.device().inspect(|q| y.axpy(q, 2.0, &x.view(skip..skip + 8)))?;
        assert_eq!(info.ptx.matches("ld.global.v4.f32").count(), wide_loads);
        assert_eq!(info.ptx.matches("st.global.v4.f32").count(), 1);
    }
    Ok(())
}

#[test]
fn views_that_overlap_end_a_pass_and_others_share_it() -> Result<()> {
    let stream = own_device().stream()?;
    let len = scaled(3000, 300_000);
    let start: Vec<f64> = (0..2 * len).map(|i| i as f64).collect();
    for (shift, launches) in [(0, 1), (1, 3), (4, 3), (len - 1, 3), (len, 1)] {
        let mut x = Vector::from_slice(&stream, &start)?;
        let mut y = Vector::zeros(&stream, len)?;
        let before = stream.device().stats().launches;
        fuse(&stream, |f| {
            x.view_mut(..len).scale(f, 2.0)?;
            y.copy_from(f, &x.view(shift..shift + len))?;
            x.view_mut(..len).fill(f, -1.0)
        })?;
        assert_eq!(stream.device().stats().launches - before, launches, "shifted by {shift}");
        let expected = (shift..shift + len).map(|i| if i < len { 2 * i } else { i } as f64);
        assert!(y.to_vec()?.into_iter().eq(expected), "shifted by {shift}");
    }
    let x = Vector::from_slice(&stream, &[1.0, 2.0, 3.0])?;
    assert_eq!(x.view(..2).dot(&stream, &x.view(1..))?.get()?, 8.0);
    Ok(())
}

#[test]
fn a_view_of_a_scalar_keeps_program_order_in_a_region() -> Result<()> {
    let stream = stream();
    let mut x = Vector::from_slice(&stream, &[3.0f32])?;
    let mut scalar = stream.scalar(0.0)?;
    fuse(&stream, |f| {
        scalar.as_view_mut().fill(f, 2.0)?;
        x.scale(f, &scalar)?;
        x.sum_into(f, &mut scalar)?;
        x.axpy(f, 1.0, &scalar.as_view())?;
        x.sum_into(f, &mut scalar)?;
        scalar.as_view_mut().scale(f, 0.5)
    })?;
    assert_eq!(x.to_vec()?, [12.0]);
    assert_eq!(scalar.get()?, 6.0);
    Ok(())
}

#[test]
fn an_operation_on_a_view_waits_only_for_its_own_range() -> Result<()> {
    alone(|| {
        let [slow, fast] = [stream(), stream()];
        let mut x = Vector::from_slice(&slow, &[1.0f32; 8])?;
        let (mut low, mut high) = x.split_at_mut(3);
        // Loading a kernel, or pinning memory for the first download, would wait for the stall.
        low.scale(&slow, 2.0)?;
        high.scale(&fast, 2.0)?;
        assert_eq!(fast.to_vec(&high)?, [2.0; 5]);
        slow.device().synchronize()?;
        let held = patient_stall(&slow);
        low.scale(&slow, 3.0)?;
        high.scale(&fast, 5.0)?;
        assert_eq!(fast.to_vec(&high)?, [10.0; 5]);
        assert!(held.is_on());
        held.end_soon();
        assert_eq!(x.view(2..4).sum(&fast)?.get()?, 16.0);
        Ok(())
    })
}

#[test]
fn a_graph_keeps_the_buffer_of_a_view_alive() -> Result<()> {
    let stream = stream();
    let x = stream.buffer_from(&[1.0, 2.0, 3.0])?;
    let mut y = Vector::zeros(&stream, 2)?;
    let graph = stream.record(|r| y.axpy(r, 1.0, &x.view(1..)))?;
    drop(x);
    let _other = stream.buffer_from(&[9.0; 3])?;
    stream.replay(&graph)?;
    stream.replay(&graph)?;
    assert_eq!(y.to_vec()?, [4.0, 6.0]);
    Ok(())
}

#[test]
#[allow(
    clippy::needless_borrow,
    clippy::needless_borrows_for_generic_args,
    reason = "it is tested"
)]
fn an_operand_is_whatever_dereferences_to_a_vector_a_buffer_or_a_view() -> Result<()> {
    struct Field(Vector<f32>);
    impl Deref for Field {
        type Target = Vector<f32>;
        fn deref(&self) -> &Vector<f32> {
            &self.0
        }
    }
    impl DeviceSlice for Field {
        type Element = f32;
        fn as_view(&self) -> View<'_, f32> {
            self.0.as_view()
        }
    }

    let q = &stream();
    let one = || Vector::from_slice(q, &[1.0f32]);
    let mut y = Vector::zeros(q, 1)?;
    let mut x = one()?;
    let unique = &mut x;
    y.axpy(q, 1.0, unique)?;
    y.axpy(q, 1.0, unique)?;
    y.axpy(q, 1.0, &&x)?;
    y.axpy(q, 1.0, &Box::new(one()?))?;
    y.axpy(q, 1.0, &Arc::new(Field(one()?)))?;
    y.axpy(q, 1.0, &RefCell::new(one()?).borrow())?;
    y.axpy(q, 1.0, &Field(one()?) as &dyn Deref<Target = Vector<f32>>)?;
    y.axpy(q, 1.0, &Vector::zeros(q, 1)?)?;
    y.axpy(q, 1.0, &one()?.into_buffer())?;
    y.axpy(q, 1.0, &x.view(..))?;
    y.axpy(q, 1.0, &x.view_mut(..))?;
    assert_eq!(y.to_vec()?, [10.0]);

    let mut buffer = q.zeros(1)?;
    buffer.waxpy(q, 2.0, &y, &x.view(..))?;
    assert_eq!(buffer.sum(q)?.get()?, 21.0);
    let basis = vec![one()?, one()?];
    assert_eq!(y.dots(q, &basis)?.len(), 2);
    assert_eq!(y.as_view().dots(q, &basis)?.len(), 2);
    assert!(y.dots(q, [])?.is_empty());
    let error = y.axpy(q, 1.0, &x.view(1..));
    expect_error(error, ErrorKind::InvalidInput, &["of 1 elements", "one of 0"]);
    Ok(())
}

/// Each update drops `bad`, or the copy of it that it starts from.
fn with_zeros<'h, T: Real>(
    q: &impl VectorQueue<'h>,
    zero: &Expr<T>,
    bad: &Vector<T>,
    good: &Vector<T>,
    outputs: &mut [Vector<T>; 7],
) -> Result<()> {
    let two = T::from_f64(2.0);
    outputs.iter_mut().try_for_each(|output| output.copy_from(q, bad))?;
    outputs[0].scale(q, zero.clone())?;
    outputs[1].axpby(q, zero.clone(), bad, zero.clone())?;
    outputs[2].copy_from(q, good)?;
    outputs[2].axpy(q, zero.clone(), bad)?;
    outputs[3].aypx(q, zero.clone(), good)?;
    outputs[4].waxpy(q, zero.clone(), bad, good)?;
    outputs[5].axpby(q, two, good, zero.clone())?;
    outputs[6].copy_from(q, good)?;
    outputs[6].axpby(q, zero.clone(), bad, two)
}

#[test]
fn a_zero_coefficient_drops_its_term() -> Result<()> {
    fn check<T: Real>() -> Result<()> {
        let stream = stream();
        let len = scaled(2051, 100_003);
        let cycle = |values: &[f64]| -> Vec<T> {
            values.iter().cycle().take(len).map(|&value| T::from_f64(value)).collect()
        };
        let bad = cycle(&[f64::NAN, f64::INFINITY, -1.0, f64::NEG_INFINITY, 1.0]);
        let kept = cycle(&[1.5, -0.0, 0.0]);
        let doubled = cycle(&[3.0, -0.0, 0.0]);
        let zeros = cycle(&[0.0]);
        let expected = [&zeros, &zeros, &kept, &kept, &kept, &doubled, &doubled];
        let bad = Vector::from_slice(&stream, &bad)?;
        let good = Vector::from_slice(&stream, &kept)?;
        let scalar = stream.scalar(T::ZERO)?;
        let forms: [Expr<T>; 4] =
            [T::ZERO.into(), (-T::ZERO).into(), (&scalar).into(), &scalar * -T::ONE];
        for (form, zero) in forms.iter().enumerate() {
            for fuses in [false, true] {
                let mut outputs = [(); 7].map(|()| Vector::zeros(&stream, len).unwrap());
                match fuses {
                    true => fuse(&stream, |f| with_zeros(f, zero, &bad, &good, &mut outputs)),
                    false => with_zeros(&stream, zero, &bad, &good, &mut outputs),
                }?;
                for (i, (output, expected)) in outputs.iter().zip(expected).enumerate() {
                    let same = bits(&output.to_vec()?) == bits(expected);
                    assert!(same, "output {i}, with zero {form}, fused: {fuses}");
                }
            }
        }
        Ok(())
    }
    check::<f32>().and(check::<f64>())
}

#[test]
fn any_other_coefficient_keeps_a_nan() -> Result<()> {
    let stream = stream();
    for (a, value) in [(f32::from_bits(1), f32::NAN), (f32::NAN, 0.0)] {
        let x = Vector::from_slice(&stream, &[value])?;
        let mut y = Vector::zeros(&stream, 3)?;
        y.view_mut(0..1).axpy(&stream, a, &x)?;
        y.view_mut(1..2).axpby(&stream, a, &x, 0.0)?;
        y.view_mut(2..3).copy_from(&stream, &x)?;
        y.view_mut(2..3).scale(&stream, a)?;
        assert!(y.to_vec()?.iter().all(|y| y.is_nan()));
    }
    Ok(())
}
