//! How a radix sort's tile learns where its elements of each digit go.
//!
//! Each tile has a status word for each digit. It first publishes how many it holds, and later
//! where they end in the output. Tiles are taken in order, so the earlier ones have started.

use std::sync::atomic::Ordering::Relaxed;

use warplend::prelude::*;

pub(super) const DIGITS: usize = 256;

/// A status is 0, a tile's own count plus `COUNT`, or an end plus `END`. Flag bits in their place
/// would limit a sort to 2^30 elements.
const COUNT: u32 = 1;
const END: u32 = 1 << 16;
/// The longest input whose ends fit a status.
pub(super) const MAX_LEN: usize = (u32::MAX - END) as usize;
/// The statuses that are read at once, since each read takes as long as several tiles do to start.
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
        self.words.atomic(tile * DIGITS + self.digit).store(COUNT + count, Relaxed);
    }

    #[inline(always)]
    pub fn publish_end(self, tile: usize, end: u32) {
        // Only the last tile's padding can wrap, and no tile reads that.
        self.words.atomic(tile * DIGITS + self.digit).store(END.wrapping_add(end), Relaxed);
    }

    /// Where the tile before this one ends. Tile 0 has none before it, and publishes no count.
    #[inline(always)]
    pub fn look_back(self, t: Thread, tile: usize) -> u32 {
        let (mut unread, mut sum) = (tile, 0);
        loop {
            let mut window = [0; WINDOW];
            unroll!(WINDOW, |back| {
                let earlier = unread.saturating_sub(1 + back);
                window[back] = self.words.atomic(earlier * DIGITS + self.digit).load(Relaxed);
            });
            for status in window {
                if status >= END {
                    return sum + (status - END);
                } else if status < COUNT {
                    t.spin();
                    break;
                }
                sum += status - COUNT;
                unread -= 1;
            }
        }
    }
}
