//! Multiplies two square matrices.
//!
//! It shows tiling. Each block makes a tile of the product, with a thread for each cell. The block
//! loads tiles of the factors into shared memory, where a whole row or column of its threads uses
//! each element. For a tuned product, see the crate `warplend-kernels`.
//!
//! Run it with `cargo run --release --bin matmul`.

use warplend::prelude::*;

/// The side of a tile, and so of a block.
const TILE: usize = 16;

/// `c = a * b`. Each element of `factors` is a pair, of a tile of `a` and of a tile of `b`.
#[kernel(block = [TILE, TILE])]
fn matmul(
    t: Thread,
    a: &[f32],
    b: &[f32],
    c: Disjoint<f32, Tiles<TILE, TILE>>,
    factors: Shared<[[f32; 2]; TILE * TILE]>,
) {
    let n = c.width();
    let factors = factors.as_2d(TILE, TILE);
    let (x, y) = (t.thread_idx().x as usize, t.thread_idx().y as usize);
    // A tile can reach past the edge of the matrix. Zeros there leave the sums as they are.
    let at = |matrix: &[f32], row, column| {
        if row < n && column < n { matrix[row * n + column] } else { 0.0 }
    };

    for ([top, left], mut tile) in c.tiles(t) {
        let mut sum = 0.0;
        for start in (0..n).step_by(TILE) {
            factors.set(y, x, [at(a, top + y, start + x), at(b, start + y, left + x)]);
            // Each thread goes on to read what others have loaded.
            t.sync_block();
            for k in 0..TILE {
                let [from_a, _] = factors.get(y, k);
                let [_, from_b] = factors.get(k, x);
                sum = from_a.mul_add(from_b, sum);
            }
            // No thread may load the next tiles while another still reads these.
            t.sync_block();
        }
        // A thread's share of the tile is one cell, or none past the edge.
        for (_, cell) in tile.each() {
            *cell = sum;
        }
    }
}

fn main() -> warplend::Result<()> {
    let stream = Device::auto()?.stream()?;
    let n: usize = 50;
    // Small whole numbers make every sum exact, so the check below needs no tolerance.
    let a: Vec<f32> = (0..n * n).map(|i| (i % 7) as f32).collect();
    let mut c = vec![0.0; n * n];

    let blocks = [n.div_ceil(TILE) as u32; 2];
    let threads = [TILE as u32; 2];
    // An output that is divided into tiles comes with its width.
    matmul(&stream, Launch::new(blocks, threads), &a, &a, (&mut c, n))?.wait()?;

    for row in 0..n {
        for column in 0..n {
            let expected: f32 = (0..n).map(|k| a[row * n + k] * a[k * n + column]).sum();
            assert_eq!(c[row * n + column], expected, "in row {row} and column {column}");
        }
    }
    println!("the {n} x {n} product matches the host's");
    Ok(())
}
