//! The algorithms that combine or select elements: reductions, scans, filters and partitions.

use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;
use warplend::prelude::*;
use warplend::{Result, View};
use warplend_algorithms::*;
use warplend_tests::{scaled, stream};

use super::elements::{Affine, Large, compose, is_kept, operator};
use super::{assert_starts, lengths, random};

/// Keys whose runs are all single, short, about a warp's share, or one for all, by `seed`.
fn keys(len: usize, seed: usize) -> Vec<u16> {
    let (mean, mut key) = ([1, 3, 37, 700, usize::MAX][seed % 5], 0u16);
    random(len, seed as u64, |random| {
        key = key.wrapping_add((random.usize(..mean) == 0).into());
        key
    })
}

fn scanned<T: Copy>(x: impl IntoIterator<Item = T>, op: impl Fn(T, T) -> T) -> Vec<T> {
    let mut so_far = None;
    x.into_iter().map(|next| *so_far.insert(so_far.map_or(next, |it| op(it, next)))).collect()
}

fn runs<T: Copy>(keys: &[u16], values: &[T], op: impl Fn(T, T) -> T) -> (Vec<u16>, Vec<T>) {
    let pairs: Vec<_> = keys.iter().zip(values).collect();
    let total = |run: &[(&u16, &T)]| run.iter().map(|pair| *pair.1).reduce(&op).unwrap();
    pairs.chunk_by(|a, b| a.0 == b.0).map(|run| (*run[0].0, total(run))).unzip()
}

/// What the algorithms that combine or select elements give for one input.
struct Outputs<T: Pod> {
    total: DeviceScalar<T>,
    inclusive: DeviceBuffer<T>,
    exclusive: DeviceBuffer<T>,
    kept: DeviceBuffer<T>,
    rest: DeviceBuffer<T>,
    split_counts: (DeviceScalar<u32>, DeviceScalar<u32>),
    run_keys: DeviceBuffer<u16>,
    run_totals: DeviceBuffer<T>,
    run_count: DeviceScalar<u32>,
}

impl<T: Affine> Outputs<T> {
    fn initial() -> T {
        T::draw(&mut Rng::with_seed(1))
    }

    /// `x` and `keys` may be cut short by a count. `all` is `x` without that.
    fn queue<'h>(
        queue: &impl Queue<'h>,
        x: impl Elements<T> + Copy,
        all: View<'_, T>,
        keys: impl Elements<u16>,
    ) -> Result<Self> {
        let (len, op) = (all.len(), compose::<T>());
        let [mut inclusive, mut exclusive, mut kept, mut rest, mut run_totals] =
            [(); 5].map(|()| queue.zeros(len).unwrap());
        let mut run_keys = queue.zeros(len)?;
        inclusive_scan(queue, x, &mut inclusive, op)?;
        exclusive_scan(queue, x, &mut exclusive, Self::initial(), op)?;
        Ok(Self {
            total: reduce(queue, x, T::IDENTITY, op)?,
            split_counts: partition(queue, x, &mut kept, &mut rest, is_kept())?,
            run_count: reduce_by_key(queue, keys, &all, &mut run_keys, &mut run_totals, op)?,
            inclusive,
            exclusive,
            kept,
            rest,
            run_keys,
            run_totals,
        })
    }

    fn check(&self, x: &[T], keys: &[u16]) -> Result<()> {
        let case = |name: &str| format!("{name} of {} elements", x.len());
        let total = x.iter().copied().fold(T::IDENTITY, T::then);
        assert_eq!(self.total.get()?, total, "{}", case("reduce"));

        assert_starts(&self.inclusive, &scanned(x.to_vec(), T::then), &case("inclusive_scan"));
        let shifted = [Self::initial()].into_iter().chain(x.to_vec()).take(x.len());
        assert_starts(&self.exclusive, &scanned(shifted, T::then), &case("exclusive_scan"));

        let (kept, rest): (Vec<T>, Vec<T>) = x.iter().partition(|&&element| is_kept()(element));
        assert_eq!(self.split_counts.0.get()? as usize, kept.len(), "{}", case("kept"));
        assert_eq!(self.split_counts.1.get()? as usize, rest.len(), "{}", case("rest"));
        assert_starts(&self.kept, &kept, &case("kept"));
        assert_starts(&self.rest, &rest, &case("rest"));

        let (run_keys, run_totals) = runs(keys, x, T::then);
        assert_eq!(self.run_count.get()? as usize, run_keys.len(), "{}", case("runs"));
        assert_starts(&self.run_keys, &run_keys, &case("the runs' keys"));
        assert_starts(&self.run_totals, &run_totals, &case("the runs' totals"));
        Ok(())
    }
}

