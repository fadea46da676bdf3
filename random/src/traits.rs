//! What lets `rand` draw from a [`Philox`].

use core::convert::Infallible;

use rand_core::{SeedableRng, TryRng};

use crate::Philox;

impl TryRng for Philox {
    type Error = Infallible;

    #[inline(always)]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.next_u32())
    }

    #[inline(always)]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.next_u64())
    }

    #[inline]
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(4) {
            chunk.copy_from_slice(&self.next_u32().to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}

/// The bytes are the seed and then the sequence, both little-endian.
impl SeedableRng for Philox {
    type Seed = [u8; 16];

    #[inline]
    fn from_seed(bytes: [u8; 16]) -> Self {
        let both = u128::from_le_bytes(bytes);
        Self::new(both as u64, (both >> 64) as u64)
    }

    /// Sequence 0 of this seed.
    #[inline]
    fn seed_from_u64(seed: u64) -> Self {
        Self::new(seed, 0)
    }
}
