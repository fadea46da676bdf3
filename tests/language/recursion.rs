//! Calls of unknown depth get the stack that they need, or end in a kernel panic.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{device, expect_error, gpu, stream};

struct Step(fn(&[Step], u32) -> u32);

#[inline(never)]
fn through_pointers<const K: u32>(steps: &[Step], n: u32) -> u32 {
    if n == 0 { 1 } else { (steps[n as usize % steps.len()].0)(steps, n - 1).rotate_left(K) ^ n }
}

trait Link {
    fn follow(&self, links: &[&dyn Link], n: u32) -> u32;
}

impl<const K: usize> Link for [u32; K] {
    #[inline(never)]
    fn follow(&self, links: &[&dyn Link], n: u32) -> u32 {
        let rest = || links[n as usize % links.len()].follow(links, n - 1);
        if n == 0 { 1 } else { rest().rotate_left(self[K - 1]) ^ n }
    }
}

#[inline(never)]
fn directly(n: u32) -> u32 {
    if n == 0 { 1 } else { directly(n - 1).rotate_left(3) ^ n }
}

/// `len` is 2. It is a parameter so that the optimiser cannot tell which function is called.
fn indirectly(is_dyn: bool, len: usize, n: u32) -> u32 {
    if is_dyn {
        [7u32].follow(&[&[3u32] as &dyn Link, &[4u32, 5]][..len], n)
    } else {
        through_pointers::<3>(&[Step(through_pointers::<3>), Step(through_pointers::<5>)][..len], n)
    }
}

#[kernel]
fn unstated(t: Thread, is_dyn: bool, len: usize, depth: u32, out: Disjoint<u32>) {
    out.each(t).for_each(|(i, out)| *out = indirectly(is_dyn, len, depth + i as u32 % 3));
}

#[kernel(stack = 8192)]
fn stated(t: Thread, depth: u32, out: Disjoint<u32>) {
    out.each(t).for_each(|(i, out)| *out = directly(depth + i as u32 % 3));
}

