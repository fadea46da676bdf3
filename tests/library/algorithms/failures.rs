//! The errors for lengths that do not match, and panics inside an algorithm.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_algorithms::*;
use warplend_tests::{expect_error, scaled, stream};

use super::elements::{Affine, CHECK_LINE, compose, is_kept, join};
use super::random;

#[test]
fn mismatched_lengths_are_errors_with_both() -> Result<()> {
    let stream = stream();
    let op = compose::<u8>();
    let (x, keys) = (stream.zeros::<u8>(70)?, stream.zeros::<u16>(70)?);
    let (mut long, mut short) = (stream.zeros(70)?, stream.zeros(69)?);
    let (indices, triples) = (stream.zeros::<u32>(70)?, stream.zeros::<[u8; 3]>(69)?);
    let floats = stream.zeros::<f32>(70)?;
    let outcomes = [
        inclusive_scan(&stream, &x, &mut short, op),
        partition(&stream, &x, &mut short, &mut long, is_kept()).map(drop),
        partition(&stream, &x, &mut long, &mut short, is_kept()).map(drop),
        reduce_by_key(&stream, &keys, &short, &mut stream.zeros(70)?, &mut long, op).map(drop),
        reduce_by_key(&stream, &keys, &x, &mut stream.zeros(69)?, &mut long, op).map(drop),
        reduce_by_key(&stream, &keys, &x, &mut stream.zeros(70)?, &mut short, op).map(drop),
        gather(&stream, &indices, &triples, &mut stream.zeros(69)?),
        scatter(&stream, &indices, &triples, &mut stream.zeros(70)?),
        lower_bound(&stream, &floats, &floats, &mut stream.zeros(69)?),
        map(&stream, (&x, &triples, &indices), &mut stream.zeros(70)?, join()),
        map(&stream, (&x, &stream.zeros(70)?, &indices), &mut stream.zeros(69)?, join()),
    ];
    for outcome in outcomes {
        expect_error(outcome, ErrorKind::InvalidInput, &["has 70 elements", "has 69"]);
    }
    Ok(())
}

#[test]
fn a_panic_in_a_closure_is_reported_at_its_line() -> Result<()> {
    let stream = stream();
    let len = scaled(20_000, 2_000_000);
    let op = compose::<u8>();
    let mut values = random(len, 16, u8::draw);
    values[len / 3] = 0;
    let (mut x, mut y) = (stream.buffer_from(values)?, stream.zeros(len)?);
    let parts = [&format!("elements.rs:{CHECK_LINE}")[..], "an even scale"];
    expect_error(reduce(&stream, &x, 1, op)?.get(), ErrorKind::KernelPanic, &parts);
    inclusive_scan(&stream, &x, &mut y, op)?;
    expect_error(y.to_vec(), ErrorKind::KernelPanic, &parts);
    // The tiles after the one that panics must stop waiting for it.
    let (mut kept, mut rest) = (stream.zeros(len)?, stream.zeros(len)?);
    let (count, _) = partition(&stream, &x, &mut kept, &mut rest, is_kept())?;
    expect_error(count.get(), ErrorKind::KernelPanic, &["an even scale"]);

    stream.fill(&mut x, 1)?;
    inclusive_scan(&stream, &x, &mut y, op)?;
    assert!(y.to_vec()? == vec![1; len], "a whole output is cured of its poison");
    Ok(())
}

#[test]
fn an_index_or_a_count_out_of_range_is_a_panic() -> Result<()> {
    let stream = stream();
    let (indices, x) = (stream.buffer_from(&[0, 3, 1])?, stream.zeros::<[u8; 3]>(3)?);
    for algorithm in [gather, scatter] {
        let mut y = stream.zeros(3)?;
        algorithm(&stream, &indices, &x, &mut y)?;
        expect_error(y.to_vec(), ErrorKind::KernelPanic, &["the len is 3 but the index is 3"]);
    }
    for len in [0, 3] {
        let total =
            reduce(&stream, first(&stream.scalar(4)?, &x.view(..len)), [1, 0, 0], compose());
        expect_error(total?.get(), ErrorKind::KernelPanic, &["the count given to `first`"]);
    }
    Ok(())
}
