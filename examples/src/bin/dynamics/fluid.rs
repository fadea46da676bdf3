//! A Lennard-Jones fluid in a periodic cube, in units that make its mass, radius and depth 1.
//!
//! Only close particles interact. So each step sorts the particles by their cell of the cube, and a
//! particle looks for its neighbours in the cells around its own.

use std::array::from_fn;

use warplend::Result;
use warplend::prelude::*;
use warplend_algorithms::{for_each, for_each_with, map_reduce, partition_point, sort_by_key};
use warplend_random::Philox;

const DENSITY: f32 = 0.8;
/// Particles that are further apart do not interact.
const CUTOFF: f32 = 2.5;
/// How far a particle may start from its point of the lattice, as a share of the spacing.
const JITTER: f32 = 0.1;
/// A cell and those that touch it are a block of 3 x 3 x 3.
const NEARBY_CELLS: u32 = 27;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    velocity: [f32; 3],
}

impl Particle {
    /// Lets the force change the velocity.
    fn kick(&mut self, pull: Pull, time: f32) {
        self.velocity = from_fn(|axis| self.velocity[axis] + time * pull.force[axis]);
    }

    /// Lets the velocity change the position.
    fn drift(&mut self, cube: Cube, time: f32) {
        self.position = from_fn(|axis| cube.wrap(self.position[axis] + time * self.velocity[axis]));
    }
}

/// The force that a particle's neighbours put on it, and its share of their potential energy.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pull {
    force: [f32; 3],
    potential: f32,
}

/// The space, divided into cells that are at least as wide as the cutoff.
#[derive(Clone, Copy)]
struct Cube {
    width: f32,
    cells_across: u32,
}

impl Cube {
    /// Brings a coordinate that has left through one face back in through the opposite one.
    fn wrap(self, x: f32) -> f32 {
        x - self.width * (x / self.width).floor()
    }

    /// The shortest way from `b` to `a`, which may cross a face.
    fn separation(self, a: [f32; 3], b: [f32; 3]) -> [f32; 3] {
        let per_width = 1.0 / self.width;
        from_fn(|axis| {
            let direct = a[axis] - b[axis];
            direct - self.width * (direct * per_width).round_ties_even()
        })
    }

    /// The cell that lies `offset - 1` cells from that of `position` along each axis.
    fn cell_beside(self, position: [f32; 3], offset: [u32; 3]) -> u32 {
        let across = self.cells_across;
        let [x, y, z] = from_fn(|axis| {
            let own = (position[axis] / self.width * across as f32) as u32;
            (own.min(across - 1) + across + offset[axis] - 1) % across
        });
        (z * across + y) * across + x
    }

    /// The cell that holds the particle.
    fn cell(self, particle: &Particle) -> u32 {
        self.cell_beside(particle.position, [1; 3])
    }
}

/// The potential of a pair, and the force that drives it apart.
fn lennard_jones(distance: f32) -> (f32, f32) {
    let sixth = distance.recip().powi(6);
    (4.0 * sixth * (sixth - 1.0), 24.0 * sixth * (2.0 * sixth - 1.0) / distance)
}

/// Finds the pull on each particle.
///
/// The particles of cell `c` are those from `starts[c]` up to `starts[c + 1]`.
#[kernel]
fn add_up_neighbours(
    t: Thread,
    cube: Cube,
    particles: &[Particle],
    starts: &[u32],
    pulls: Disjoint<Pull>,
) {
    let (potential_at_cutoff, force_at_cutoff) = lennard_jones(CUTOFF);
    for (i, pull) in pulls.each(t) {
        let position = particles[i].position;
        let mut sum = Pull::zeroed();
        for k in 0..NEARBY_CELLS {
            let offset = [k % 3, k / 3 % 3, k / 9];
            let cell = cube.cell_beside(position, offset) as usize;
            let members = starts[cell] as usize..starts[cell + 1] as usize;
            for (j, other) in members.clone().zip(&particles[members]) {
                let [x, y, z] = cube.separation(position, other.position);
                let distance_squared = x * x + y * y + z * z;
                if distance_squared < CUTOFF * CUTOFF && j != i {
                    let distance = distance_squared.sqrt();
                    let (potential, force) = lennard_jones(distance);
                    // Both are shifted to be zero at the cutoff, so crossing it keeps the energy.
                    let shift = (distance - CUTOFF) * force_at_cutoff - potential_at_cutoff;
                    let scale = (force - force_at_cutoff) / distance;
                    sum.force = from_fn(|axis| sum.force[axis] + scale * [x, y, z][axis]);
                    // The other particle counts the other half of the pair's potential.
                    sum.potential += 0.5 * (potential + shift);
                }
            }
        }
        *pull = sum;
    }
}

