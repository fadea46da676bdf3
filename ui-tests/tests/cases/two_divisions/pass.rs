use warplend::prelude::*;

#[kernel]
pub fn k(t: Thread, y: Disjoint<f32>) {
    if t.global_index() % 2 == 0 {
        y.each(t).for_each(|(_, y)| *y = 0.0);
    } else {
        y.each_uniform(t).for_each(drop);
    }
}

fn main() {}
