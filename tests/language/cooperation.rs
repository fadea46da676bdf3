//! Shared memory, barriers, collectives and atomics.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, scaled, stream};

#[inline(never)]
fn barrier_in_a_helper(t: Thread) {
    t.sync_block();
}

#[kernel]
pub fn leader_twice(t: Thread, cell: Shared<[u32; 2]>, seen: Disjoint<[u32; 2]>) {
    let is_leader = t.local_index() == 0;
    if is_leader {
        cell.set(0, 1);
    }
    t.sync_block();
    if is_leader {
        cell.set(1, 0);
    }
    let before = cell.get(0);
    barrier_in_a_helper(t);
    if is_leader {
        cell.set(0, 2);
    }
    t.sync_block();
    seen.each(t).for_each(|(_, seen)| *seen = [before, cell.get(0)]);
}

#[test]
fn a_cell_is_read_afresh_after_each_barrier() -> Result<()> {
    let mut seen = vec![[0; 2]; 500];
    leader_twice(&stream(), 500, &mut seen)?.wait()?;
    assert_eq!(seen, vec![[1, 2]; 500]);
    Ok(())
}

#[kernel]
fn reverse_three(
    t: Thread,
    bytes: Shared<[u8]>,
    fixed: Shared<[u16; 5]>,
    wide: Shared<[f64]>,
    arena: Arena,
    out: Disjoint<f64>,
) {
    let (me, last) = (t.local_index(), t.block_size() - 1);
    bytes.set(me, me as u8);
    fixed.set(me, 10 * me as u16);
    wide.set(wide.len() - 1 - me, 100.0 * me as f64);
    arena.view_2d::<u16>(8, 5, 2).row(me).set_chunk(0, [me as u16, 0]);
    t.sync_block();
    let from_arena = arena.view::<u32>(8, 5).get(last - me);
    let sum = f64::from(bytes.get(last - me))
        + f64::from(fixed.get(last - me))
        + wide.get(wide.len() - 1 - (last - me));
    out.each(t).for_each(|(_, out)| *out = sum + 1000.0 * f64::from(from_arena));
}

#[test]
fn static_dynamic_and_arena_memory_do_not_overlap() -> Result<()> {
    let stream = stream();
    let mut out = [0.0; 5];
    let shape = Launch::new(1, 5);
    reverse_three(&stream, shape, 5, 7500, 28, &mut out)?.wait()?;
    assert_eq!(out, [4444.0, 3333.0, 2222.0, 1111.0, 0.0]);
    let most = stream.device().info().max_shared_bytes.to_string();
    expect_error(
        reverse_three(&stream, shape, 5, 100_000, 28, &mut out),
        ErrorKind::InvalidInput,
        &["800156 bytes", &most[..2]],
    );
    Ok(())
}

#[kernel]
fn collectives(t: Thread, live: u64, out: Cells<[u64; 8]>) {
    let (me, add) = (t.local_index() as u64, |a: u64, b| a + b);
    if live >> (me % 64) & 1 == 0 {
        return;
    }
    let (before, total) = t.block_scan(me, 0, add);
    let (in_warp, so_far) = (t.warp_reduce(me, add), t.warp_scan(me, add));
    let votes = [
        t.ballot(me % 2 == 0).into(),
        t.block_tally(me > 9) as u64,
        u64::from(t.warp_any(me == 3)) + 2 * u64::from(t.warp_all(me < 32)),
    ];
    out.set(
        me as usize,
        [
            before,
            total,
            in_warp,
            so_far,
            t.block_reduce(me, u64::max),
            votes[0],
            votes[1],
            votes[2],
        ],
    );
}

#[test]
fn collectives_leave_out_exited_threads_and_missing_lanes() -> Result<()> {
    for (size, live) in [
        (1, u64::MAX),
        (128, u64::MAX),
        (70, u64::MAX),
        (100, 0xf0f0_0000_0000),
        (1024, 0x8000_0001_ffff_fffe),
    ] {
        let mut out = vec![[0; 8]; size as usize];
        collectives(&stream(), Launch::new(1, size), live, &mut out)?.wait()?;
        let all: Vec<u64> = (0..size.into()).filter(|me| live >> (me % 64) & 1 != 0).collect();
        for &me in &all {
            let warp = || all.iter().copied().filter(move |it| it / 32 == me / 32);
            let expected = [
                all.iter().filter(|&&it| it < me).sum(),
                all.iter().sum(),
                warp().sum(),
                warp().filter(|&it| it <= me).sum(),
                all[all.len() - 1],
                warp().filter(|it| it % 2 == 0).map(|it| 1 << (it % 32)).sum(),
                all.iter().filter(|&&it| it > 9).count() as u64,
                u64::from(warp().any(|it| it == 3)) + 2 * u64::from(me < 32),
            ];
            assert_eq!(out[me as usize], expected, "thread {me} of {size}");
        }
    }
    Ok(())
}

