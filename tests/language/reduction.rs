//! `GridReduction` combines every thread's value once, in order, and leaves nothing behind.

use warplend::prelude::*;
use warplend::{ErrorKind, GridReduction, Result};
use warplend_tests::{expect_error, scaled, stream};

/// One block and many; partial warps; more blocks than a block has threads; and all three axes.
fn shapes() -> impl Iterator<Item = (Launch, [usize; 2])> {
    let many = scaled(150, 40_000) as u32;
    let linear = [[1, 1], [1, 33], [2, 1024], [7, 1], [3, 96], [37, 5], [35, 32], [many, 2]];
    let linear = linear.map(|[blocks, threads]| {
        (Launch::new(blocks, threads), [blocks as usize, threads as usize])
    });
    linear.into_iter().chain([(Launch::new([2, 3, 2], [5, 7, 2]), [12, 70])])
}

/// Composes the maps `x * bytes[0] + bytes[1]`, which do not commute, and adds the other bytes.
fn compose<const N: usize>(first: [u8; N], second: [u8; N]) -> [u8; N] {
    let mut both: [u8; N] = std::array::from_fn(|k| first[k].wrapping_add(second[k]));
    both[0] = first[0].wrapping_mul(second[0]);
    both[1] = first[1].wrapping_mul(second[0]).wrapping_add(second[1]);
    both
}

#[kernel(instances(N = [3, 37]))]
fn compose_all<const N: usize>(t: Thread, maps: &[[u8; N]], result: GridReduction<[u8; N]>) {
    result.reduce(maps[t.global_index()], compose);
}

fn check_composition<const N: usize>() -> Result<()> {
    let stream = stream();
    let mut random = fastrand::Rng::with_seed(16);
    for (shape, [blocks, threads]) in shapes() {
        // An even factor would soon erase what came before it.
        let mut map = || std::array::from_fn(|k| random.u8(..) | u8::from(k == 0));
        let maps: Vec<[u8; N]> = (0..blocks * threads).map(|_| map()).collect();
        let mut result = [[0; N]];
        compose_all::<N>(&stream, shape, &maps, &mut result)?.wait()?;
        assert_eq!(Some(result[0]), maps.into_iter().reduce(compose), "{shape:?}");
    }
    Ok(())
}

#[test]
fn values_of_any_size_are_combined_in_order() -> Result<()> {
    check_composition::<3>()?;
    check_composition::<37>()
}

/// Threads past the end of `x` leave. The thread that gets the sum adds to `seen` the number of
/// threads whose marks it can see.
#[kernel]
fn sum(t: Thread, x: &[f32], marks: Cells<u32>, seen: Cells<u32>, result: GridReduction<f32>) {
    let Some(&own) = x.get(t.global_index()) else {
        #[expect(clippy::forget_non_drop, reason = "nothing may come to depend on a destructor")]
        return std::mem::forget(result);
    };
    marks.set(t.global_index(), 1);
    if result.reduce(own, |a, b| a + b).is_some() {
        seen.fetch_add(0, (0..marks.len()).map(|i| marks.get(i)).sum());
    }
}

/// The result, which is -1 before the launch, and `seen`.
fn run_sum(stream: &Stream, shape: Launch, x: &[f32]) -> Result<(f32, u32)> {
    let (mut result, mut seen) = (stream.scalar(-1.0)?, stream.scalar(0)?);
    sum(stream, shape, x, &mut stream.zeros(x.len())?, &mut seen, &mut result)?.wait()?;
    Ok((result.get()?, seen.get()?))
}

fn tree_sum(values: &[f32]) -> f32 {
    if let [only] = values {
        return *only;
    }
    let (first, rest) = values.split_at(values.len().next_power_of_two() / 2);
    tree_sum(first) + tree_sum(rest)
}

#[test]
fn every_device_groups_a_sum_alike_and_one_thread_sees_all_writes() -> Result<()> {
    let stream = stream();
    let mut random = fastrand::Rng::with_seed(17);
    for (shape, [blocks, threads]) in shapes() {
        let x: Vec<_> = (0..blocks * threads).map(|_| (random.f32() - 0.5) * 1e4).collect();
        let block_totals: Vec<_> = x.chunks(threads).map(tree_sum).collect();
        let runs = block_totals.chunks(blocks.div_ceil(threads)).map(|run| run.iter().sum());
        let expected = (tree_sum(&runs.collect::<Vec<_>>()), x.len() as u32);
        for _ in 0..scaled(1, 20) {
            assert_eq!(run_sum(&stream, shape, &x)?, expected, "{shape:?}");
        }
    }
    Ok(())
}

#[test]
fn it_is_a_panic_if_only_some_threads_reduce_and_the_next_launch_is_right() -> Result<()> {
    let stream = stream();
    let shape = Launch::new(5, 64);
    let ones = [1.0; 320];
    assert_eq!(run_sum(&stream, shape, &[])?, (-1.0, 0));
    assert_eq!(run_sum(&stream, shape, &ones)?, (320.0, 320));
    for (threads, message) in [
        (128, "3 of 5 blocks ended without `GridReduction::reduce`"),
        (300, "only 44 of a block's 64 threads reached `GridReduction::reduce`"),
    ] {
        expect_error(run_sum(&stream, shape, &ones[..threads]), ErrorKind::KernelPanic, &[message]);
        assert_eq!(run_sum(&stream, shape, &ones)?, (320.0, 320));
    }
    Ok(())
}

/// The kernels of a graph share one count of the blocks that have reduced.
#[test]
fn a_graph_reduces_after_a_launch_that_did_not() -> Result<()> {
    let stream = stream();
    let shape = Launch::new(5, 64);
    let mut x = stream.zeros(320)?;
    let mut marks = stream.zeros(320)?;
    let mut seen = stream.scalar(0)?;
    let mut result = stream.scalar(0.0)?;
    let graph = stream.record(|q| {
        sum(q, shape, x.view(..0), &mut marks, &mut seen, &mut result)?;
        sum(q, shape, &x, &mut marks, &mut seen, &mut result).map(drop)
    })?;
    for value in [1.0, 2.0] {
        stream.fill(&mut x, value)?;
        stream.replay(&graph)?;
        assert_eq!(result.get()?, 320.0 * value);
    }
    Ok(())
}

#[derive(Arguments)]
struct Wrapped<'k> {
    inner: GridReduction<'k, u32>,
}

#[kernel(block = 1)]
fn twice(first: GridReduction<u32>, second: Wrapped<'_>) {
    first.reduce(1, u32::max);
    second.inner.reduce(1, u32::max);
}

#[test]
fn a_launch_that_cannot_reduce_is_refused() {
    let stream = stream();
    expect_error(
        twice(&stream, 1, &mut [0], WrappedArgs { inner: &mut [0] }),
        ErrorKind::InvalidInput,
        &["two `GridReduction`s"],
    );
    expect_error(
        sum(&stream, 1, &[1.0], &mut [0], &mut [0], &mut [0.0; 2]),
        ErrorKind::InvalidInput,
        &["2 elements", "one result"],
    );
    expect_error(
        run_sum(&stream, Launch::new([1 << 20, 1 << 12], 1), &[]),
        ErrorKind::InvalidInput,
        &["fewer than 2^32 blocks"],
    );
}
