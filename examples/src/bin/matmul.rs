//! A matrix product through tiles in shared memory.

use warplend::prelude::*;

const TILE: usize = 16;

#[kernel(block = [16, 16])]
fn matmul(
    t: Thread,
    a: &[f32],
    b: &[f32],
    c: Disjoint<f32, Tiles<TILE, TILE>>,
    tiles: Shared<[[f32; 2]; TILE * TILE]>,
) {
    let (n, tiles) = (c.width(), tiles.as_2d(TILE, TILE));
    let (x, y) = (t.thread_idx().x as usize, t.thread_idx().y as usize);
    let at = |matrix: &[f32], row, column| {
        if row < n && column < n { matrix[row * n + column] } else { 0.0 }
    };
    for ([top, left], mut tile) in c.tiles(t) {
        let mut sum = 0.0;
        for start in (0..n).step_by(TILE) {
            tiles.set(y, x, [at(a, top + y, start + x), at(b, start + y, left + x)]);
            t.sync_block();
            sum = (0..TILE).fold(sum, |sum, k| tiles.get(y, k)[0].mul_add(tiles.get(k, x)[1], sum));
            t.sync_block();
        }
        tile.each().for_each(|(_, cell)| *cell = sum);
    }
}

fn main() -> warplend::Result<()> {
    let (stream, n) = (Device::auto()?.stream()?, 50);
    let (a, mut c) = (Vec::from_iter((0..n * n).map(|i| (i % 7) as f32)), vec![0.0; n * n]);
    matmul(&stream, Launch::new([n.div_ceil(TILE) as u32; 2], [16, 16]), &a, &a, (&mut c, n))?
        .wait()?;
    assert!(
        (0..n * n)
            .all(|i| c[i] == (0..n).map(|k| a[i / n * n + k] * a[k * n + i % n]).sum::<f32>())
    );
    println!("the {n} x {n} product matches the host's");
    Ok(())
}
