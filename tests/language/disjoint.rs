//! Each form gives every element to exactly one thread, under any shape.

use warplend::prelude::*;
use warplend::{ErrorKind, Planes, Result, Volume};
use warplend_tests::{device, expect_error, stream};

#[kernel]
fn visit_line(
    t: Thread,
    x: &[u32],
    each: Disjoint<u32>,
    twin: Disjoint<u32>,
    uniform: Disjoint<u32>,
    wide: Disjoint<u32, Wide>,
) {
    for ((i, a), (_, b)) in each.each(t).zip(twin.each(t)) {
        *a += x[i];
        *b += x[i];
    }
    for (i, element) in uniform.each_uniform(t) {
        t.sync_block();
        element.into_iter().for_each(|element| *element += x[i]);
    }
    for (i, mut chunk) in wide.each(t) {
        let (old, x) = (chunk.get(), x.chunk::<4>(i));
        chunk.set(std::array::from_fn(|k| old[k] + x[k]));
    }
}

#[kernel]
fn visit_matrix(
    t: Thread,
    cells: Disjoint<u32, Grid>,
    tiles: Disjoint<u32, Tiles<4, 8>>,
    rows: Disjoint<u32, Rows>,
    warps: Disjoint<u32, WarpRows>,
) {
    let width = cells.width();
    let number = |row: usize, column: usize| (row * width + column) as u32 + 1;
    cells.each(t).for_each(|([row, column], cell)| *cell += number(row, column));
    for ([top, left], mut tile) in tiles.tiles(t) {
        tile.each().for_each(|([row, column], cell)| *cell += number(top + row, left + column));
    }
    for (index, mut row) in rows.rows(t).chain(warps.rows(t)) {
        row.each().for_each(|(column, cell)| *cell += number(index, column));
    }
}

