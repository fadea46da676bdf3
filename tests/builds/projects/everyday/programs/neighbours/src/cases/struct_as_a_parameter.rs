use physics::{Setup, Wall};
use warplend::prelude::*;

fn distance(setup: Setup, i: u32) -> f32 {
    match setup.wall {
        Wall::Open => setup.step * i as f32,
        Wall::Closed => -setup.step,
    }
}

#[kernel]
fn distances(t: Thread, setup: Setup, out: Disjoint<f32>) {
    out.each(t).for_each(|(i, out)| *out = distance(setup, i as u32));
}

pub fn run() {
    for wall in [Wall::Open, Wall::Closed] {
        let setup = Setup { wall, step: 0.5 };
        let ending = check::compare!(distances, |i| distance(setup, i), value = setup);
        assert_eq!(ending, check::Ending::Returned);
    }
}
