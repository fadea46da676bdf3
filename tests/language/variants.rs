//! Each launch runs a body that is right for it, and the fastest of those.

use warplend::prelude::*;
use warplend::{KernelInfo, Planes, Result, Volume};
use warplend_simulator::{Memory, Module, Shape};
use warplend_tests::{device, gpu, stream};

#[kernel]
fn each(t: Thread, out: Disjoint<u32>) {
    out.each(t).for_each(|(_, it)| *it += 1);
}

#[kernel]
fn uniform(t: Thread, out: Disjoint<u32>) {
    out.each_uniform(t).filter_map(|(_, it)| it).for_each(|it| *it += 1);
}

#[kernel]
fn wide(t: Thread, out: Disjoint<u32, Wide<2>>) {
    out.each(t).for_each(|(_, mut chunk)| chunk.set(chunk.get().map(|it| it + 1)));
}

#[kernel]
fn grid(t: Thread, out: Disjoint<u32, Grid>) {
    out.each(t).for_each(|(_, it)| *it += 1);
}

#[kernel]
fn tiles(t: Thread, out: Disjoint<u32, Tiles<2, 4>>) {
    out.tiles(t).for_each(|(_, mut tile)| tile.each().for_each(|(_, it)| *it += 1));
}

#[kernel]
fn rows(t: Thread, out: Disjoint<u32, Rows>) {
    out.rows(t).for_each(|(_, mut row)| row.each().for_each(|(_, it)| *it += 1));
}

#[kernel]
fn warp_rows(t: Thread, out: Disjoint<u32, WarpRows>) {
    out.rows(t).for_each(|(_, mut row)| row.each().for_each(|(_, it)| *it += 1));
}

const FORMS: usize = 7;
const LINEAR_FORMS: usize = 3;

fn visit<'h>(
    queue: &impl Queue<'h>,
    form: usize,
    shape: Launch,
    out: &'h mut Vec<u32>,
    width: usize,
) -> Result<Completion<'h>> {
    match form {
        0 => each(queue, shape, out),
        1 => uniform(queue, shape, out),
        2 => wide(queue, shape, out),
        3 => grid(queue, shape, (out, width)),
        4 => tiles(queue, shape, (out, width)),
        5 => rows(queue, shape, (out, width)),
        _ => warp_rows(queue, shape, (out, width)),
    }
}

fn variant(info: &KernelInfo) -> &str {
    info.ptx.lines().find_map(|it| it.strip_prefix("// variant ")).unwrap()
}

fn simulate(info: &KernelInfo, words: &[u64], memory: &mut Memory) {
    let shape = Shape { blocks: info.blocks, threads: info.threads, shared_bytes: 0 };
    assert_eq!(Module::parse(info.ptx).unwrap().launch(shape, words, memory).unwrap().panic, None);
}

/// Whether some path through the entry point comes back to a label.
pub fn has_loop(ptx: &str) -> bool {
    let lines: Vec<_> = ptx.split(".entry").nth(1).unwrap().lines().map(str::trim).collect();
    let onward = |at: usize| {
        let line = lines[at];
        let label = line
            .contains("bra")
            .then(|| line.trim_end_matches(';').split_whitespace().last())
            .flatten();
        let target =
            label.and_then(|label| lines.iter().position(|it| it.strip_suffix(':') == Some(label)));
        let ends = ["bra", "ret", "exit"].iter().any(|it| line.starts_with(it));
        target.into_iter().chain(Some(at + 1).filter(|&next| !ends && next < lines.len()))
    };
    // Lines that nothing leads to are taken away, until only those in or after a loop are left.
    let mut ways_in = vec![0; lines.len()];
    (0..lines.len()).flat_map(onward).for_each(|next| ways_in[next] += 1);
    let mut free: Vec<_> = (0..lines.len()).filter(|&at| ways_in[at] == 0).collect();
    while let Some(at) = free.pop() {
        for next in onward(at) {
            ways_in[next] -= 1;
            free.extend((ways_in[next] == 0).then_some(next));
        }
    }
    ways_in.iter().any(|&it| it > 0)
}