/// Neither associative nor commutative, so its result shows the order of the steps.
fn mix(a: u32, b: u32) -> u32 {
    (a.rotate_left(5) ^ b).wrapping_mul(31)
}

#[inline(always)]
fn all_collectives(t: Thread, combine: impl Fn(u32, u32) -> u32 + Copy) -> [u32; 5] {
    let me = t.global_index() as u32;
    let (before, total) = t.block_scan(me, 7, combine);
    let in_block = t.block_reduce(me, combine);
    [before, total, in_block, t.warp_reduce(me, combine), t.warp_scan(me, combine)]
}

/// The CPU does a collective in one meeting, unless its closure captures something.
#[kernel]
fn at_once_and_in_steps(t: Thread, live: u64, zero: u32, out: Cells<[[u32; 5]; 2]>) {
    if live >> (t.local_index() % 64) & 1 != 0 {
        let in_steps = all_collectives(t, move |a, b| mix(a, b) ^ zero);
        out.set(t.global_index(), [all_collectives(t, mix), in_steps]);
    }
}

#[test]
fn the_order_of_a_collective_does_not_depend_on_its_closure() -> Result<()> {
    for (size, live) in [(96, u64::MAX), (70, u64::MAX), (128, 0xf0f0_0000_0000), (100, !2)] {
        let mut out = vec![[[0; 5]; 2]; 2 * size as usize];
        at_once_and_in_steps(&stream(), Launch::new(2, size), live, 0, &mut out)?.wait()?;
        assert!(out.iter().any(|[at_once, _]| *at_once != [0; 5]));
        for (me, [at_once, in_steps]) in out.iter().enumerate() {
            assert_eq!(at_once, in_steps, "thread {me} in blocks of {size}");
        }
    }
    Ok(())
}

#[kernel(block = 64)]
fn reduce_while_one_spins(t: Thread, out: Cells<u32>) {
    if t.warp_index() == 0 {
        while out.atomic(0).load(Acquire) == 0 {
            t.spin();
        }
    } else {
        out.atomic(0).store(t.warp_reduce(1, |a, b| a + b), Release);
    }
    let sum = t.block_reduce(out.atomic(0).load(Acquire), |a, b| a + b);
    out.set(1 + t.local_index(), sum);
}

#[test]
fn collectives_end_while_other_threads_spin() -> Result<()> {
    let mut out = [0; 65];
    reduce_while_one_spins(&stream(), 64, &mut out)?.wait()?;
    assert_eq!(out[1..], [32 * 64; 64]);
    Ok(())
}

#[kernel(block = 32)]
fn shuffles(t: Thread, out: Disjoint<[[u16; 3]; 4]>) {
    let value = [t.lane() as u16; 3];
    let got = [
        t.shuffle(value, 37),
        t.shuffle_up(value, 2),
        t.shuffle_down(value, 3),
        t.shuffle_xor(value, 9),
    ];
    out.each(t).for_each(|(_, out)| *out = got);
}

#[test]
fn shuffles_move_values_of_any_size() -> Result<()> {
    let mut out = [[[0; 3]; 4]; 32];
    shuffles(&stream(), 32, &mut out)?.wait()?;
    assert_eq!(
        out,
        std::array::from_fn(|l| [
            5,
            if l < 2 { l } else { l - 2 },
            if l > 28 { l } else { l + 3 },
            l ^ 9
        ]
        .map(|it| [it as u16; 3]))
    );
    Ok(())
}

#[kernel]
pub fn atomics(
    t: Thread,
    integers: Cells<i64>,
    bits: Cells<u32>,
    floats: Cells<f32>,
    doubles: Cells<f64>,
) {
    let me = t.global_index();
    integers.fetch_sub(0, me as i64);
    integers.fetch_min(1, 5 - me as i64);
    integers.atomic(2).scope(MemoryScope::System).fetch_max(me as i64, AcqRel);
    bits.fetch_or(0, 1 << (me % 20));
    bits.fetch_and(1, !(1 << (me % 4)));
    bits.fetch_xor(2, me as u32);
    if bits.atomic(3).compare_exchange(0, 1, Relaxed).is_ok() {
        bits.swap(4, bits.get(4) + 1);
    }
    floats.fetch_add(0, 0.5);
    floats.fetch_max(1, me as f32);
    doubles.fetch_add(0, 0.25);
    doubles.fetch_min(1, -(me as f64));
}

