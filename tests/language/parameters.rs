//! Every kind of parameter arrives as it was passed.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, gpu, stream};

#[derive(Clone, Copy, PartialEq, Value)]
struct Padded(u8, f64, bool);

#[derive(Clone, Copy, PartialEq, Value)]
struct Empty;

#[derive(Clone, Copy, PartialEq, Value)]
#[repr(align(64))]
struct Aligned(u16);

#[derive(Clone, Copy, PartialEq, Value)]
enum Choice {
    Off,
    On { level: i16 },
}

#[kernel]
fn größe(
    a: [u8; 3],
    b: Empty,
    c: Padded,
    d: u128,
    e: Choice,
    f: Aligned,
    g: Option<(char, Choice)>,
    h: &f64,
    same: Cells<u8>,
) {
    let expected = (
        [1, 2, 3],
        Empty,
        Padded(4, 0.5, true),
        7 << 100,
        Choice::On { level: -9 },
        Aligned(11),
        Some(('é', Choice::Off)),
        2.5,
    );
    same.set(0, u8::from((a, b, c, d, e, f, g, *h) == expected));
}

#[test]
fn values_of_odd_size_no_size_padding_and_wide_alignment_round_trip() -> Result<()> {
    let stream = stream();
    let mut same = [0];
    größe(
        &stream,
        Launch::new(1, 1),
        [1, 2, 3],
        Empty,
        Padded(4, 0.5, true),
        7 << 100,
        Choice::On { level: -9 },
        Aligned(11),
        Some(('é', Choice::Off)),
        2.5,
        &mut same,
    )?
    .wait()?;
    assert_eq!(same, [1]);
    Ok(())
}

#[derive(Arguments)]
struct Points<'k> {
    x: &'k [f32],
    scale: f32,
    y: Disjoint<'k, f32>,
}

#[kernel]
fn scale_points(t: Thread, points: Points<'_>) {
    points.y.each(t).for_each(|(i, y)| *y = points.scale * points.x[i]);
}

#[test]
fn a_struct_of_buffers_is_one_parameter() -> Result<()> {
    let stream = stream();
    let mut y = vec![0.0; 2];
    scale_points(
        &stream,
        2,
        PointsArgs { x: &stream.buffer_from(&[1.0, 2.0])?, scale: 3.0, y: &mut y },
    )?
    .wait()?;
    assert_eq!(y, [3.0, 6.0]);
    Ok(())
}

#[kernel(instances(T = [f32, u8], N = [1, 3]))]
fn add_up<T: Pod + std::ops::AddAssign, const N: usize>(t: Thread, step: T, y: Disjoint<T>) {
    y.each(t).for_each(|(_, y)| (0..N).for_each(|_| *y += step));
}

#[test]
fn generic_kernels_run_their_listed_instances_only() -> Result<()> {
    let stream = stream();
    let mut floats = [0.0];
    let mut bytes = [0];
    add_up::<f32, 3>(&stream, 1, 0.5, &mut floats)?
        .wait()
        .and(add_up::<u8, 1>(&stream, 1, 7, &mut bytes)?.wait())?;
    assert_eq!((floats, bytes), ([1.5], [7]));
    expect_error(
        add_up::<f64, 3>(&stream, 1, 0.5, &mut [0.0]),
        ErrorKind::Unsupported,
        &["add_up<f64, 3>", "<f32, 3>", "instances"],
    );
    Ok(())
}

const SIDE: u32 = 4;

#[kernel(block = [SIDE, 2])]
fn locate(t: Thread, places: Cells<[u32; 4]>) {
    let (thread, block) = (t.thread_idx(), t.block_idx());
    places.set(t.global_index(), [thread.x, thread.y, block.y, block.z]);
}

#[test]
fn shapes_are_flattened_and_impossible_ones_are_errors() -> Result<()> {
    let stream = stream();
    let mut places = [[9; 4]; 48];
    locate(&stream, 0, &mut places)?.wait()?;
    locate(&stream, Launch::new([1, 0], [4, 2]), &mut places)?.wait()?;
    assert_eq!(places[0], [9; 4]);
    locate(&stream, Launch::new([1, 2, 3], [4, 2]), &mut places)?.wait()?;
    assert_eq!(
        places,
        std::array::from_fn(|i| [i % 4, i / 4 % 2, i / 8 % 2, i / 16].map(|it| it as u32))
    );
    expect_error(
        locate(&stream, Launch::new(1, 8), &mut places),
        ErrorKind::InvalidInput,
        &["[4, 2, 1]", "[8, 1, 1]"],
    );
    expect_error(
        locate(&stream, Launch::new([1, 70_000], [4, 2]), &mut places),
        ErrorKind::InvalidInput,
        &["70000", "65535"],
    );
    expect_error(
        locate(&stream, usize::MAX, &mut places),
        ErrorKind::InvalidInput,
        &["2147483647"],
    );
    Ok(())
}

