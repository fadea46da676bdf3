//! Vector operations and their fusion.

use std::cell::RefCell;

use warplend::prelude::*;
use warplend::raw::Hold;
use warplend::{Error, ErrorKind, Result};
use warplend_kernels::{Real, Vector, VectorQueue, fuse};
use warplend_tests::{expect_error, own_device, scaled, stream};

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
        let (a, xs, ys) = (T::from_f64(0.3), random::<T>(len, 1), random::<T>(len, 2));
        let run = |stream: &Stream, fuses: bool| -> Result<(Vec<T>, Vec<T>, u64)> {
            let (x, mut y, mut w) = (
                Vector::from_slice(stream, &xs)?,
                Vector::from_slice(stream, &ys)?,
                Vector::zeros(stream, len)?,
            );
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
        let (apart, fused, on_cpu) =
            (run(&stream, false)?, run(&stream, true)?, run(&Device::cpu().stream()?, true)?);
        let w: Vec<T> = xs
            .iter()
            .zip(&ys)
            .map(|(&x, &y)| (-T::ONE * x + (a * a * (a * x + y) + T::ONE)) * x / x)
            .collect();
        let y: Vec<T> = w.iter().map(|&w| a.sqrt() * w).collect();
        assert!(
            apart.0 == y
                && fused.0 == y
                && fused.1 == apart.1
                && fused.1 == on_cpu.1
                && fused.2 == 1,
            "{len}: {:?} {:?} {}",
            apart.1,
            fused.1,
            fused.2
        );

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