#[test]
fn atomics_lose_no_update() -> Result<()> {
    let mut integers = [0; 3];
    let mut bits = [0, 0xff, 7, 0, 0];
    let mut floats = [0.0; 2];
    let mut doubles = [0.0; 2];
    atomics(&stream(), 2048, &mut integers, &mut bits, &mut floats, &mut doubles)?.wait()?;
    assert_eq!(
        (integers, bits, floats, doubles),
        ([-1024 * 2047, -2042, 2047], [0xfffff, 0xf0, 7, 1, 1], [1024.0, 2047.0], [512.0, -2047.0])
    );
    Ok(())
}

#[kernel(block = 32)]
fn last_block_totals(t: Thread, partials: Cells<u64>, ticket: Cells<u32>, total: Cells<u64>) {
    let partial = t.warp_reduce(t.global_index() as u64, |a, b| a + b);
    if t.lane() == 0 {
        partials.set(t.block_index(), partial);
        if ticket.atomic(0).fetch_add(1, Release) as usize == t.block_count() - 1 {
            t.fence(Acquire, MemoryScope::Device);
            total.set(0, (0..partials.len()).map(|block| partials.get(block)).sum());
        }
    }
}

#[test]
fn the_last_block_acquires_what_the_others_released() -> Result<()> {
    let stream = stream();
    let blocks = scaled(100, 20_000);
    let mut total = stream.scalar(0)?;
    last_block_totals(
        &stream,
        32 * blocks,
        &mut stream.zeros(blocks)?,
        &mut stream.scalar(0)?,
        &mut total,
    )?;
    assert_eq!(total.get()?, (0..32 * blocks as u64).sum());
    Ok(())
}

#[kernel(cooperative, block = 64)]
pub fn rotate(t: Thread, quitter: usize, x: Cells<u32>) {
    for _ in 0..3 {
        let next = x.get((t.global_index() + 65) % x.len());
        if t.block_index() == quitter {
            return;
        }
        t.sync_grid();
        x.set(t.global_index(), next);
        t.sync_grid();
    }
}

#[test]
fn a_grid_barrier_that_a_block_abandons_is_a_panic() -> Result<()> {
    let n = 64 * scaled(5, 500);
    expect_error(
        rotate(&stream(), n, 2, &mut vec![0; n])?.wait(),
        ErrorKind::KernelPanic,
        &["ended while others wait"],
    );
    Ok(())
}

#[test]
fn a_cooperative_kernel_runs_in_a_graph_and_in_its_loop() -> Result<()> {
    let stream = stream();
    let n = 64 * scaled(5, 500);
    for rounds in [0, 2] {
        let mut expected: Vec<u32> = (0..n as u32).collect();
        let (mut x, mut left) = (stream.buffer_from(&expected)?, stream.scalar(rounds)?);
        stream.replay(&stream.record(|r| {
            rotate(r, n, usize::MAX, &mut x)?;
            if rounds == 0 {
                return Ok(());
            }
            r.repeat_while(&mut left, |r, left| {
                rotate(r, n, usize::MAX, &mut x)?;
                (&*left - 1).eval_into(r, left).map(drop)
            })
        })?)?;
        expected.rotate_left(3 * 65 * (1 + rounds as usize) % n);
        assert_eq!(x.to_vec()?, expected, "{rounds} rounds");
    }
    Ok(())
}

#[test]
fn a_grid_barrier_orders_all_blocks() -> Result<()> {
    let stream = stream();
    let n = 64 * scaled(5, 500);
    let mut x: Vec<u32> = (0..n as u32).collect();
    rotate(&stream, n, usize::MAX, &mut x)?.wait()?;
    assert!(x.iter().enumerate().all(|(i, &it)| it as usize == (i + 195) % n));
    expect_error(
        rotate(&stream, 1 << 24, 0, &mut x),
        ErrorKind::InvalidInput,
        &["262144 blocks", "Launch::resident"],
    );
    Ok(())
}
