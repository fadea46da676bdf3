//! Heat spreads over a plate. Two steps are recorded once, and replayed.

use warplend::prelude::*;

#[kernel]
fn diffuse(t: Thread, before: &[f32], after: Disjoint<f32, Grid>) {
    let (height, width) = (after.height(), after.width());
    let at =
        |row: usize, column: usize| before[row.min(height - 1) * width + column.min(width - 1)];
    for ([row, column], cell) in after.each(t) {
        let around = at(row.saturating_sub(1), column)
            + at(row + 1, column)
            + at(row, column.saturating_sub(1))
            + at(row, column + 1);
        *cell = 0.5 * at(row, column) + 0.125 * around;
    }
}

fn main() -> warplend::Result<()> {
    let (stream, side, shape) = (Device::auto()?.stream()?, 64, Launch::new([2, 8], [32, 8]));
    let (mut a, mut b) = (stream.zeros(side * side)?, stream.zeros(side * side)?);
    stream.fill(&mut a.view_mut(..side), 100.0)?;
    let two_steps = stream.record(|r| {
        diffuse(r, shape, &a, (&mut b, side))?;
        diffuse(r, shape, &b, (&mut a, side)).map(drop)
    })?;
    for _ in 0..20 {
        stream.replay(&two_steps)?;
    }
    let plate = a.to_vec()?;
    assert!((plate.iter().sum::<f32>() - 6400.0).abs() < 0.1);
    println!("the hot edge has cooled from 100 to {:.1}", plate[0]);
    Ok(())
}
