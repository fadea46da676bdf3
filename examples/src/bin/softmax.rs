//! The softmax of each row, with a warp to a row.

use warplend::prelude::*;

#[kernel]
fn softmax(t: Thread, matrix: Disjoint<f32, WarpRows>) {
    for (_, mut row) in matrix.rows(t) {
        let largest =
            t.warp_reduce(row.each().fold(f32::MIN, |most, (_, x)| most.max(*x)), f32::max);
        row.each().for_each(|(_, x)| *x = (*x - largest).exp());
        let sum = t.warp_reduce(row.each().map(|(_, x)| *x).sum::<f32>(), |a, b| a + b);
        row.each().for_each(|(_, x)| *x /= sum);
    }
}

fn main() -> warplend::Result<()> {
    let (stream, rows, columns) = (Device::auto()?.stream()?, 20, 100);
    let mut matrix = Vec::from_iter((0..rows * columns).map(|i| (i % 13) as f32));
    softmax(&stream, rows * Thread::WARP_SIZE, (&mut matrix, columns))?.wait()?;
    assert!(matrix.chunks(columns).all(|row| (row.iter().sum::<f32>() - 1.0).abs() < 1e-5));
    println!("each of {rows} rows adds up to one");
    Ok(())
}
