//! Lets heat spread through a periodic cube, of which each rank has a slab of planes.
//!
//! It shows an exchange that overlaps with work. In each step a rank needs ghosts: copies of the
//! two planes that touch its slab. It updates the inside of the slab while those travel.
//!
//! ```sh
//! cargo build --release --manifest-path mpi/Cargo.toml --examples
//! mpirun -n 4 mpi/target/release/examples/stencil --side 512
//! ```

use std::error::Error;
use std::f32::consts::TAU;
use std::ops::Range;
use std::time::Instant;

use clap::Parser;
use warplend::Volume;
use warplend::prelude::*;
use warplend_mpi::mpi::{self, Threading};
use warplend_mpi::{Communicator, Partition, Reduction};

/// The share of its heat that a cell gives each of its six neighbours in a step.
const RATE: f32 = 0.125;
/// A slab needs two faces and an inside.
const LEAST_PLANES: usize = 3;
const TOLERANCE: f32 = 1e-4;

/// Lets a wave of heat die down, and checks how fast it did. Start it with mpirun.
#[derive(Parser)]
struct Options {
    /// The cells along each axis
    #[arg(long, default_value_t = 64)]
    side: usize,
    /// The steps in time
    #[arg(long, default_value_t = 100)]
    steps: u16,
}

/// Takes one step for `slab`, which lies between the planes `below` and `above`.
#[kernel]
fn diffuse(
    t: Thread,
    side: usize,
    below: &[f32],
    slab: &[f32],
    above: &[f32],
    after: Disjoint<f32, Volume>,
) {
    let plane_len = side * side;
    // Along x and y, the cube wraps round within the rank.
    let previous = |i: usize| if i == 0 { side - 1 } else { i - 1 };
    let next = |i: usize| if i + 1 == side { 0 } else { i + 1 };
    for ([x, y, z], cell) in after.each(t) {
        let at = |x: usize, y: usize| slab[z * plane_len + y * side + x];
        let in_plane = y * side + x;
        let i = z * plane_len + y * side + x;
        let under = if z == 0 { below[in_plane] } else { slab[i - plane_len] };
        let over = if i + plane_len < slab.len() { slab[i + plane_len] } else { above[in_plane] };
        let beside = at(previous(x), y) + at(next(x), y) + at(x, previous(y)) + at(x, next(y));
        let around = beside + under + over;
        *cell = slab[i] + RATE * (around - 6.0 * slab[i]);
    }
}

/// The heat of a cell at the start: a wave along the cube's diagonal.
fn wave(side: usize, cell: usize) -> f32 {
    let [x, y, z] = [cell % side, cell / side % side, cell / side / side];
    let phase = (x + y + z) % side;
    (TAU * phase as f32 / side as f32).cos()
}

/// The wave keeps its shape, and each step shrinks it by the same factor.
fn share_left(side: usize, steps: u16) -> f32 {
    let factor = 1.0 - 6.0 * RATE * (1.0 - (TAU / side as f32).cos());
    factor.powi(steps.into())
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options { side, steps } = Options::parse();
    // At this level of threading, a background thread can move the messages.
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Multiple).expect("MPI starts once");
    let ranks = Communicator::new(&universe.world())?;
    let (rank, size) = (ranks.rank(), ranks.size());
    let stream = ranks.device().stream()?;
    let least_side = LEAST_PLANES * size;
    if side < least_side {
        let advice = format!("give a --side of {least_side} or more");
        return Err(format!("each rank needs {LEAST_PLANES} planes: {advice}").into());
    }

    let rank_below = (rank + size - 1) % size;
    let rank_above = (rank + 1) % size;
    let own_planes = Partition::even(&ranks, side)?.owned();
    let last = own_planes.len() - 1;
    let plane_len = side * side;
    let cells_of = |planes: Range<usize>| planes.start * plane_len..planes.end * plane_len;

    let initial: Vec<_> = cells_of(own_planes).map(|cell| wave(side, cell)).collect();
    let mut now = stream.buffer_from(&initial)?;
    let mut next = stream.zeros(initial.len())?;
    let mut ghost_below = stream.zeros(plane_len)?;
    let mut ghost_above = stream.zeros(plane_len)?;

    let start = Instant::now();
    for _ in 0..steps {
        let plane = |z: usize| now.view(cells_of(z..z + 1));
        // Messages between two ranks match in their order. With two ranks or one, both neighbours
        // are the same, so what is sent downwards first must be received from above first.
        let sends = [(rank_below, plane(0)), (rank_above, plane(last))];
        let receives =
            [(rank_above, ghost_above.as_view_mut()), (rank_below, ghost_below.as_view_mut())];
        ranks.exchange(sends, receives)?;

        // The inside reads no ghost, so it runs while they travel. The launch for a face waits for
        // its ghost with no call of ours, because it reads what the exchange writes.
        let inside = (1..last, plane(0), plane(last));
        let bottom_face = (0..1, ghost_below.as_view(), plane(1));
        let top_face = (last..last + 1, plane(last - 1), ghost_above.as_view());
        for (planes, below, above) in [inside, bottom_face, top_face] {
            let extents = [side, side, planes.len()];
            let before = now.view(cells_of(planes.clone()));
            let mut after = next.view_mut(cells_of(planes));
            diffuse(&stream, extents, side, below, before, above, (&mut after, extents))?;
        }
        std::mem::swap(&mut now, &mut next);
    }
    stream.synchronize()?;
    let seconds = start.elapsed().as_secs_f64();

    let left = share_left(side, steps);
    let heat = now.to_vec()?;
    let errors = heat.iter().zip(&initial).map(|(heat, initial)| (heat - left * initial).abs());
    let own_error = errors.max_by(f32::total_cmp).unwrap_or(0.0);
    let mut error = stream.scalar(own_error)?;
    ranks.all_reduce(&mut error, Reduction::Max)?;
    let error = error.get()?;
    assert!(error < TOLERANCE, "the field is off by {error}");
    if rank == 0 {
        println!(
            "{left:.4} of the wave is left, to within {error:.1e}; {size} ranks took {seconds:.4} s"
        );
    }
    Ok(())
}
