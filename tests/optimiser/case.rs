//! The arguments and the shape of one launch, and how they are drawn.

use fastrand::Rng;

use crate::subject::Subject;
use crate::{inputs, support};

/// The parameters `a`, `b` and `c`, which are `usize`, and then `u`, `s` and `w`.
const NUMBERS: usize = 6;
const SIZES: usize = 3;
/// The length of the short inputs, at most.
pub const SHORT: u64 = 2000;

#[derive(Clone, Debug)]
pub struct Case {
    pub shape: u32,
    /// A bit for each thread that takes part.
    pub threads: u64,
    pub numbers: [u64; NUMBERS],
    /// Those of `x`, `y`, `idx` and `cells`.
    pub lengths: [u64; 4],
    /// The height and the width of `out`.
    pub output: [usize; 2],
    pub other_len: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

/// The buffers that a kernel writes.
#[derive(Debug, PartialEq)]
pub struct Outputs {
    pub cells: Vec<u32>,
    pub other: Vec<u32>,
    pub out: Vec<u64>,
}

impl Case {
    pub fn draw(random: &mut Rng, subject: &Subject, shape: usize) -> Self {
        let most = random.choice([3, 6, 12, 20]).unwrap();
        let mut numbers = [(); NUMBERS].map(|()| random.u64(..=most));
        let mut lengths = [SHORT; 4].map(|most| match random.u32(..10) {
            0 => random.u64(..20),
            1 | 2 => random.u64(..200),
            _ => random.u64(200..most),
        });
        // A launch gets 32-bit arithmetic only if all of its sizes are below 2^31.
        let limit = if random.bool() { (1 << 31) - 1 } else { u64::MAX };
        for _ in 0..random.choice([0, 0, 1, 1, 1, 2, 3, 6]).unwrap() {
            let which = random.usize(..NUMBERS);
            numbers[which] = extreme(random, if which < SIZES { limit } else { u64::MAX });
        }
        if random.u32(..6) == 0 {
            numbers = returning_stride(random);
        }
        let (longest, largest) = (limit.min(inputs::LONGEST as u64), numbers.iter().max().unwrap());
        match random.u32(..8) {
            0 => lengths[0] = extreme(random, longest),
            // Only in so long a buffer can an extreme number be a valid index.
            1..=3 if *largest > SHORT => {
                lengths[0] = largest.saturating_add(random.u64(..40)).min(longest);
            }
            _ => {}
        }

        let output = match subject.is_matrix {
            true => [random.usize(1..=3), random.usize(1..=4)],
            false => [1, random.usize(1..=7)],
        };
        let (grid, block) = launch_shape(random);
        let count = grid.iter().chain(&block).product::<u32>();
        // Low threads are the likeliest to own an element.
        let one = 1 << random.u32(..count).min(random.u32(..4));
        let threads = match random.u32(..4) {
            _ if subject.races[shape] => one,
            0 => one,
            1 => one | random.u64(..),
            _ => u64::MAX,
        };
        let other_len = if subject.is_zipped { random.usize(1..=8) } else { 0 };
        Self { shape: shape as u32, threads, numbers, lengths, output, other_len, grid, block }
    }

    /// The numbers and then the lengths.
    pub fn knobs(&mut self) -> Vec<&mut u64> {
        self.numbers.iter_mut().chain(&mut self.lengths).collect()
    }

    /// Another value for one of the [`knobs`](Self::knobs), which is likely to cause a panic.
    pub fn strain(random: &mut Rng) -> (usize, u64) {
        match random.bool() {
            true => (NUMBERS + random.choice([0, 0, 0, 1, 1, 2, 3]).unwrap(), 0),
            false => (random.usize(..NUMBERS), random.choice([0, 50, SHORT, 1 << 33]).unwrap()),
        }
    }

    pub fn is_small(&self) -> bool {
        self.numbers[..SIZES].iter().chain(&self.lengths).all(|&size| size < 1 << 31)
    }

    /// The same launch, in which only this thread takes part.
    pub fn alone(&self, block: [u32; 3], thread: [u32; 3]) -> Self {
        let linear =
            |[x, y, z]: [u32; 3], [width, height, _]: [u32; 3]| x + width * (y + height * z);
        let block_size: u32 = self.block.iter().product();
        let index = linear(block, self.grid) * block_size + linear(thread, self.block);
        Self { threads: self.threads & 1 << index, ..self.clone() }
    }

    pub fn table(&self) -> [u32; 8] {
        std::array::from_fn(|k| support::mix(self.numbers[0], k as u64) as u32)
    }

    pub fn fresh_outputs(&self) -> Outputs {
        Outputs {
            cells: inputs::X[..self.lengths[3] as usize].to_vec(),
            other: vec![1; self.other_len],
            out: vec![2; self.output[0] * self.output[1]],
        }
    }
}

/// A value up to `limit` at which some arithmetic wraps, or nearly does.
fn extreme(random: &mut Rng, limit: u64) -> u64 {
    loop {
        let power =
            1_u128 << random.choice([7, 8, 16, 30, 31, 31, 31, 32, 32, 63, 64, 64]).unwrap();
        let base = match random.u32(..8) {
            // Such a stride leaves a buffer, and is back in it after a few turns.
            0 | 1 => power / random.u128(2..=8),
            2 => power.isqrt(),
            3 => random.u128(..power),
            _ => power,
        };
        let reach = random.choice([1, 1, 4, 20]).unwrap();
        let value = (base as u64).wrapping_add_signed(random.i64(-reach..=reach));
        if value <= limit {
            return value;
        }
    }
}

/// One of these, as a stride, wraps around once in as many turns as any of the others gives.
fn returning_stride(random: &mut Rng) -> [u64; NUMBERS] {
    let turns = random.u64(3..=12);
    let mut numbers = [(); NUMBERS].map(|()| turns + random.u64(..2));
    let which = random.usize(..NUMBERS);
    let bits = [64, 64, 64, 32, 32, 64][which].min(random.choice([8, 32, 64, 64, 64]).unwrap());
    numbers[which] = (1_u128 << bits).div_ceil(turns.into()) as u64;
    numbers
}

/// At most 64 threads. About half of these cover an output.
fn launch_shape(random: &mut Rng) -> ([u32; 3], [u32; 3]) {
    let mut up_to = |most| random.u32(1..=most);
    match up_to(8) {
        1..=3 => ([up_to(3), 1, 1], [up_to(5), 1, 1]),
        4 => ([up_to(4), 1, 1], [up_to(16), 1, 1]),
        5 => ([up_to(2), 3, 1], [4, up_to(2), 1]),
        6 => ([up_to(2), up_to(2), 1], [up_to(4), up_to(3), 1]),
        7 => ([up_to(2), 1, up_to(2)], [up_to(3), up_to(2), up_to(2)]),
        _ => ([1, 1, 1], [30 + up_to(34), 1, 1]),
    }
}
