//! Philox gives the published words, the stated distributions, and the same bits everywhere.

use std::collections::BTreeSet;
use std::f64::consts::{FRAC_PI_2, SQRT_2};

use rand::{Rng, RngExt, SeedableRng};
use warplend::Result;
use warplend::prelude::*;
use warplend::special::erfc;
use warplend_random::{Philox, philox4x32};
use warplend_simulator::{Memory, Module, Shape};
use warplend_tests::{device, scaled, stream};

/// Counter, key and words, from `kat_vectors` of Random123 (D. E. Shaw Research).
const KNOWN_ANSWERS: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]),
    (
        [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344],
        [0xa409_3822, 0x299f_31d0],
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1],
    ),
];

#[test]
fn the_rounds_give_the_known_answers() {
    for (counter, key, words) in KNOWN_ANSWERS {
        assert_eq!(philox4x32(counter, key), words);
    }
}

#[test]
fn a_sequence_is_the_rounds_of_its_counters() {
    let start = Philox::new(2 << 32 | 1, 4 << 32 | 3);
    for (mut random, step) in [(start.clone(), 0), (start.at_step(9), 9)] {
        let expected = [0, 1, 2].map(|group| philox4x32([group, step, 3, 4], [1, 2]));
        assert_eq!([(); 12].map(|()| random.next_u32()), expected.as_flattened());
    }
}

#[test]
fn the_traits_of_rand_see_the_same_words() {
    let mut bytes = [0; 7];
    Philox::seed_from_u64(0).fill_bytes(&mut bytes);
    assert_eq!(bytes, [0xd5, 0xe8, 0x27, 0x66, 0x8d, 0xc5, 0x69]);
    let mut seeded = Philox::from_seed((7u128 << 64 | 5).to_le_bytes());
    assert_eq!(seeded.random::<u64>(), Philox::new(5, 7).next_u64());
}

type Draws = [u64; 9];

fn draws(seed: u64, element: usize) -> Draws {
    let mut random = Philox::new(seed, element as u64);
    let [x, y] = random.normal_pair::<f32>().map(f32::to_bits);
    [
        u64::from(x) << 32 | u64::from(y),
        random.uniform::<f32>().to_bits().into(),
        random.uniform::<f64>().to_bits(),
        random.normal::<f64>().to_bits(),
        // Some of these draws are repeated, which shifts those that follow.
        random.range(0..3 << 30u32),
        random.range(i64::MIN..1 << 62) as u64,
        random.random_range(1..=6),
        random.random::<f64>().to_bits(),
        random.at_step(element as u32).next_u64(),
    ]
}

/// Fusing products must change nothing either.
#[kernel(fused_math)]
fn draw(t: Thread, seed: u64, out: Disjoint<Draws>) {
    out.each(t).for_each(|(i, out)| *out = draws(seed, i));
}

#[test]
fn kernels_draw_the_hosts_bits_under_any_shape() -> Result<()> {
    let (seed, len) = (0x0123_4567_89ab_cdef, scaled(500, 200_000));
    let expected: Vec<_> = (0..len).map(|i| draws(seed, i)).collect();
    for shape in [len.into(), Launch::new([3, 2], [7, 5])] {
        let mut out = vec![Draws::default(); len];
        let info = device().inspect(|q| draw(q, shape, seed, &mut out.clone()).map(drop))?;
        assert!(!info.ptx.contains(".local"), "the generator has left the registers");
        if !device().is_gpu() {
            let mut memory = Memory::default();
            let buffer = memory.buffer(&out);
            let sides = Shape { blocks: info.blocks, threads: info.threads, shared_bytes: 0 };
            let words = [&[seed][..], &buffer.words()].concat();
            Module::parse(info.ptx).unwrap().launch(sides, &words, &mut memory).unwrap();
            assert!(memory.read(buffer) == expected, "in the simulator, {shape:?}");
        }
        draw(&stream(), shape, seed, &mut out)?.wait()?;
        assert!(out == expected, "{shape:?}");
    }
    Ok(())
}

