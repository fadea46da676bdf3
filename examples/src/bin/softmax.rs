//! Takes the softmax of each row of a matrix: its exponentials, scaled to add up to one.
//!
//! It shows warps. A warp is 32 threads, which can combine their values with no shared memory.
//! `WarpRows` gives each row to a warp, and a share of the row to each of its threads.
//!
//! Run it with `cargo run --release --bin softmax`.

use warplend::prelude::*;

const ROWS: usize = 20;
const COLUMNS: usize = 100;

#[kernel]
fn softmax(t: Thread, matrix: Disjoint<f32, WarpRows>) {
    for (_, mut row) in matrix.rows(t) {
        // `each` visits only this thread's share. `warp_reduce` gives all threads the row's result.
        let own_largest = row.each().map(|(_, x)| *x).fold(f32::MIN, f32::max);
        let largest = t.warp_reduce(own_largest, f32::max);

        // Subtracting the largest keeps `exp` from overflowing, and cancels in the division.
        for (_, x) in row.each() {
            *x = (*x - largest).exp();
        }

        let own_sum: f32 = row.each().map(|(_, x)| *x).sum();
        let sum = t.warp_reduce(own_sum, |a, b| a + b);
        for (_, x) in row.each() {
            *x /= sum;
        }
    }
}

fn main() -> warplend::Result<()> {
    let stream = Device::auto()?.stream()?;
    let mut matrix: Vec<f32> = (0..ROWS * COLUMNS).map(|i| (i % 13) as f32).collect();

    let threads = ROWS * Thread::WARP_SIZE;
    // An output that is divided into rows comes with its width.
    softmax(&stream, threads, (&mut matrix, COLUMNS))?.wait()?;

    for row in matrix.chunks(COLUMNS) {
        let sum: f32 = row.iter().sum();
        assert!((sum - 1.0).abs() < 1e-5, "a row adds up to {sum}");
    }
    println!("each of {ROWS} rows adds up to one");
    Ok(())
}
