//! Each form gives every element to exactly one thread, under any shape.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, stream};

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
