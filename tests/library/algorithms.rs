//! `warplend-algorithms` against `std`, at awkward lengths, alignments and sizes of element.
//!
//! Each instance of a kernel takes time to build, so the tests share their closures.

use std::fmt::Debug;
use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;
use warplend::prelude::*;
use warplend::{ErrorKind, Result, View};
use warplend_algorithms::*;
use warplend_tests::{expect_error, scaled, stream};

/// An element with an associative operator that does not commute: it is a map `v -> scale * v +
/// shift`. The scale is odd, so nothing is ever forgotten, and a closure can tell padding.
trait Affine: Pod + Send + Sync + PartialEq + Debug {
    const IDENTITY: Self;

    fn draw(random: &mut Rng) -> Self;
    fn scale(self) -> u32;
    fn then(self, next: Self) -> Self;
}

impl Affine for u8 {
    const IDENTITY: Self = 1;

    fn draw(random: &mut Rng) -> Self {
        random.u8(..) | 1
    }

    fn scale(self) -> u32 {
        u32::from(self & 15)
    }

    fn then(self, next: Self) -> Self {
        let shift = (self & 0xF0).wrapping_mul(next & 15).wrapping_add(next & 0xF0);
        shift | (self.wrapping_mul(next) & 15)
    }
}

impl Affine for [u8; 3] {
    const IDENTITY: Self = [1, 0, 0];

    fn draw(random: &mut Rng) -> Self {
        [random.u8(..) | 1, random.u8(..), random.u8(..)]
    }

    fn scale(self) -> u32 {
        self[0].into()
    }

    fn then(self, next: Self) -> Self {
        let [scale, x, y] = self.map(|part| part.wrapping_mul(next[0]));
        [scale, x.wrapping_add(next[1]), y.wrapping_add(next[2])]
    }
}

impl Affine for [u32; 3] {
    const IDENTITY: Self = [1, 0, 0];

    fn draw(random: &mut Rng) -> Self {
        [random.u32(..) | 1, random.u32(..), random.u32(..)]
    }

    fn scale(self) -> u32 {
        self[0]
    }

    fn then(self, next: Self) -> Self {
        let [scale, x, y] = self.map(|part| part.wrapping_mul(next[0]));
        [scale, x.wrapping_add(next[1]), y.wrapping_add(next[2])]
    }
}

/// 264 bytes.
type Large = [[u64; 3]; 11];

impl Affine for Large {
    const IDENTITY: Self = [[1, 0, 0]; 11];

    fn draw(random: &mut Rng) -> Self {
        [(); 11].map(|()| [random.u64(..) | 1, random.u64(..), random.u64(..)])
    }

    fn scale(self) -> u32 {
        self[10][0] as u32
    }

    fn then(mut self, next: Self) -> Self {
        for (own, next) in self.iter_mut().zip(next) {
            let [scale, x, y] = own.map(|part| part.wrapping_mul(next[0]));
            *own = [scale, x.wrapping_add(next[1]), y.wrapping_add(next[2])];
        }
        self
    }
}

const CHECK_LINE: u32 = line!() + 4;

fn operator<T: Affine>(is_associative: bool) -> impl Fn(T, T) -> T + Copy + 'static {
    closure!(|a: T, b: T| {
        assert!(a.scale() & b.scale() & 1 == 1, "an even scale");
        let (a, b) = if is_associative || a.scale() & 4 == 0 { (a, b) } else { (b, a) };
        a.then(b)
    })
}

fn compose<T: Affine>() -> impl Fn(T, T) -> T + Copy + 'static {
    operator(true)
}

fn is_kept<T: Affine>() -> impl Fn(T) -> bool + Copy + 'static {
    closure!(|element: T| {
        assert!(element.scale() & 1 == 1, "an even scale");
        element.scale() & 2 == 0
    })
}

fn random<T>(len: usize, seed: u64, mut draw: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut random = Rng::with_seed(seed << 32 | len as u64);
    (0..len).map(|_| draw(&mut random)).collect()
}

/// Around the edges of warps, stretches and tiles, and as many as the device has time for.
fn lengths<T>() -> Vec<usize> {
    let most = scaled(300_000, 100_000_000) / size_of::<T>().max(16);
    let edges = [0, 1, 2, 31, 32, 33, 128, 129, 511, 512, 1024, 2049, 4096, 8191, 8192, 8193];
    edges.into_iter().chain([131_072, 262_145]).filter(|&len| len < most).chain([most]).collect()
}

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

/// Checks that `actual` starts with `expected`, and that its rest is still zero.
#[track_caller]
fn assert_starts<T: Pod + PartialEq + Debug>(actual: &DeviceBuffer<T>, expected: &[T], case: &str) {
    let actual = actual.to_vec().unwrap();
    for (i, actual) in actual.iter().enumerate() {
        assert_eq!(*actual, expected.get(i).copied().unwrap_or(T::zeroed()), "{case}, at {i}");
    }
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

fn join() -> impl Fn((u8, [u8; 3], u32)) -> u32 + Copy + 'static {
    closure!(|(a, b, c): (u8, [u8; 3], u32)| {
        assert!(a & 1 == 1, "padding");
        c ^ u32::from_le_bytes([a, b[0], b[1], b[2]])
    })
}

