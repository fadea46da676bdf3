//! Gravity between all pairs, with the program's own types in the kernel.

use warplend::prelude::*;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Body {
    position: [f32; 3],
    mass: f32,
    velocity: [f32; 3],
}

#[derive(Clone, Copy, Value)]
struct Physics {
    time_step: f32,
    softening: Option<f32>,
}

impl Body {
    fn pull_of(&self, other: &Self, physics: Physics) -> [f32; 3] {
        let gap: [f32; 3] = std::array::from_fn(|k| other.position[k] - self.position[k]);
        let square =
            gap.iter().map(|x| x * x).sum::<f32>() + physics.softening.unwrap_or(f32::EPSILON);
        gap.map(|x| x * other.mass * square.rsqrt().powi(3))
    }
}

#[kernel]
fn step(t: Thread, physics: Physics, before: &[Body], after: Disjoint<Body>) {
    for (i, body) in after.each(t) {
        *body = before[i];
        for pull in before.iter().map(|other| before[i].pull_of(other, physics)) {
            (0..3).for_each(|k| body.velocity[k] += physics.time_step * pull[k]);
        }
        (0..3).for_each(|k| body.position[k] += physics.time_step * body.velocity[k]);
    }
}

fn main() -> warplend::Result<()> {
    let (stream, n) = (Device::auto()?.stream()?, 200);
    let body = |i: usize| Body {
        position: [(i as f32).sin(), (i as f32).cos(), i as f32 / 100.0],
        mass: 1.0,
        velocity: [0.0; 3],
    };
    let (mut before, mut after) =
        (stream.buffer_from(Vec::from_iter((0..n).map(body)))?, stream.zeros(n)?);
    for _ in 0..10 {
        step(&stream, n, Physics { time_step: 1e-3, softening: Some(0.01) }, &before, &mut after)?;
        std::mem::swap(&mut before, &mut after);
    }
    let bodies = before.to_vec()?;
    let momentum: f32 = bodies.iter().map(|body| body.mass * body.velocity[2]).sum();
    assert!(momentum.abs() < 1e-2 && bodies[0].velocity[2] > 0.0);
    println!("after 10 steps, the total momentum is {momentum:.1e}");
    Ok(())
}
