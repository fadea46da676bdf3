//! Moves bodies under the gravity between all pairs of them.
//!
//! It shows that a kernel uses the program's own types and methods, and that data can stay on the
//! device from one launch to the next.
//!
//! Run it with `cargo run --release --bin nbody`.

use std::array::from_fn;

use warplend::prelude::*;

const BODIES: usize = 200;
const STEPS: usize = 10;

/// The elements of a buffer must be `Pod`: they have no padding, and any bits are a valid value.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Body {
    position: [f32; 3],
    mass: f32,
    velocity: [f32; 3],
}

/// A parameter that is passed by value need not be `Pod`, so it can hold an `Option`.
#[derive(Clone, Copy, Value)]
struct Physics {
    time_step: f32,
    /// It is added to the square of each distance, so that the pull of a close body stays finite.
    softening: Option<f32>,
}

impl Body {
    /// The body at place `i` of a helix, at rest.
    fn on_helix(i: usize) -> Self {
        let angle = i as f32;
        Self { position: [angle.sin(), angle.cos(), angle / 100.0], mass: 1.0, velocity: [0.0; 3] }
    }

    /// The acceleration that `other` gives this body. That of the body itself is zero.
    fn pull_of(&self, other: &Self, physics: Physics) -> [f32; 3] {
        let gap: [f32; 3] = from_fn(|axis| other.position[axis] - self.position[axis]);
        let distance_squared: f32 = gap.iter().map(|x| x * x).sum();
        let softening = physics.softening.unwrap_or(f32::EPSILON);
        let inverse_distance = (distance_squared + softening).rsqrt();
        gap.map(|x| x * other.mass * inverse_distance.powi(3))
    }
}

/// Every thread reads all bodies, so the moved ones must go to another buffer.
#[kernel]
fn step(t: Thread, physics: Physics, before: &[Body], after: Disjoint<Body>) {
    for (i, body) in after.each(t) {
        *body = before[i];
        for other in before {
            let pull = before[i].pull_of(other, physics);
            body.velocity = from_fn(|axis| body.velocity[axis] + physics.time_step * pull[axis]);
        }
        body.position =
            from_fn(|axis| body.position[axis] + physics.time_step * body.velocity[axis]);
    }
}

fn main() -> warplend::Result<()> {
    let stream = Device::auto()?.stream()?;
    let physics = Physics { time_step: 1e-3, softening: Some(0.01) };
    let helix: Vec<Body> = (0..BODIES).map(Body::on_helix).collect();
    let mut before = stream.buffer_from(helix)?;
    let mut after = stream.zeros(BODIES)?;

    // A launch on device buffers borrows no host memory, so there is no need to wait for it.
    for _ in 0..STEPS {
        step(&stream, BODIES, physics, &before, &mut after)?;
        std::mem::swap(&mut before, &mut after);
    }
    // This waits for the last step, and downloads its result.
    let bodies = before.to_vec()?;

    let momentum: f32 = bodies.iter().map(|body| body.mass * body.velocity[2]).sum();
    assert!(momentum.abs() < 1e-2, "the pulls of each pair cancel");
    assert!(bodies[0].velocity[2] > 0.0, "the lowest body is pulled upwards");
    println!("after {STEPS} steps, the total momentum is {momentum:.1e}");
    Ok(())
}
