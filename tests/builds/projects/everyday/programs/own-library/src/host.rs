use rayon::prelude::*;
use warplend::prelude::*;

pub struct Simulation {
    stream: Stream,
    heights: DeviceBuffer<u64>,
}

impl Simulation {
    pub const GRAVITY: u64 = 981;

    pub fn new(len: usize) -> warplend::Result<Self> {
        let stream = Device::auto()?.stream()?;
        Ok(Self { heights: stream.zeros(len)?, stream })
    }

    pub fn total(&mut self) -> warplend::Result<u64> {
        ramp(&self.stream, self.heights.len(), &mut self.heights)?;
        Ok(self.stream.to_vec(&self.heights)?.par_iter().sum())
    }

    pub fn weight(mass: u32) -> u64 {
        u64::from(mass) * Self::GRAVITY
    }
}

pub fn height(i: u32) -> u64 {
    u64::from(crate::double(i)) + 1
}

#[kernel]
pub fn ramp(t: Thread, out: Disjoint<u64>) {
    out.each(t).for_each(|(i, out)| *out = height(i as u32));
}

pub fn heights_in_parallel(len: u32) -> Vec<u64> {
    (0..len).into_par_iter().map(height).collect()
}
