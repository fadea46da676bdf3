//! Lets heat spread over a square plate from one hot edge.
//!
//! It shows a launch in two dimensions, and a graph: work that is recorded once and replayed, which
//! costs the host less than launching each kernel again.
//!
//! Run it with `cargo run --release --bin stencil`.

use warplend::prelude::*;

/// The cells along each side of the plate.
const SIDE: usize = 64;
const STEPS: usize = 40;
const EDGE_TEMPERATURE: f32 = 100.0;

/// Each cell keeps half of its heat, and gets an eighth of that of each of its four neighbours.
#[kernel]
fn diffuse(t: Thread, before: &[f32], after: Disjoint<f32, Grid>) {
    let (height, width) = (after.height(), after.width());
    // A cell at the edge stands in for its missing neighbour, so no heat leaves the plate.
    let at = |row: usize, column: usize| {
        let row = row.min(height - 1);
        let column = column.min(width - 1);
        before[row * width + column]
    };
    for ([row, column], cell) in after.each(t) {
        let around = at(row.saturating_sub(1), column)
            + at(row + 1, column)
            + at(row, column.saturating_sub(1))
            + at(row, column + 1);
        *cell = 0.5 * at(row, column) + 0.125 * around;
    }
}

fn main() -> warplend::Result<()> {
    let stream = Device::auto()?.stream()?;
    let mut plate = stream.zeros(SIDE * SIDE)?;
    let mut spare = stream.zeros(SIDE * SIDE)?;
    stream.fill(&mut plate.view_mut(..SIDE), EDGE_TEMPERATURE)?;

    // There is a thread for each cell, in blocks that are 32 wide and 8 high.
    let shape = Launch::covering([SIDE, SIDE], [32, 8]);
    // A graph always uses the same buffers, so it takes two steps: there and back.
    let two_steps = stream.record(|recorder| {
        diffuse(recorder, shape, &plate, (&mut spare, SIDE))?;
        diffuse(recorder, shape, &spare, (&mut plate, SIDE))?;
        Ok(())
    })?;
    for _ in 0..STEPS / 2 {
        stream.replay(&two_steps)?;
    }

    let temperatures = plate.to_vec()?;
    let heat: f32 = temperatures.iter().sum();
    let heat_at_start = SIDE as f32 * EDGE_TEMPERATURE;
    assert!((heat - heat_at_start).abs() < 0.1);
    println!("the hot edge has cooled from {EDGE_TEMPERATURE} to {:.1}", temperatures[0]);
    Ok(())
}