#[kernel]
fn many_registers(t: Thread, y: Disjoint<f64>) {
    for (_, y) in y.each(t) {
        let mut values = [*y; 64];
        for round in 0..*y as usize {
            unroll!(64, |k| values[k] =
                values[k] * 0.5 + values[(k + 1) % 64] * 0.5 + (k * round) as f64);
        }
        unroll!(64, |k| *y += values[k]);
    }
}

#[test]
fn a_kernel_with_many_registers_launches_with_the_default_block() -> Result<()> {
    let mut y = vec![1.0; 2000];
    many_registers(&stream(), y.len(), &mut y)?.wait()?;
    assert_eq!(y, vec![65.0; 2000]);
    Ok(())
}

#[kernel]
fn high_bytes(t: Thread, y: Disjoint<u8>) {
    y.each(t).for_each(|(i, y)| *y = (i >> 32) as u8 * 100 + i as u8 % 4);
}

#[test]
#[ignore = "needs a GPU"]
fn exhaustive_indices_pass_two_to_the_32() -> Result<()> {
    let stream = gpu();
    let n = (1 << 32) + 2;
    let mut y = stream.zeros(n)?;
    high_bytes(&stream, n, &mut y)?;
    assert_eq!(stream.to_vec(&y.view(n - 4..))?, [2, 3, 100, 101]);
    Ok(())
}

#[kernel]
fn greet(t: Thread, x: f32) {
    println!("thread {} has {x:.2}", t.global_index());
}

#[test]
fn kernels_print() -> Result<()> {
    match warplend_tests::in_child(&[]) {
        Some(output) => {
            assert!(String::from_utf8_lossy(&output.stdout).contains("thread 1 has 0.25\n"))
        }
        None => greet(&stream(), Launch::new(1, 2), 0.25)?.wait()?,
    }
    Ok(())
}

/// As if from a crate that knows nothing of warplend.
mod outside {
    #[derive(Clone, Copy)]
    pub enum Wall {
        Open,
        Moving { speed: u16 },
    }

    #[derive(Clone, Copy)]
    pub struct Setup {
        wall: Wall,
        steps: [u8; 3],
    }

    impl Setup {
        pub fn new(wall: Wall) -> Self {
            Self { wall, steps: [1, 2, 3] }
        }

        pub fn distance(self) -> u16 {
            let speed = if let Wall::Moving { speed } = self.wall { speed } else { 0 };
            speed * u16::from(self.steps[2])
        }
    }
}

#[kernel]
fn distances(setups: [outside::Setup; 2], out: Cells<[u16; 2]>) {
    out.set(0, setups.map(outside::Setup::distance));
}

#[test]
fn plain_data_needs_no_derive() -> Result<()> {
    use outside::{Setup, Wall};
    let (setups, mut out) = ([Wall::Open, Wall::Moving { speed: 7 }].map(Setup::new), [[9; 2]]);
    distances(&stream(), Launch::new(1, 1), setups, &mut out)?.wait()?;
    assert_eq!(out, [[0, 21]]);
    Ok(())
}

/// The sign of this NaN may differ between the compiler and the processor.
const fn fickle(zero: f32) -> usize {
    if (0.0 / zero).is_sign_negative() { 1 } else { 2 }
}

#[kernel(instances(N = [{ fickle(0.0) }]))]
fn tell_length<const N: usize>(out: Cells<usize>) {
    out.set(0, N);
}

#[test]
fn an_instance_is_chosen_by_the_value_that_it_was_compiled_for() -> Result<()> {
    let stream = stream();
    let mut out = [0];
    tell_length::<{ fickle(0.0) }>(&stream, Launch::new(1, 1), &mut out)?.wait()?;
    assert_eq!(out, [const { fickle(0.0) }]);
    assert!(tell_length::<{ 3 - fickle(0.0) }>(&stream, 1, &mut out).is_err());
    Ok(())
}
