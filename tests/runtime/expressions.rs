//! Arithmetic on device scalars.

use warplend::prelude::*;
use warplend::{ErrorKind, Result, eval_together};
use warplend_tests::{expect_error, own_device, stream};

#[test]
fn expressions_give_the_hosts_bits_in_one_launch() -> Result<()> {
    let stream = own_device().stream()?;
    for (x, y) in [(2.0f64, 0.3), (-1e300, 7e-310), (0.1, 0.1), (f64::INFINITY, -2.5)] {
        let a = stream.scalar(x)?;
        let b = stream.scalar(y)?;
        let before = stream.device().stats().launches;
        let both = (a.le(&b) | b.not_equals(0.3)) & !a.equals(&b);
        let results = eval_together(
            &stream,
            [
                &a * &b + 1.5,
                (2.0 - &a).abs().sqrt() / -&b,
                a.min(&b).max(-3.0),
                both.select(&a, 4.0),
                a.cast::<f32>().cast(),
                b.cast::<i32>().cast(),
            ],
        )?;
        assert_eq!(stream.device().stats().launches, before + 1);
        let chosen = if (x <= y || y != 0.3) && x != y { x } else { 4.0 };
        let expected = [
            x * y + 1.5,
            (2.0 - x).abs().sqrt() / -y,
            x.min(y).max(-3.0),
            chosen,
            f64::from(x as f32),
            f64::from(y as i32),
        ];
        for (result, expected) in results.iter().zip(expected) {
            assert_eq!(result.get()?.to_bits(), expected.to_bits());
        }
    }
    Ok(())
}

#[test]
fn integers_wrap_and_a_division_by_zero_is_an_error_unless_it_is_discarded() -> Result<()> {
    let stream = stream();
    let (least, zero) = (stream.scalar(i64::MIN)?, stream.scalar(0i64)?);
    let results =
        eval_together(&stream, [&least / -1, &least - 1, zero.gt(0).select(5 / &zero, 6)])?;
    assert_eq!(results.map(|it| it.get().unwrap()), [i64::MIN, i64::MAX, 6]);
    expect_error((5 / &zero).eval(&stream)?.get(), ErrorKind::KernelPanic, &["divide by zero"]);
    Ok(())
}