#[test]
fn every_body_visits_each_element_once_on_the_launches_that_get_it() -> Result<()> {
    let stream = stream();
    let mut random = fastrand::Rng::with_seed(14);
    for form in 0..FORMS {
        let mut bodies = std::collections::BTreeSet::new();
        for _ in 0..150 {
            let [height, width] = [random.usize(1..=6), random.usize(1..=9)];
            let mut sides = |most| [random.u32(1..=most), random.u32(1..=2), random.u32(1..=2)];
            let shape = match sides(3) {
                [1, 1, _] => (height * width).saturating_sub(random.usize(..3)).max(1).into(),
                [x, 2, 1] => Launch::new(x, random.u32(1..=70)),
                blocks => Launch::new(blocks, sides(9)),
            };
            let mut out = vec![0; height * width];
            let info =
                device().inspect(|q| visit(q, form, shape, &mut out.clone(), width).map(drop))?;
            let mut memory = Memory::default();
            let buffer = memory.buffer(&out);
            let sides =
                if form < LINEAR_FORMS { vec![] } else { vec![width as u64, height as u64] };
            simulate(&info, &[&buffer.words()[..], &sides].concat(), &mut memory);
            visit(&stream, form, shape, &mut out, width)?.wait()?;
            let expected = vec![1; out.len()];
            assert_eq!(
                [memory.read(buffer), out],
                [expected.clone(), expected],
                "{} {shape:?} on {height} x {width}",
                info.name
            );
            bodies.insert(variant(&info).to_owned());
        }
        assert!(bodies.len() >= 2, "form {form} ran only {bodies:?}");
    }
    Ok(())
}

#[test]
fn a_launch_that_covers_a_disjoint_leaves_no_loop() -> Result<()> {
    for form in 0..FORMS {
        let loops = |shape| {
            let info =
                device().inspect(|q| visit(q, form, shape, &mut vec![0; 64], 8).map(drop))?;
            Result::Ok(has_loop(info.ptx))
        };
        assert!(!loops(Launch::new([8, 8], [32, 2]))?, "form {form}");
        assert!(loops(Launch::new(1, 1))?, "form {form}");
    }
    Ok(())
}

#[kernel]
fn sites(t: Thread, out: Disjoint<u32, Planes<2>>) {
    out.each(t).for_each(|(_, mut site)| site.set(site.get().map(|it| it + 1)));
}

#[kernel]
fn volume_sites(t: Thread, out: Disjoint<u32, Planes<2, Volume>>) {
    out.each(t).for_each(|(_, mut site)| site.set(site.get().map(|it| it + 1)));
}

#[test]
fn every_body_visits_each_site_once_and_loops_only_if_it_must() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(16);
    for is_volume in [false, true].repeat(100) {
        let extents = [(); 3].map(|()| random.usize(1..=5));
        let [blocks, threads] = [(); 2].map(|()| [(); 3].map(|()| random.u32(1..=3)));
        let shape = Launch::new(blocks, threads);
        let along = [0, 1, 2].map(|axis| (blocks[axis] * threads[axis]) as usize);
        let plane: usize = extents.iter().product();
        let mut out = vec![0; 2 * plane];
        let info = device().inspect(|q| match is_volume {
            true => volume_sites(q, shape, (&mut out, extents)).map(drop),
            false => sites(q, shape, &mut out).map(drop),
        })?;
        let (is_covered, sides) = match is_volume {
            true => ((0..3).all(|axis| along[axis] >= extents[axis]), &extents[..]),
            false => (along.iter().product::<usize>() >= plane, &[][..]),
        };
        let mut memory = Memory::default();
        let buffer = memory.buffer(&out);
        let words = buffer.words().into_iter().chain(sides.iter().map(|&side| side as u64));
        simulate(&info, &Vec::from_iter(words), &mut memory);
        assert_eq!(memory.read(buffer), vec![1; out.len()], "{shape:?} on {extents:?}");
        assert_eq!(has_loop(info.ptx), !is_covered, "{shape:?} on {extents:?}");
    }
    Ok(())
}

