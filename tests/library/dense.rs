//! The dense routines, against wider arithmetic on the host, at awkward sizes and alignments.

use half::{bf16, f16};
use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_kernels::dense::{self, Dimensions, Half};
use warplend_tests::{expect_error, scaled, stream};

fn random<T>(len: usize, draw: impl Fn(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| draw(&mut random)).collect()
}

/// Each with the elements to skip, which makes a view misaligned.
fn lengths() -> [(usize, usize); 6] {
    [(0, 0), (1, 0), (257, 1), (8192, 0), (8199, 3), (scaled(30_001, 3_000_001), 0)]
}

#[test]
fn reductions() -> Result<()> {
    let stream = stream();
    for (len, skip) in lengths() {
        let (floats, integers) = (random(len, |it| it.f32()), random(len, |it| it.i64(..)));
        let (x, y) = (stream.buffer_from(&floats)?, stream.buffer_from(&integers)?);
        let (x, y, floats, integers) =
            (x.view(skip..), y.view(skip..), &floats[skip..], &integers[skip..]);
        let exact: f64 = floats.iter().copied().map(f64::from).sum();
        assert!((f64::from(dense::sum(&stream, &x)?.get()?) - exact).abs() <= 1e-6 * exact);
        assert_eq!(
            dense::max(&stream, &x)?.get()?,
            floats.iter().copied().fold(f32::NEG_INFINITY, f32::max)
        );
        assert_eq!(
            dense::sum(&stream, &y)?.get()?,
            integers.iter().copied().fold(0, i64::wrapping_add)
        );
        assert_eq!(
            dense::min(&stream, &y)?.get()?,
            integers.iter().copied().fold(i64::MAX, i64::min)
        );
    }
    assert!(dense::min(&stream, &stream.buffer_from(&[1.0, f64::NAN, 0.0])?)?.get()?.is_nan());
    Ok(())
}

#[test]
fn scans_and_compaction() -> Result<()> {
    let stream = stream();
    for (len, skip) in lengths() {
        let values = random(len, |it| it.u32(..));
        let (x, values, mut y) = (
            stream.buffer_from(&values)?,
            &values[skip..],
            stream.buffer_from(vec![u32::MAX; len])?,
        );
        let (x, mut y, mut sums) = (x.view(skip..), y.view_mut(skip..), vec![0u32]);
        values.iter().for_each(|value| sums.push(sums[sums.len() - 1].wrapping_add(*value)));
        dense::inclusive_scan(&stream, &x, &mut y)?;
        assert!(stream.to_vec(&y)? == sums[1..]);
        dense::exclusive_scan(&stream, &x, &mut y)?;
        assert!(stream.to_vec(&y)? == sums[..values.len()]);
        let flags =
            stream.buffer_from(values.iter().map(|value| (value % 3) as u8).collect::<Vec<_>>())?;
        let count = dense::compact(&stream, &x, &flags, &mut y)?.get()? as usize;
        assert!(
            stream
                .to_vec(&y.view(..count))?
                .iter()
                .eq(values.iter().filter(|&value| value % 3 != 0))
        );
    }
    Ok(())
}

#[test]
fn histograms() -> Result<()> {
    fn check<T: dense::Bin + Into<u32> + Send + Sync>(
        values: &[T],
        skip: usize,
        bins: usize,
    ) -> Result<()> {
        let (stream, mut expected) = (stream(), vec![0; bins]);
        let mut counts = stream.buffer_from(vec![9; bins])?;
        values[skip..].iter().for_each(|&value| {
            expected.get_mut(value.into() as usize).into_iter().for_each(|count| *count += 1)
        });
        dense::histogram(&stream, &stream.buffer_from(values)?.view(skip..), &mut counts)?;
        assert!(counts.to_vec()? == expected);
        Ok(())
    }
    lengths().into_iter().try_for_each(|(len, skip)| {
        check(&random(len, |it| it.u8(..)), skip, 200 + skip * 100)?;
        check(&random(len / 4 + 3, |it| it.u16(..10_000)), skip, 100 + skip * 3000)
    })
}

