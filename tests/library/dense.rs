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
        let x = stream.buffer_from(&values)?;
        let values = &values[skip..];
        let mut y = stream.buffer_from(vec![u32::MAX; len])?;
        let x = x.view(skip..);
        let mut y = y.view_mut(skip..);
        let mut sums = vec![0u32];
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
        let stream = stream();
        let mut expected = vec![0; bins];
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

#[test]
fn f64_products_have_the_bits_of_a_plain_loop_at_any_size_and_alignment() -> Result<()> {
    let stream = stream();
    for ([m, n, k], skip) in [
        ([0, 8, 8], 0),
        ([8, 0, 8], 0),
        ([2, 3, 0], 1),
        ([1, 1, 1], 0),
        ([64, 128, 16], 0),
        ([129, 5, 19], 1),
        ([3, 136, 7], 0),
        ([scaled(66, 700), scaled(67, 517), scaled(25, 331)], 1),
    ] {
        let [a, b] = [m * k, k * n].map(|len| random(skip + len, |it| it.f64() - 0.5));
        let [left, right] = [stream.buffer_from(&a)?, stream.buffer_from(&b)?];
        let mut c = stream.buffer_from(vec![9.0; skip + m * n + 1])?;
        let mut part = c.view_mut(skip..skip + m * n);
        let size = Dimensions { m, n, k };
        dense::gemm(&stream, size, &left.view(skip..), &right.view(skip..), &mut part)?;
        let mut expected = vec![9.0; skip];
        expected.extend((0..m * n).map(|i| {
            (0..k).fold(0.0, |sum, level| {
                a[skip + i / n * k + level].mul_add(b[skip + level * n + i % n], sum)
            })
        }));
        expected.push(9.0);
        assert!(c.to_vec()? == expected, "{m} x {n} x {k}");
    }
    Ok(())
}

#[test]
fn a_nan_in_an_f64_product_stays_in_its_row_and_column() -> Result<()> {
    let stream = stream();
    let a = stream.buffer_from(&[1.0, 2.0, f64::NAN, 1.0])?;
    let b = stream.buffer_from(&[3.0, f64::NAN, 4.0, 1.0])?;
    let mut c = stream.zeros(4)?;
    dense::gemm(&stream, Dimensions { m: 2, n: 2, k: 2 }, &a, &b, &mut c)?;
    let c = c.to_vec()?;
    assert_eq!(c[0], 11.0);
    assert!(c[1..].iter().all(|value| value.is_nan()));
    Ok(())
}

#[test]
fn f64_softmaxes_are_accurate_to_f64() -> Result<()> {
    let stream = stream();
    let tall = [scaled(40, 70_000), 3];
    for shape @ [rows, columns] in [[0, 5], [3, 0], [1, 1], [9, 63], [3, 1030], [2, 16_385], tall] {
        // Without the shift by a row's largest value, these would overflow.
        let mut values = random(1 + rows * columns, |it| 1000.0 + it.f64() * 20.0);
        values.iter_mut().step_by(7).for_each(|masked| *masked = f64::NEG_INFINITY);
        let x = stream.buffer_from(&values)?;
        let mut y = stream.buffer_from(vec![f64::NAN; values.len()])?;
        dense::softmax_rows(&stream, shape, &x.view(1..), &mut y.view_mut(1..))?;
        let y = y.to_vec()?;
        assert!(y[0].is_nan());
        for (x, y) in values[1..].chunks(columns.max(1)).zip(y[1..].chunks(columns.max(1))) {
            let powers: Vec<f64> = x.iter().map(|x| (x - 1000.0).exp()).collect();
            let sum: f64 = powers.chunks(128).map(|part| part.iter().sum::<f64>()).sum();
            for (power, y) in powers.iter().zip(y) {
                let exact = power / sum;
                assert!((y - exact).abs() <= 5e-15 * exact, "{shape:?}: {y} is not {exact}");
            }
        }
    }
    Ok(())
}

#[test]
fn the_f64_kernels_keep_their_values_in_registers() -> Result<()> {
    let stream = stream();
    let x = stream.zeros::<f64>(4)?;
    let mut y = stream.zeros(4)?;
    let size = Dimensions { m: 2, n: 2, k: 2 };
    let product = stream.device().inspect(|q| dense::gemm(q, size, &x, &x, &mut y))?;
    let softmax = stream.device().inspect(|q| dense::softmax_rows(q, [2, 2], &x, &mut y))?;
    assert_eq!([product.local_bytes, softmax.local_bytes], [0, 0]);
    Ok(())
}
