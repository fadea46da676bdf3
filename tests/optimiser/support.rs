//! What the generated kernels refer to.

pub use warplend::prelude::*;

pub const SQUARES: [u32; 20] =
    [0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121, 144, 169, 196, 225, 256, 289, 324, 361];
pub const STEPS: [u32; 12] = [5, 3, 8, 13, 2, 7, 1, 0, 11, 6, 4, 9];
pub static BYTES: [u8; 7] = [200, 1, 17, 255, 0, 128, 3];

/// The message with which the CPU gives up on arguments that take too many turns.
pub const OUT_OF_FUEL: &str = "out of fuel";
const TURNS: usize = 600;

#[inline(always)]
pub fn mix(state: u64, value: u64) -> u64 {
    (state.rotate_left(5) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// Counts a thread's turns on the CPU. It leaves nothing in the PTX, whose loops stay plain.
#[derive(Default)]
pub struct Fuel(std::cell::Cell<usize>);

impl Fuel {
    #[inline(always)]
    fn spend(&self, turns: usize) {
        if cfg!(not(target_arch = "nvptx64")) {
            self.0.set(self.0.get().saturating_add(turns));
            assert!(self.0.get() <= TURNS, "{OUT_OF_FUEL}");
        }
    }

    #[inline(always)]
    pub fn burn(&self) {
        self.spend(1);
    }

    /// Pays for a pass over a slice.
    #[inline(always)]
    pub fn afford<'a, T>(&self, slice: &'a [T]) -> &'a [T] {
        self.spend(slice.len());
        slice
    }
}