fn check_whole_views<T: Affine>() -> Result<()> {
    let stream = stream();
    for (case, len) in lengths::<T>().into_iter().enumerate() {
        let skip = case % 3;
        let (values, keys) = (random(skip + len, 1, T::draw), keys(skip + len, case));
        let (x, device_keys) = (stream.buffer_from(&values)?, stream.buffer_from(&keys)?);
        let x = x.view(skip..);
        Outputs::queue(&stream, &x, x, &device_keys.view(skip..))?
            .check(&values[skip..], &keys[skip..])?;
    }
    Ok(())
}

/// One graph, replayed with each count. The elements past the count would panic a closure.
fn check_counts_in_a_graph<T: Affine>() -> Result<()> {
    let stream = stream();
    let lengths = lengths::<T>();
    let len = lengths[lengths.len() - 1];
    let (mut x, mut device_keys) = (stream.zeros::<T>(len)?, stream.zeros(len)?);
    let (mut count, mut outputs) = (stream.scalar(0)?, None);
    let graph = stream.record(|r| {
        let keys = first(&count, &device_keys);
        outputs = Some(Outputs::queue(r, first(&count, &x), x.as_view(), keys)?);
        Ok(())
    })?;
    for (case, used) in lengths.into_iter().rev().enumerate() {
        let (values, keys) = (random(used, 2, T::draw), keys(len, case + 4));
        stream.fill(&mut x, T::zeroed())?;
        stream.upload(&values, &mut x.view_mut(..used))?;
        stream.upload(&keys, &mut device_keys)?;
        stream.set(&mut count, used as u32)?;
        stream.replay(&graph)?;
        outputs.as_ref().unwrap().check(&values, &keys[..used])?;
    }
    Ok(())
}

#[test]
fn elements_of_one_byte() -> Result<()> {
    check_whole_views::<u8>()?;
    check_counts_in_a_graph::<u8>()
}

#[test]
fn elements_of_three_bytes() -> Result<()> {
    check_whole_views::<[u8; 3]>()?;
    check_counts_in_a_graph::<[u8; 3]>()
}

#[test]
fn elements_of_twelve_bytes() -> Result<()> {
    check_whole_views::<[u32; 3]>()
}

#[test]
fn large_elements() -> Result<()> {
    check_whole_views::<Large>()?;
    check_counts_in_a_graph::<Large>()
}

#[test]
fn floats_have_the_same_bits_on_every_run() -> Result<()> {
    let stream = stream();
    let len = scaled(20_001, 20_000_001);
    let add = closure!(|a: f32, b| a + b);
    let (values, keys) = (random(len, 3, Rng::f32), keys(len, 3));
    let (x, device_keys) = (stream.buffer_from(&values)?, stream.buffer_from(&keys)?);
    let run = || -> Result<Vec<f32>> {
        let (mut sums, mut totals) = (stream.zeros(len)?, stream.zeros(len)?);
        inclusive_scan(&stream, &x, &mut sums, add)?;
        let runs =
            reduce_by_key(&stream, &device_keys, &x, &mut stream.zeros(len)?, &mut totals, add)?;
        let totals = stream.to_vec(&totals.view(..runs.get()? as usize))?;
        Ok([sums.to_vec()?, totals, vec![reduce(&stream, &x, 0.0, add)?.get()?]].concat())
    };
    let wide: Vec<f64> = values.iter().copied().map(f64::from).collect();
    let sums = scanned(wide.clone(), |a, b| a + b);
    let exact = [&sums[..], &runs(&keys, &wide, |a, b| a + b).1, &sums[len - 1..]].concat();
    let results = run()?;
    assert_eq!(results.len(), exact.len());
    for (&result, exact) in results.iter().zip(exact) {
        assert!((f64::from(result) - exact).abs() <= 1e-5 * exact, "{result} is not {exact}");
    }
    for _ in 0..scaled(2, 10) {
        assert!(run()? == results);
    }
    Ok(())
}