#[test]
fn maps_and_for_each() -> Result<()> {
    let stream = stream();
    let add_index = closure!(|i: usize, y: &mut u8| *y = y.wrapping_add(i as u8));
    let absorb = closure!(|x: u8, y: &mut Large| y[10][2] += u64::from(x));
    for (case, used) in lengths::<Large>().into_iter().enumerate() {
        let (skip, len) = (case % 3, used + case % 2 * 40);
        let count = stream.scalar(used as u32)?;
        let (a, b) = (random(skip + len, 6, u8::draw), random(len, 7, <[u8; 3]>::draw));
        let c = random(len, 8, |it| it.u32(..));
        let (mut all_a, a) = (stream.buffer_from(&a)?, &a[skip..]);
        let (device_b, device_c) = (stream.buffer_from(&b)?, stream.buffer_from(&c)?);
        let mut device_a = all_a.view_mut(skip..);

        let mut y = stream.zeros(len)?;
        map(&stream, first(&count, (&device_a, &device_b, &device_c)), &mut y, join())?;
        let joined: Vec<_> = (0..len).map(|i| join()((a[i], b[i], c[i]))).collect();
        assert_starts(&y, &joined[..used], "map with a count");
        map(&stream, (&device_a, &device_b, &device_c), &mut y, join())?;
        assert_starts(&y, &joined, "map");

        let mut large = random(len, 9, |it| [[it.u32(..).into(); 3]; 11]);
        let mut device_large = stream.buffer_from(&large)?;
        for_each_with(&stream, first(&count, &device_a), &mut device_large, absorb)?;
        (0..used).for_each(|i| absorb(a[i], &mut large[i]));
        assert_starts(&device_large, &large, "for_each_with");

        for_each(&stream, first(&count, &mut device_a), add_index)?;
        let mut expected = a.to_vec();
        (0..used).for_each(|i| add_index(i, &mut expected[i]));
        assert!(stream.to_vec(&device_a)? == expected, "for_each of {used} elements");
    }
    Ok(())
}

#[test]
fn gather_and_scatter_with_repeated_indices() -> Result<()> {
    let stream = stream();
    for (case, used) in lengths::<u32>().into_iter().enumerate() {
        let (len, places) = (used + case % 2 * 40, used / 2 + 1);
        let mut indices = random(used, 10, |it| it.u32(..places as u32));
        indices.resize(len, u32::MAX);
        let (count, device_indices) = (stream.scalar(used as u32)?, stream.buffer_from(&indices)?);
        let (table, values) = (random(places, 11, Affine::draw), random(len, 12, Affine::draw));
        let (mut gathered, mut scattered) = (stream.zeros(len)?, stream.buffer_from(&table)?);
        let used_indices = first(&count, &device_indices);
        gather::<[u8; 3]>(&stream, used_indices, &scattered, &mut gathered)?;
        scatter(&stream, used_indices, &stream.buffer_from(&values)?, &mut scattered)?;

        let expected: Vec<_> = indices[..used].iter().map(|&i| table[i as usize]).collect();
        assert_starts(&gathered, &expected, "gather");
        let mut expected = table;
        (0..used).for_each(|i| expected[indices[i] as usize] = values[i]);
        assert_starts(&scattered, &expected, "scatter");
    }
    Ok(())
}

#[test]
fn bounds_of_many_keys() -> Result<()> {
    let stream = stream();
    for (case, used) in lengths::<f32>().into_iter().enumerate() {
        let (key_count, most) = (case * 97, used as i32 / 3 + 1);
        let mut sorted = random(used, 13, |it| it.i32(0..most) as f32);
        sorted.sort_by(f32::total_cmp);
        let keys = random(key_count + 5, 14, |it| it.i32(-1..=most) as f32);
        let x = stream.buffer_from([&sorted[..], &[-9.0; 7]].concat())?;
        let (x_count, count) = (stream.scalar(used as u32)?, stream.scalar(key_count as u32)?);
        let (device_keys, mut positions) = (stream.buffer_from(&keys)?, stream.zeros(keys.len())?);
        let expected = |is_before: fn(&f32, &f32) -> bool| -> Vec<u32> {
            keys.iter().map(|key| sorted.partition_point(|x| is_before(x, key)) as u32).collect()
        };
        lower_bound(&stream, &x.view(..used), first(&count, &device_keys), &mut positions)?;
        assert_starts(&positions, &expected(f32::lt)[..key_count], "lower_bound");
        upper_bound(&stream, first(&x_count, &x), &device_keys, &mut positions)?;
        assert_starts(&positions, &expected(f32::le), "upper_bound");
    }
    Ok(())
}

#[test]
fn a_search_of_unsorted_data_stays_in_range() -> Result<()> {
    let stream = stream();
    let x = stream.buffer_from(random(1000, 15, |it| [f32::NAN, it.f32()][it.usize(..2)]))?;
    let mut positions = stream.buffer_from(vec![u32::MAX; 1000])?;
    lower_bound(&stream, &x, &x, &mut positions)?;
    assert!(positions.to_vec()?.iter().all(|&position| position <= 1000));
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
    let parts = [&format!("algorithms.rs:{CHECK_LINE}")[..], "an even scale"];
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
