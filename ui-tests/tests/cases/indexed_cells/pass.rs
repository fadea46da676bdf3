use warplend::prelude::*;

#[kernel]
pub fn k(t: Thread, y: Cells<f32>, tile: Shared<[f32; 32]>) {
    tile.set(t.lane(), 1.0);
    y.set(0, y.get(1));
}

fn main() {}