#[test]
fn recursion_that_fits_gives_the_hosts_results() -> Result<()> {
    let stream = stream();
    let mut out = [0; 100];
    for is_dyn in [false, true] {
        unstated(&stream, 100, is_dyn, 2, 8, &mut out)?.wait()?;
        assert_eq!(out, std::array::from_fn(|i| indirectly(is_dyn, 2, 8 + i as u32 % 3)));
    }
    stated(&stream, 100, 200, &mut out)?.wait()?;
    assert_eq!(out, std::array::from_fn(|i| directly(200 + i as u32 % 3)));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_stack_overflow_is_a_panic_and_the_device_goes_on() -> Result<()> {
    let stream = gpu();
    let mut out = vec![0; 4096];
    let parts = ["run out of stack", "stack = "];
    for is_dyn in [false, true] {
        let outcome = unstated(&stream, 4096, is_dyn, 2, 1 << 20, &mut out)?.wait();
        expect_error(outcome, ErrorKind::KernelPanic, &parts);
    }
    expect_error(stated(&stream, 4096, 1 << 20, &mut out)?.wait(), ErrorKind::KernelPanic, &parts);
    stated(&stream, 4096, 9, &mut out)?.wait()?;
    assert_eq!(out[0], directly(9));
    Ok(())
}

#[inline(never)]
fn twice(x: u32) -> u32 {
    x.wrapping_mul(2)
}

#[kernel]
fn bounded(x: u32, out: Cells<u32>) {
    out.set(0, twice(x));
}

#[test]
fn only_calls_of_unknown_depth_check_the_stack() -> Result<()> {
    let checks = |ptx: &str| ptx.matches("@is_full bra").count();
    let ptx = device().inspect(|q| stated(q, 1, 0, &mut [0]).map(drop))?.ptx;
    assert!(checks(ptx) >= 1, "{ptx}");
    let ptx = device().inspect(|q| unstated(q, 1, true, 2, 0, &mut [0]).map(drop))?.ptx;
    assert!(checks(ptx) >= 4, "{ptx}");
    let ptx = device().inspect(|q| bounded(q, 1, 0, &mut [0]).map(drop))?.ptx;
    assert!(ptx.contains("twice"), "{ptx}");
    assert!(!ptx.contains("stack"), "{ptx}");
    Ok(())
}

const LIVE_VALUES: usize = 256;

/// Its values live across a call, so ptxas spills them, though the PTX shows no array.
#[inline(never)]
fn spilling<const K: u32>(x: Cells<'_, u64>, next: fn(u64) -> u64) -> u64 {
    let (mut values, x) = ([0u64; LIVE_VALUES], x.slice(0, LIVE_VALUES));
    unroll!(4, |a| unroll!(64, |b| values[a * 64 + b] = x.get(a * 64 + b)));
    let mut sum = next(values[LIVE_VALUES - 1]);
    unroll!(4, |a| unroll!(64, |b| sum = sum.rotate_left(K).wrapping_add(values[a * 64 + b])));
    sum
}

#[kernel(max_threads = 128)]
fn spills(t: Thread, which: usize, x: Cells<u64>, out: Disjoint<u64>) {
    let outer = [spilling::<1>, spilling::<2>];
    let inner: [fn(u64) -> u64; 2] = [u64::reverse_bits, u64::swap_bytes];
    out.each(t).for_each(|(i, out)| *out = outer[(which + i) % 2](x, inner[which % 2]));
}

#[test]
fn the_stack_has_room_for_what_ptxas_spills() -> Result<()> {
    let mut x: Vec<u64> = (0..LIVE_VALUES as u64).map(|i| i * 0x9e37_79b9).collect();
    let mut out = [0; 256];
    let ptx = device().inspect(|q| spills(q, 1, 0, &mut x, &mut out).map(drop))?.ptx;
    let bytes = ptx.lines().find_map(|line| line.strip_prefix("// stack ")?.parse::<usize>().ok());
    assert!(bytes > Some(8 * LIVE_VALUES), "{bytes:?}");

    spills(&stream(), out.len(), 0, &mut x, &mut out)?.wait()?;
    let first = x[LIVE_VALUES - 1].reverse_bits();
    let sum = |k| x.iter().fold(first, |sum, &it| sum.rotate_left(k).wrapping_add(it));
    assert_eq!(out, std::array::from_fn(|i| sum(i as u32 % 2 + 1)));
    Ok(())
}

#[kernel(block = 1)]
fn sort_start(t: Thread, len: usize, rows: Disjoint<[u32; 1000]>) {
    rows.each(t).for_each(|(_, row)| row[..len].sort_unstable());
}

#[test]
fn sorting_needs_no_stated_stack() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for len in [0, 19, 40, 1000] {
        let mut rows: Vec<[u32; 1000]> =
            (0..4).map(|_| std::array::from_fn(|_| random.u32(..))).collect();
        let mut expected = rows.clone();
        expected.iter_mut().for_each(|row| row[..len].sort_unstable());
        sort_start(&stream(), rows.len(), len, &mut rows)?.wait()?;
        assert_eq!(rows, expected);
    }
    Ok(())
}

#[inline(never)]
#[expect(improper_ctypes_definitions, reason = "this ABI passes the arrays on the stack")]
extern "C" fn nested(a: [u64; 256], b: [u64; 256], c: [u64; 256], depth: usize) -> u64 {
    #[repr(align(4096))]
    struct Page([u8; 8]);
    let page = std::hint::black_box(Page([1; 8]));
    let below = if depth == 0 { 0 } else { 2 * nested(b, c, a, depth - 1) };
    below + a[depth] + u64::from(page.0[depth])
}

#[kernel(stack = 1024)]
fn call_nested(depth: usize, out: Cells<u64>) {
    out.set(0, nested([1; 256], [2; 256], [3; 256], depth));
}

#[test]
fn a_frame_with_large_arguments_and_a_wide_alignment_fits_once() -> Result<()> {
    let mut out = [0];
    call_nested(&stream(), Launch::new(1, 1), 0, &mut out)?.wait()?;
    assert_eq!(out, [2]);
    Ok(())
}
