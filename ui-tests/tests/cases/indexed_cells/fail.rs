use warplend::prelude::*;

#[kernel]
pub fn k(t: Thread, y: Cells<f32>, tile: Shared<[f32; 32]>) {
    tile[t.lane()] = 1.0;
    y.set(0, y[1]);
}

fn main() {}
