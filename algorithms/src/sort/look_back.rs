//! How a radix sort's tile learns how many elements of each digit come before it.
//!
//! Each tile has a status word for each digit. It first publishes its own count, and later the
//! prefix: that of all tiles up to it. Tiles are taken in order, so the earlier ones have started.

use std::sync::atomic::Ordering::Relaxed;

use warplend::prelude::*;

pub(super) const DIGITS: usize = 256;

/// A status is 0, a count plus `COUNT`, or a prefix plus `PREFIX`. Flag bits in their place would
/// limit a sort to 2^30 elements.
const COUNT: u32 = 1;
const PREFIX: u32 = 1 << 16;
/// The longest input whose prefixes fit a status.
pub(super) const MAX_LEN: usize = (u32::MAX - PREFIX) as usize;
/// The statuses that are read at once, since several tiles start in the time of one read.
const WINDOW: usize = 4;

/// The statuses of one digit.
#[derive(Clone, Copy)]
pub(super) struct Statuses<'k> {
    pub words: Cells<'k, u32>,
    pub digit: usize,
}

impl Statuses<'_> {
    #[inline(always)]
    pub fn publish_count(self, tile: usize, count: u32) {
        let kind = if tile == 0 { PREFIX } else { COUNT };
        self.words.atomic(tile * DIGITS + self.digit).store(kind + count, Relaxed);
    }

    #[inline(always)]
    pub fn publish_prefix(self, tile: usize, prefix: u32) {
        self.words.atomic(tile * DIGITS + self.digit).store(PREFIX + prefix, Relaxed);
    }

    /// The count of all tiles before this one.
    #[inline(always)]
    pub fn look_back(self, t: Thread, tile: usize) -> u32 {
        let mut unread = tile;
        let mut sum = 0;
        let mut tries = 0u32;
        while unread > 0 {
            let mut window = [0; WINDOW];
            unroll!(WINDOW, |back| {
                // Tile 0 publishes only a prefix, so its repeats are never added.
                let earlier = unread.saturating_sub(1 + back);
                window[back] = self.words.atomic(earlier * DIGITS + self.digit).load(Relaxed);
            });
            for status in window {
                if status >= PREFIX {
                    return sum + (status - PREFIX);
                } else if status < COUNT {
                    // `spin` reads device memory too, which would halve the rate of polling.
                    tries = tries.wrapping_add(1);
                    if tries.is_multiple_of(16) {
                        t.spin();
                    }
                    break;
                }
                sum += status - COUNT;
                unread -= 1;
            }
        }
        sum
    }
}