#[test]
fn transposes_and_softmaxes() -> Result<()> {
    let stream = stream();
    for shape @ [rows, columns] in
        [[0, 5], [1, 1], [65, 63], [3, 1030], [2, 4096], [2, 16_385], [scaled(7, 1000), 129]]
    {
        let values = random(rows * columns, |it| it.f32() * 20.0 - 10.0);
        let (x, mut y) =
            (stream.buffer_from(&values)?, stream.buffer_from(vec![f32::NAN; values.len()])?);
        dense::transpose(&stream, shape, &x, &mut y)?;
        assert!(
            y.to_vec()?
                .iter()
                .enumerate()
                .all(|(i, &y)| y == values[i % rows * columns + i / rows])
        );
        stream.fill(&mut y, f32::NAN)?;
        dense::softmax_rows(&stream, shape, &x, &mut y)?;
        for (x, y) in values.chunks(columns).zip(y.to_vec()?.chunks(columns)) {
            let sum: f64 = x.iter().map(|&x| f64::from(x).exp()).sum();
            assert!(
                x.iter()
                    .zip(y)
                    .all(|(&x, &y)| (f64::from(y) * sum / f64::from(x).exp() - 1.0).abs() < 1e-5)
            );
        }
    }
    Ok(())
}

type Product<T> =
    fn(&Stream, Dimensions, &DeviceBuffer<T>, &DeviceBuffer<T>, &mut DeviceBuffer<T>) -> Result<()>;

fn check_products<T: Pod + Into<f64> + Send + Sync>(
    narrow: fn(f32) -> T,
    epsilon: f64,
    product: Product<T>,
) -> Result<()> {
    let stream = stream();
    for [m, n, k] in [
        [0, 8, 8],
        [2, 3, 0],
        [1, 1, 1],
        [128, 128, 16],
        [129, 5, 19],
        [3, 136, 72],
        [scaled(2, 4500), scaled(8, 1288), 328],
        // Several tiles to a block, with fewer steps than a tile has panels to store.
        [scaled(2, 4500), scaled(8, 1288), 72],
    ] {
        let [a, b] = [m * k, k * n].map(|len| random(len, |it| narrow(it.f32() - 0.5)));
        let mut c = stream.buffer_from(vec![narrow(f32::NAN); m * n])?;
        product(
            &stream,
            Dimensions { m, n, k },
            &stream.buffer_from(&a)?,
            &stream.buffer_from(&b)?,
            &mut c,
        )?;
        for (i, value) in c.to_vec()?.into_iter().map(Into::into).enumerate() {
            // A large result is checked in a sample, and for the NaN that marks a gap.
            let exact = || {
                (0..k)
                    .map(|level| a[i / n * k + level].into() * b[level * n + i % n].into())
                    .sum::<f64>()
            };
            assert!(
                if m > 1000 && i % 1009 != 0 {
                    value.is_finite()
                } else {
                    (value - exact()).abs() <= epsilon * value.abs() + 1e-5
                },
                "{m} x {n} x {k} at {i}"
            );
        }
    }
    let (buffer, mut c) = (stream.zeros(6)?, stream.zeros(6)?);
    expect_error(
        product(&stream, Dimensions { m: 2, n: 3, k: 3 }, &buffer, &buffer, &mut c),
        ErrorKind::InvalidInput,
        &["right matrix has 6", "3 x 3"],
    );
    Ok(())
}

#[test]
fn matrix_products() -> Result<()> {
    fn halves<T: Half>() -> Product<T> {
        |stream, size, a, b, c| dense::half_gemm(stream, size, a, b, c)
    }
    check_products(|x| x, 1e-6, dense::gemm)?;
    check_products(f16::from_f32, 1e-3, halves())?;
    check_products(bf16::from_f32, 8e-3, halves())
}