#[kernel]
fn quotient(n: usize, d: usize, out: Cells<usize>) {
    out.set(0, n / d);
}

#[test]
fn only_small_sizes_are_divided_in_32_bits() -> Result<()> {
    for (n, is_small) in [((1 << 31) - 1, true), (1 << 31, false), (usize::MAX, false)] {
        let info = device().inspect(|q| quotient(q, 1, n, 7, &mut [0]).map(drop))?;
        assert_eq!(
            (variant(&info) == "small", info.ptx.contains("div.u64")),
            (is_small, !is_small)
        );
        let (mut memory, mut out) = (Memory::default(), [0]);
        let buffer = memory.buffer(&out);
        simulate(&info, &[&[n as u64, 7][..], &buffer.words()].concat(), &mut memory);
        quotient(&stream(), Launch::new(1, 1), n, 7, &mut out)?.wait()?;
        assert_eq!([memory.read(buffer)[0], out[0]], [n / 7; 2]);
    }
    Ok(())
}

#[kernel(constants(flip, step, scale))]
fn fixed(step: i16, offset: f32, scale: f32, flip: bool, out: Cells<f32>) {
    out.set(0, f32::from(if flip { -step } else { step }) * scale + offset);
}

#[test]
fn constants_are_fixed_for_a_bounded_number_of_values() -> Result<()> {
    let mut copies = 0;
    for step in (-20..20).chain([-20]) {
        let info =
            device().inspect(|q| fixed(q, 1, step, 0.25, 1.5, true, &mut [0.0]).map(drop))?;
        let is_fixed = info.ptx.contains(&format!("%warplend_constant_0, {:#x};", step as u64));
        copies += usize::from(is_fixed);
        let (mut memory, mut out) = (Memory::default(), [0.0f32]);
        let buffer = memory.buffer(&out);
        let words = [step as u16 as u64, 0.25f32.to_bits().into(), 1.5f32.to_bits().into(), 1];
        simulate(&info, &[&words[..], &buffer.words()].concat(), &mut memory);
        fixed(&stream(), Launch::new(1, 1), step, 0.25, 1.5, true, &mut out)?.wait()?;
        assert_eq!([memory.read(buffer)[0], out[0]], [f32::from(-step) * 1.5 + 0.25; 2]);
    }
    // The first values come again at the end, and find their copy.
    assert_eq!(copies, 32 + 1);
    Ok(())
}

/// Its values are all read before the barrier, and all used after it.
#[kernel]
fn crowded(t: Thread, x: Cells<u32>, out: Disjoint<u32>) {
    let values: [u32; 100] = std::array::from_fn(|k| x.get(k));
    t.sync_block();
    let sum = values.iter().fold(x.get(100), |sum, &it| sum.rotate_left(1) ^ it);
    out.each(t).for_each(|(_, it)| *it = sum);
}

#[test]
#[ignore = "needs a GPU"]
fn a_large_block_gets_a_build_with_fewer_registers() -> Result<()> {
    let stream = gpu();
    let mut x = Vec::from_iter(0..101);
    let mut out = vec![0; 1024];
    let mut registers = |threads| {
        let info = stream
            .device()
            .inspect(|q| crowded(q, Launch::new(1, threads), &mut x, &mut out).map(drop))?;
        Result::Ok(info.registers)
    };
    assert!(registers(256)? > 64);
    assert!(registers(1024)? <= 64);
    crowded(&stream, Launch::new(1, 1024), &mut x, &mut out)?.wait()?;
    assert_eq!(out, [(0..100).fold(100u32, |sum, it| sum.rotate_left(1) ^ it); 1024]);
    Ok(())
}
