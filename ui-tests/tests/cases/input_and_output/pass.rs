use warplend::prelude::*;

#[kernel]
fn copy(t: Thread, x: &[f32], y: Disjoint<f32>) {
    y.each(t).for_each(|(i, y)| *y = x[i]);
}

pub fn run(s: &Stream, d: &mut DeviceBuffer<f32>) -> warplend::Result<()> {
    let mut y = s.zeros(d.len())?;
    copy(s, 4, &*d, &mut y).map(drop)
}

fn main() {}