#[test]
fn every_element_is_visited_once() -> Result<()> {
    let stream = stream();
    for shape in
        [Launch::new(1, 1), Launch::new(3, 33), Launch::new([2, 3, 2], [5, 3, 2]), 600.into()]
    {
        for [height, width] in [[0, 3], [1, 1], [5, 51], [1, 257], [37, 7]] {
            let numbers: Vec<u32> = (1..=(height * width) as u32).collect();
            let mut outputs = [(); 8].map(|()| vec![0; numbers.len()]);
            let [a, b, c, d, e, f, g, h] = &mut outputs;
            visit_line(&stream, shape, &numbers, a, b, c, d)?.wait()?;
            visit_matrix(&stream, shape, (e, width), (f, width), (g, width), (h, width))?.wait()?;
            assert!(
                outputs.iter().all(|output| *output == numbers),
                "{shape:?} on {height} x {width}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_misaligned_view_takes_the_narrow_path() -> Result<()> {
    let stream = stream();
    let (x, mut y) = (stream.buffer_from(&[1; 12])?, stream.zeros(12)?);
    visit_line(
        &stream,
        4,
        x.view(3..),
        &mut [0; 0],
        &mut [0; 0],
        &mut [0; 0],
        &mut y.view_mut(1..10),
    )?
    .wait()?;
    assert_eq!(y.to_vec()?, [0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0]);
    Ok(())
}

#[test]
fn a_width_must_divide_the_length() {
    let [a, b, c, d] = &mut [[0; 7]; 4];
    expect_error(
        visit_matrix(&stream(), 1, (a, 2), (b, 7), (c, 7), (d, 7)),
        ErrorKind::InvalidInput,
        &["7 elements", "rows of 2"],
    );
}

/// Adds to each element one more than its index. Plane `far` of `line` is read too.
#[kernel]
fn visit_planes(
    t: Thread,
    far: usize,
    volume: Disjoint<u32, Volume>,
    line: Disjoint<u32, Planes<19>>,
    matrices: Disjoint<u32, Planes<2, Grid>>,
    volumes: Disjoint<u32, Planes<3, Volume>>,
) {
    let (len, width, height) = (line.width(), volume.width(), volume.height());
    let index = |[x, y, z]: [usize; 3]| (z * height + y) * width + x;
    let number = |plane: usize, index: usize| (plane * len + index) as u32 + 1;
    volume.each(t).for_each(|(position, cell)| *cell += number(0, index(position)));
    for (i, mut site) in line.each(t) {
        let old = site.get();
        site.set(std::array::from_fn(|plane| old[plane] + number(plane, i)));
        assert!(site[far] != 0);
    }
    for ([row, column], mut site) in matrices.each(t) {
        (0..2).for_each(|plane| site[plane] += number(plane, row * width + column));
    }
    for (position, mut site) in volumes.each(t) {
        (0..3).for_each(|plane| site[plane] += number(plane, index(position)));
    }
}

const PLANES: [usize; 4] = [1, 19, 2, 3];

fn launch_planes<'h>(
    queue: &impl Queue<'h>,
    shape: Launch,
    far: usize,
    [a, b, c, d]: &'h mut [Vec<u32>; 4],
    extents: [usize; 3],
) -> Result<Completion<'h>> {
    visit_planes(queue, shape, far, (a, extents), b, (c, extents[0]), (d, extents))
}

fn zeroed_planes(len: usize) -> [Vec<u32>; 4] {
    PLANES.map(|planes| vec![0; planes * len])
}

#[test]
fn every_cell_of_a_volume_and_every_site_is_visited_once() -> Result<()> {
    let stream = stream();
    for extents in [[3, 0, 2], [1, 1, 1], [5, 3, 7], [67, 2, 3], [1, 1, 70]] {
        let len: usize = extents.iter().product();
        let expected = PLANES.map(|planes| Vec::from_iter(1..=(planes * len) as u32));
        let exact = [Launch::new(1, 1), Launch::new(3, 33), Launch::new([2, 3, 2], [5, 3, 2])];
        for shape in exact.into_iter().chain([len.into(), extents.into()]) {
            let mut outputs = zeroed_planes(len);
            launch_planes(&stream, shape, 18, &mut outputs, extents)?.wait()?;
            assert_eq!(outputs, expected, "{shape:?} on {extents:?}");
        }
    }
    Ok(())
}

#[test]
fn a_site_of_19_planes_stays_in_registers() -> Result<()> {
    let info = device()
        .inspect(|q| launch_planes(q, 1.into(), 0, &mut zeroed_planes(1), [1; 3]).map(drop))?;
    assert!(!info.ptx.contains(".local"), "{}", info.ptx);
    Ok(())
}

#[test]
fn a_plane_out_of_bounds_is_a_panic() {
    expect_error(
        launch_planes(&stream(), 1.into(), 19, &mut zeroed_planes(1), [1; 3])
            .and_then(Completion::wait),
        ErrorKind::KernelPanic,
        &["disjoint.rs", "19 planes but the index is 19"],
    );
}

#[test]
fn planes_and_extents_must_make_the_length() {
    let refused = |lengths: [usize; 4], extents, message: &str| {
        let mut outputs = lengths.map(|len| vec![0; len]);
        let outcome = launch_planes(&stream(), 1.into(), 0, &mut outputs, extents);
        expect_error(outcome, ErrorKind::InvalidInput, &[message]);
    };
    refused([7, 0, 0, 0], [2, 3, 1], "7 elements, which do not make a volume of 2 x 3 x 1");
    refused([6, 20, 12, 18], [2, 3, 1], "20 elements, which do not make 19 planes");
    refused([6, 19, 6, 18], [2, 3, 1], "2 planes of 3 elements, which do not make rows of 2");
    refused([6, 19, 12, 6], [2, 3, 1], "3 planes of 2 elements, which do not make a volume");
    // The product of these wraps to zero.
    refused([0; 4], [1 << 32, 1 << 32, 1], "0 elements, which do not make a volume");
}
