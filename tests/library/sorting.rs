//! The sorts of `warplend-algorithms`, against `std`'s stable ones.

use std::cmp::Ordering;

use bytemuck::{bytes_of, bytes_of_mut};
use fastrand::Rng;
use warplend::prelude::*;
use warplend::{ErrorKind, Result, ViewMut};
use warplend_algorithms::{First, first, sort, sort_by, sort_by_key, sort_pairs, sort_pairs_by};
use warplend_tests::{expect_error, scaled, stream};

/// Too large for either sort to move in its passes.
type Large = [[u32; 25]; 3];

/// Lengths around a warp, a warp's share of a `tile`, and the tile.
fn lengths(tile: usize) -> Vec<usize> {
    let mut lengths = vec![0, 1, 2, 31, 33, tile / 8, tile / 8 + 1, tile, tile + 1];
    lengths.extend([scaled(3, tile - 1), scaled(32, 8 * tile), scaled(2 * tile + 77, 1_000_003)]);
    lengths
}

fn random<T: Pod>(len: usize) -> Vec<T> {
    let (mut rng, mut values) = (Rng::with_seed(len as u64), vec![T::zeroed(); len]);
    values.iter_mut().for_each(|value| rng.fill(bytes_of_mut(value)));
    values
}

#[track_caller]
fn assert_same_bits<T: Pod>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len());
    let wrong = found.iter().zip(expected).position(|(a, b)| bytes_of(a) != bytes_of(b));
    assert_eq!(wrong, None, "among {} elements", found.len());
}