/// The state of the simulation, which stays on the device.
pub struct Fluid {
    cube: Cube,
    particles: DeviceBuffer<Particle>,
    pulls: DeviceBuffer<Pull>,
    /// The numbers from 0 to the count of cells. A search for each gives `starts`.
    cell_numbers: DeviceBuffer<u32>,
    /// Where each cell begins among the sorted particles, and then where the last one ends.
    starts: DeviceBuffer<u32>,
}

impl Fluid {
    /// With fewer, there are not three cells across, and a neighbour would count twice.
    pub const LEAST_SIDE: u32 = 7;

    /// `side` cubed particles, at random near the points of a lattice, with random velocities.
    pub fn new(stream: &Stream, side: u32, temperature: f32, seed: u64) -> Result<Self> {
        let side = side as usize;
        let spacing = DENSITY.cbrt().recip();
        let width = side as f32 * spacing;
        let cube = Cube { width, cells_across: (width / CUTOFF) as u32 };
        let cell_numbers: Vec<_> = (0..=cube.cells_across.pow(3)).collect();
        let mut fluid = Self {
            cube,
            particles: stream.zeros(side.pow(3))?,
            pulls: stream.zeros(side.pow(3))?,
            starts: stream.zeros(cell_numbers.len())?,
            cell_numbers: stream.buffer_from(cell_numbers)?,
        };

        // `closure!` makes a closure that a kernel can call, with copies of what it captures.
        let place = closure!(|i: usize, particle: &mut Particle| {
            // Each particle has its own sequence, so the order of the threads does not matter.
            let mut random = Philox::new(seed, i as u64);
            let point = [i % side, i / side % side, i / side / side];
            particle.position =
                point.map(|x| (x as f32 + JITTER * random.uniform::<f32>()) * spacing);
            particle.velocity = from_fn(|_| temperature.sqrt() * random.normal::<f32>());
        });
        for_each(stream, &mut fluid.particles, place)?;
        fluid.find_pulls(stream)?;
        Ok(fluid)
    }

    /// It takes any `Queue`, so it can run on a stream or be recorded into a graph.
    fn find_pulls<'h>(&mut self, queue: &impl Queue<'h>) -> Result<()> {
        let cube = self.cube;
        let cell_of = closure!(|particle: &Particle| cube.cell(particle));
        sort_by_key(queue, &mut self.particles, cell_of)?;

        let is_before = closure!(|particle: Particle, cell: u32| cube.cell(&particle) < cell);
        partition_point(queue, &self.particles, &self.cell_numbers, &mut self.starts, is_before)?;

        let threads = self.pulls.len();
        add_up_neighbours(queue, threads, cube, &self.particles, &self.starts, &mut self.pulls)?;
        Ok(())
    }

    /// One step of the velocity Verlet method.
    pub fn step<'h>(&mut self, queue: &impl Queue<'h>, time: f32) -> Result<()> {
        let cube = self.cube;
        let advance = closure!(|pull: Pull, particle: &mut Particle| {
            particle.kick(pull, time / 2.0);
            particle.drift(cube, time);
        });
        for_each_with(queue, &self.pulls, &mut self.particles, advance)?;
        self.find_pulls(queue)?;
        let kick = closure!(|pull: Pull, particle: &mut Particle| particle.kick(pull, time / 2.0));
        for_each_with(queue, &self.pulls, &mut self.particles, kick)
    }

    /// The mean kinetic and potential energy of a particle.
    pub fn energy(&self, stream: &Stream) -> Result<[f64; 2]> {
        let energies_of = closure!(|(particle, pull): (Particle, Pull)| {
            let [x, y, z] = particle.velocity;
            [f64::from(0.5 * (x * x + y * y + z * z)), f64::from(pull.potential)]
        });
        let add = closure!(|a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]]);
        let inputs = (&self.particles, &self.pulls);
        let total = map_reduce(stream, inputs, energies_of, [0.0; 2], add)?;
        Ok(total.get()?.map(|energy| energy / self.particles.len() as f64))
    }
}