#[test]
fn filter_gives_its_count_to_the_next_algorithm() -> Result<()> {
    let stream = stream();
    for (case, len) in lengths::<u32>().into_iter().enumerate() {
        let limit = [u32::MAX / 2, 0, u32::MAX, u32::MAX / 100][case % 4];
        let (values, weights) = (random(len, 4, |it| it.u32(..)), random(len, 5, |it| it.u8(..)));
        let (x, w) = (stream.buffer_from(&values)?, stream.buffer_from(&weights)?);
        let mut kept = stream.zeros(len)?;
        let count = filter(&stream, &x, &mut kept, closure!(|value| value < limit))?;
        let term = closure!(|(i, (value, weight)): (usize, (u32, u8))| {
            (u64::from(value) + 1) * u64::from(weight) + i as u64
        });
        let pairs = enumerate(first(&count, (&kept, &w)));
        let sum = map_reduce(&stream, pairs, term, 0, closure!(|a, b| a + b))?;

        let expected: Vec<_> = values.into_iter().filter(|&value| value < limit).collect();
        assert_eq!(count.get()? as usize, expected.len());
        assert_starts(&kept, &expected, "filter");
        assert_eq!(sum.get()?, expected.into_iter().zip(weights).enumerate().map(term).sum());
    }
    Ok(())
}

#[test]
fn an_operator_that_is_not_associative_still_sees_each_element_once() -> Result<()> {
    let stream = stream();
    let len = scaled(3001, 3_000_001);
    let op = operator::<[u32; 3]>(false);
    let (values, keys) = (random(len, 17, Affine::draw), keys(len, 3));
    let (x, device_keys) = (stream.buffer_from(&values)?, stream.buffer_from(&keys)?);
    let (mut so_far, mut totals) = (stream.zeros(len)?, stream.zeros(len)?);
    let total = reduce(&stream, &x, Affine::IDENTITY, op)?.get()?;
    inclusive_scan(&stream, &x, &mut so_far, op)?;
    let count = reduce_by_key(&stream, &device_keys, &x, &mut stream.zeros(len)?, &mut totals, op)?;

    // The scales multiply in any order, so only the shifts are wrong.
    let scales = |x: &[[u32; 3]]| x.iter().map(|element| element.scale()).collect::<Vec<_>>();
    let expected = scanned(scales(&values), u32::wrapping_mul);
    assert_eq!(total.scale(), expected[len - 1]);
    assert!(scales(&so_far.to_vec()?) == expected);
    let totals = scales(&totals.to_vec()?[..count.get()? as usize]);
    assert!(totals == runs(&keys, &scales(&values), u32::wrapping_mul).1);
    Ok(())
}

#[test]
fn a_predicate_that_changes_its_answers_loses_no_element() -> Result<()> {
    let stream = stream();
    let len = scaled(9001, 1_000_001);
    let all: Vec<_> = (0..len as u32).collect();
    let (x, calls) = (stream.buffer_from(&all)?, stream.zeros::<u32>(1)?);
    let address = calls.as_view().address() as usize;
    let every_third = closure!(|_: u32| {
        // SAFETY: `calls` outlives the launch, and nothing else uses it.
        let calls = unsafe { AtomicU32::from_ptr(address as *mut u32) };
        calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(3)
    });
    let (mut kept, mut rest) = (stream.zeros(len)?, stream.zeros(len)?);
    let (in_kept, in_rest) = partition(&stream, &x, &mut kept, &mut rest, every_third)?;
    let kept = stream.to_vec(&kept.view(..in_kept.get()? as usize))?;
    let rest = stream.to_vec(&rest.view(..in_rest.get()? as usize))?;
    assert_eq!(kept.len(), len.div_ceil(3));
    assert!(kept.is_sorted());
    assert!(rest.is_sorted());
    let mut both = [kept, rest].concat();
    both.sort();
    assert!(both == all);
    Ok(())
}
