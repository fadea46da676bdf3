//! Heat spreads through a periodic cube, of which each rank has a slab of planes.
//!
//! `mpirun -n 4 stencil --side 512`

use std::error::Error;
use std::f32::consts::TAU;
use std::time::Instant;

use clap::Parser;
use warplend::Volume;
use warplend::prelude::*;
use warplend_mpi::mpi::{self, Threading};
use warplend_mpi::{Communicator, Partition, Reduction};

const RATE: f32 = 0.125;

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

/// `below` and `above` are the planes on either side of `slab`.
#[kernel]
fn diffuse(
    t: Thread,
    side: usize,
    below: &[f32],
    slab: &[f32],
    above: &[f32],
    after: Disjoint<f32, Volume>,
) {
    let plane = side * side;
    let back = |i: usize| if i == 0 { side - 1 } else { i - 1 };
    let on = |i: usize| if i + 1 == side { 0 } else { i + 1 };
    for ([x, y, z], cell) in after.each(t) {
        let at = |x: usize, y: usize| slab[z * plane + y * side + x];
        let (place, i) = (y * side + x, z * plane + y * side + x);
        let under = if z == 0 { below[place] } else { slab[i - plane] };
        let over = if i + plane < slab.len() { slab[i + plane] } else { above[place] };
        let around = at(back(x), y) + at(on(x), y) + at(x, back(y)) + at(x, on(y)) + under + over;
        *cell = slab[i] + RATE * (around - 6.0 * slab[i]);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options { side, steps } = Options::parse();
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Multiple).expect("MPI starts once");
    let ranks = Communicator::new(&universe.world())?;
    let (rank, size, stream) = (ranks.rank(), ranks.size(), ranks.device().stream()?);
    if side < 3 * size {
        return Err(
            format!("each rank needs 3 planes: give a --side of {} or more", 3 * size).into()
        );
    }
    let (down, up) = ((rank + size - 1) % size, (rank + 1) % size);
    let planes = Partition::even(&ranks, side)?.owned();
    let (plane, last) = (side * side, planes.len() - 1);
    let cells = |from: usize, to: usize| from * plane..to * plane;

    let wave = |i: usize| {
        (TAU * ((i % side + i / side % side + i / plane) % side) as f32 / side as f32).cos()
    };
    let start: Vec<_> = cells(planes.start, planes.end).map(wave).collect();
    let (mut now, mut next) = (stream.buffer_from(&start)?, stream.zeros(start.len())?);
    let (mut below, mut above) = (stream.zeros(plane)?, stream.zeros(plane)?);

    let clock = Instant::now();
    for _ in 0..steps {
        let at = |z: usize| now.view(cells(z, z + 1));
        let ghosts = [(up, above.as_view_mut()), (down, below.as_view_mut())];
        ranks.exchange([(down, at(0)), (up, at(last))], ghosts)?;
        // The first part reads no ghost, so it runs while they travel. The faces wait by themselves.
        for (from, to, under, over) in [
            (1, last, at(0), at(last)),
            (0, 1, below.as_view(), at(1)),
            (last, last + 1, at(last - 1), above.as_view()),
        ] {
            let (extents, after) = ([side, side, to - from], &mut next.view_mut(cells(from, to)));
            diffuse(
                &stream,
                extents,
                side,
                under,
                now.view(cells(from, to)),
                over,
                (after, extents),
            )?;
        }
        std::mem::swap(&mut now, &mut next);
    }
    stream.synchronize()?;
    let seconds = clock.elapsed().as_secs_f64();

    let left = (1.0 - 6.0 * RATE * (1.0 - (TAU / side as f32).cos())).powi(steps.into());
    let errors =
        now.to_vec()?.into_iter().zip(start).map(|(now, start)| (now - left * start).abs());
    let mut error = stream.scalar(errors.max_by(f32::total_cmp).unwrap_or(0.0))?;
    ranks.all_reduce(&mut error, Reduction::Max)?;
    let error = error.get()?;
    assert!(error < 1e-4, "the field is off by {error}");
    if rank == 0 {
        println!(
            "{left:.4} of the wave is left, to within {error:.1e}; {size} ranks took {seconds:.4} s"
        );
    }
    Ok(())
}