/// Kolmogorov and Smirnov's test, which a right distribution fails for one seed in a thousand.
#[track_caller]
fn assert_distributed(mut draw: impl FnMut(&mut Philox) -> f64, cumulative: impl Fn(f64) -> f64) {
    const COUNT: usize = 20_000;
    // A kernel takes few draws from each of many sequences.
    let sequences = (0..COUNT as u64).map(|sequence| Philox::new(1, sequence));
    let mut ranks: Vec<_> = sequences.map(|mut random| cumulative(draw(&mut random))).collect();
    ranks.sort_by(f64::total_cmp);
    let gaps = ranks.iter().enumerate().map(|(i, rank)| (rank - i as f64 / COUNT as f64).abs());
    let widest = gaps.max_by(f64::total_cmp).unwrap();
    assert!(widest * (COUNT as f64).sqrt() < 1.95, "a gap of {widest}");
}

#[test]
fn floats_have_their_distributions() {
    let normal = |x: f64| 0.5 * erfc(-x / SQRT_2);
    assert_distributed(|random| random.uniform::<f32>().into(), |x| x);
    assert_distributed(|random| random.uniform(), |x| x);
    assert_distributed(|random| random.normal::<f32>().into(), normal);
    assert_distributed(|random| random.normal_pair()[1], normal);
    // This is normal only if the two are independent.
    assert_distributed(|random| random.normal_pair::<f64>().iter().sum::<f64>() / SQRT_2, normal);
}

/// Box and Muller's transform with `std`'s functions. `u` lies in 0 to 1, and `turn` in -1/2 to 1/2.
fn box_muller(u: f64, turn: f64, quarter: u64) -> [f64; 2] {
    let (sine, cosine) = (turn * FRAC_PI_2).sin_cos();
    let cosine = if quarter & 2 == 0 { cosine } else { -cosine };
    let direction = if quarter & 1 == 0 { [cosine, sine] } else { [sine, cosine] };
    direction.map(|it| it * (-2.0 * u.ln()).sqrt())
}

#[test]
fn normal_pairs_are_exact_to_a_few_roundings() {
    let is_near = |pair: [f64; 2], exact: [f64; 2], epsilon: f64| {
        pair.iter().zip(exact).all(|(it, exact)| (it - exact).abs() <= 4.0 * epsilon * exact.abs())
    };
    let mut random = Philox::new(2, 0);
    for _ in 0..5000 {
        let mut words = random.clone();
        let [size, angle] = [words.next_u32(), words.next_u32()];
        let u = f64::from(size as f32 + 0.5) / 2f64.powi(32);
        let exact = box_muller(u, f64::from(angle as i32) / 2f64.powi(32), angle.into());
        let pair = random.normal_pair::<f32>().map(f64::from);
        assert!(is_near(pair, exact, f32::EPSILON.into()), "{pair:?} for {exact:?}");

        let [size, angle] = [words.next_u64(), words.next_u64()];
        let u = (size as f64 + 0.5) / 2f64.powi(64);
        let exact = box_muller(u, angle as i64 as f64 / 2f64.powi(64), angle);
        let pair = random.normal_pair();
        assert!(is_near(pair, exact, f64::EPSILON), "{pair:?} for {exact:?}");
    }
}

#[test]
fn a_range_gives_all_of_its_values_and_no_other() {
    fn values<I: Ord>(draw: impl Fn(&mut Philox) -> I) -> Vec<I> {
        let mut random = Philox::new(3, 0);
        Vec::from_iter(BTreeSet::from_iter((0..4000).map(|_| draw(&mut random))))
    }
    assert_eq!(values(|random| random.range(-2..3)), [-2, -1, 0, 1, 2]);
    assert_eq!(values(|random| random.range(7..=7u8)), [7]);
    assert_eq!(values(|random| random.range(u64::MAX - 1..)), [u64::MAX - 1, u64::MAX]);
    assert_eq!(values(|random| random.range::<i8>(..)), Vec::from_iter(i8::MIN..=i8::MAX));
    assert_eq!(Philox::new(0, 0).range::<u64>(..), 0xe169_c58d_6627_e8d5);
}

/// Without the repeated draws, half of these would be multiples of 3.
#[test]
fn a_large_range_has_no_bias() {
    let mut random = Philox::new(4, 0);
    for end in [3u64 << 30, 3 << 62] {
        let multiples = (0..3000).filter(|_| random.range(0..end).is_multiple_of(3)).count();
        assert!((900..1100).contains(&multiples), "{multiples} below {end}");
    }
}

#[test]
#[should_panic(expected = "empty range")]
fn an_empty_range_panics() {
    Philox::new(0, 0).range(0..0usize);
}