/// Sorts `keys` in an unaligned view, with a count that leaves some of it out, and checks all
/// around it too. Values of type `V` go with them if `has_values`.
fn check<K: Pod + Send + Sync, V: Pod + Send + Sync>(
    keys: &[K],
    has_values: bool,
    order: impl Fn(&K, &K) -> Ordering,
    run: impl Fn(&Stream, First<'_, &mut ViewMut<'_, K>>, &mut ViewMut<'_, V>) -> Result<()>,
) -> Result<()> {
    let stream = stream();
    let len = keys.len();
    let keys = [&random(1), keys, &random(len % 3 * 1000)].concat();
    let values = random::<V>(keys.len());
    let mut device_keys = stream.buffer_from(&keys)?;
    let mut device_values = stream.buffer_from(&values)?;
    let count = stream.scalar(len as u32)?;
    run(&stream, first(&count, &mut device_keys.view_mut(1..)), &mut device_values.view_mut(1..))?;

    let mut pairs: Vec<_> = keys.into_iter().zip(values).collect();
    pairs[1..=len].sort_by(|a, b| order(&a.0, &b.0));
    let (keys, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    assert_same_bits(&device_keys.to_vec()?, &keys);
    if has_values {
        assert_same_bits(&device_values.to_vec()?, &values);
    }
    Ok(())
}

fn check_alone<T: Pod + Send + Sync>(
    x: &[T],
    order: impl Fn(&T, &T) -> Ordering,
    run: impl Fn(&Stream, First<'_, &mut ViewMut<'_, T>>) -> Result<()>,
) -> Result<()> {
    check::<T, u8>(x, false, order, |stream, x, _| run(stream, x))
}

#[test]
fn integers_are_sorted() -> Result<()> {
    let descending = (0..scaled(700, 1 << 22) as u32).rev().collect();
    let equal = vec![u32::MAX; scaled(700, 1 << 22)];
    for keys in lengths(6144).into_iter().map(random).chain([descending, equal]) {
        check_alone(&keys, u32::cmp, |stream, keys| sort(stream, keys))?;
    }
    Ok(())
}

#[test]
fn floats_are_in_their_total_order() -> Result<()> {
    macro_rules! floats {
        ($float:ident) => {{
            let special = [$float::NAN, $float::INFINITY, $float::MIN_POSITIVE / 2.0, 1.0, 0.0];
            let special = special.into_iter().flat_map(|x| [x, -x]).cycle().take(50);
            special.chain(random(scaled(300, 100_000))).collect::<Vec<_>>()
        }};
    }
    check::<_, [u8; 3]>(&floats!(f32), true, f32::total_cmp, |s, k, v| sort_pairs(s, k, v))?;
    check_alone(&floats!(f64), f64::total_cmp, |stream, keys| sort(stream, keys))
}

#[test]
fn values_stay_in_order_among_equal_keys() -> Result<()> {
    // The look-back reads four tiles at a time, so one input has more.
    let equal = vec![-3; scaled(700, 1 << 22)];
    for keys in lengths(5120).into_iter().chain([6 * 5120]).map(random).chain([equal]) {
        check::<_, u32>(&keys, true, i8::cmp, |s, k, v| sort_pairs(s, k, v))?;
    }
    for len in [0, 1, scaled(100, 50_000)] {
        check::<_, Large>(&random(len), true, i8::cmp, |s, k, v| sort_pairs(s, k, v))?;
        check::<_, [u8; 17]>(&random(len), true, i8::cmp, |s, k, v| sort_pairs(s, k, v))?;
    }
    Ok(())
}

#[test]
fn a_key_closure_sees_only_real_elements() -> Result<()> {
    let key = closure!(|&[mark, high, _]: &[u32; 3]| {
        assert!(mark == 7, "a made-up element");
        high as u16 & 0x8103
    });
    for len in [0, 1, 417, scaled(3329, 1_000_003)] {
        let x: Vec<_> = random(len).into_iter().map(|[a, b]: [u32; 2]| [7, a, b]).collect();
        check_alone(&x, |a, b| key(a).cmp(&key(b)), |stream, x| sort_by_key(stream, x, key))?;
    }
    let key = closure!(|x: &Large| x[2][24] as i8);
    let x = random(scaled(300, 50_000));
    check_alone(&x, |a, b| key(a).cmp(&key(b)), |stream, x| sort_by_key(stream, x, key))
}

#[derive(Clone, Copy)]
enum Rule {
    /// Compares the bits of the first byte that a mask leaves.
    Masked(u8),
    /// Answers by a hash of both.
    Erratic,
    Panicking,
}

/// Elements with a zero in front are made up.
fn by_first_byte<const N: usize>(rule: Rule) -> impl Fn(&[u8; N], &[u8; N]) -> Ordering + Copy {
    closure!(|a: &[u8; N], b: &[u8; N]| {
        assert!(a[0] != 0 && b[0] != 0, "a made-up element");
        match rule {
            Rule::Masked(mask) => (b[0] & mask).cmp(&(a[0] & mask)),
            Rule::Erratic => {
                let hash = u32::from_le_bytes([a[0], b[0], a[N - 1], b[N - 1]]);
                (hash.wrapping_mul(0x9e37_79b9) >> 16 & 255).cmp(&128)
            }
            Rule::Panicking => panic!("no order"),
        }
    })
}

fn odd_in_front<const N: usize>(len: usize) -> Vec<[u8; N]> {
    let mut x = random::<[u8; N]>(len);
    x.iter_mut().for_each(|element| element[0] |= 1);
    x
}

fn check_comparisons<const N: usize>(lengths: &[usize]) -> Result<()> {
    for (&len, mask) in lengths.iter().zip([0xf0, 0xff, 0].into_iter().cycle()) {
        let (x, order) = (odd_in_front::<N>(len), by_first_byte::<N>(Rule::Masked(mask)));
        check_alone(&x, order, |stream, x| sort_by(stream, x, order))?;
        check::<_, u32>(&x, true, order, |s, k, v| sort_pairs_by(s, k, v, order))?;
    }

    let stream = stream();
    let x = odd_in_front::<N>(lengths[lengths.len() - 1]);
    let mut sorted = stream.buffer_from(&x)?;
    sort_by(&stream, &mut sorted, by_first_byte::<N>(Rule::Erratic))?;
    let known: std::collections::HashSet<_> = x.into_iter().collect();
    assert!(sorted.to_vec()?.iter().all(|element| known.contains(element)));
    Ok(())
}

#[test]
fn comparisons_sort_elements_of_any_size() -> Result<()> {
    check_comparisons::<1>(&[lengths(1792), vec![scaled(4 * 1792 + 5, 3 << 20)]].concat())?;
    check_comparisons::<11>(&[7, 767, 768, 769, scaled(2500, 1_000_003)])?;
    check_comparisons::<301>(&[0, 1, 50, scaled(1900, 100_003)])
}

#[test]
fn a_graph_sorts_as_many_as_the_count_says_at_each_replay() -> Result<()> {
    let stream = stream();
    let len = scaled(5200, 1_000_003);
    let keys = random::<i8>(len);
    let values = random::<u32>(len);
    let bytes = odd_in_front::<1>(len);
    let (mut device_keys, mut device_values) = (stream.zeros(len)?, stream.zeros(len)?);
    let (mut device_bytes, mut count) = (stream.zeros(len)?, stream.scalar(0)?);
    let order = by_first_byte(Rule::Masked(0xf0));
    let graph = stream.record(|r| {
        sort_pairs(r, first(&count, &mut device_keys), &mut device_values)?;
        sort_by(r, first(&count, &mut device_bytes), order)
    })?;
    for part in [len, 0, 100, len] {
        stream.upload(&keys, &mut device_keys)?;
        stream.upload(&values, &mut device_values)?;
        stream.upload(&bytes, &mut device_bytes)?;
        stream.set(&mut count, part as u32)?;
        stream.replay(&graph)?;
        let mut pairs: Vec<_> = keys.iter().copied().zip(values.iter().copied()).collect();
        pairs[..part].sort_by_key(|pair| pair.0);
        assert!(device_keys.to_vec()?.into_iter().zip(device_values.to_vec()?).eq(pairs));
        let mut expected = bytes.clone();
        expected[..part].sort_by(order);
        assert_same_bits(&device_bytes.to_vec()?, &expected);
    }
    Ok(())
}

#[test]
fn bad_input_is_an_error() -> Result<()> {
    let stream = stream();
    let parts = ["`keys` has 5", "`values` has 4"];
    let (mut keys, mut values) = (stream.zeros::<i8>(5)?, stream.zeros::<u32>(4)?);
    expect_error(sort_pairs(&stream, &mut keys, &mut values), ErrorKind::InvalidInput, &parts);
    let mut bytes = stream.buffer_from(odd_in_front::<1>(5))?;
    let panicking = by_first_byte(Rule::Panicking);
    let outcome = sort_pairs_by(&stream, &mut bytes, &mut values, panicking);
    expect_error(outcome, ErrorKind::InvalidInput, &parts);

    let outcome = sort_by(&stream, &mut bytes, panicking).and_then(|()| bytes.to_vec());
    expect_error(outcome, ErrorKind::KernelPanic, &["no order", "sorting.rs"]);
    let count = stream.scalar(5)?;
    let outcome = sort(&stream, first(&count, &mut values)).and_then(|()| values.to_vec());
    expect_error(outcome, ErrorKind::KernelPanic, &["the count"]);
    Ok(())
}
