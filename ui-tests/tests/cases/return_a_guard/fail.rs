use warplend::prelude::*;

#[kernel]
fn copy(t: Thread, x: &[f32], y: Disjoint<f32>) {
    y.each(t).for_each(|(i, y)| *y = x[i]);
}

pub fn start<'h>(s: &Stream, d: &mut DeviceBuffer<f32>) -> warplend::Result<Completion<'h>> {
    let x = vec![1.0; 4];
    copy(s, 4, &x, d)
}

fn main() {}
