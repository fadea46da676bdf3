//! Sums across a cooperative launch, at the cost of one trip through the L2 cache.
//!
//! Each block posts its totals, tagged with the round, and then reads those of all blocks. Rounds
//! alternate between two sets of posts: a block that is two rounds on knows that all have read its
//! post.

use warplend::prelude::*;

use super::tagged::{self, Tagged};

/// The sums that a round can hold.
const SUMS: usize = 2;

/// Each thread of a block fetches one post at most.
pub const fn most_blocks(threads: usize) -> usize {
    threads / SUMS
}

/// The words that the posts take, whatever the number of blocks.
pub const fn posts_len(threads: usize) -> usize {
    2 * threads * tagged::WORDS
}

pub const fn shared_len(threads: usize) -> usize {
    (SUMS + 1) * threads / 32
}

/// For blocks of `THREADS`, a power of two from 64 on.
pub struct GridSums<'k, const THREADS: usize> {
    t: Thread<'k>,
    posts: Tagged<'k>,
    /// For each sum, each warp's total of its own terms.
    own: Shared<'k, [f64]>,
    /// Each warp's total of the posts that it has fetched.
    fetched: Shared<'k, [f64]>,
    round: u32,
}

/// `warp_reduce` without its care for missing lanes.
#[inline(always)]
fn warp_sum<const N: usize>(t: Thread, mut sums: [f64; N]) -> [f64; N] {
    unroll!(5, |level| {
        let others = t.shuffle_xor(sums, 1 << level);
        unroll!(N, |k| sums[k] += others[k]);
    });
    sums
}

/// A tree, for its short chain of dependent additions. There are a power of two of them, up to 32.
#[inline(always)]
fn add_up(values: Shared<[f64]>) -> f64 {
    let mut terms = [0.0; 32];
    unroll!(32, |k| if k < values.len() {
        terms[k] = values.get(k);
    });
    unroll!(5, |level| unroll!(16, |k| if k < values.len() >> (level + 1) {
        terms[k] = terms[2 * k] + terms[2 * k + 1];
    }));
    terms[0]
}

impl<'k, const THREADS: usize> GridSums<'k, THREADS> {
    const WARPS: usize = THREADS / 32;

    /// It is also a grid barrier. All threads go on to make the same calls.
    #[inline(always)]
    pub fn new(t: Thread<'k>, posts: Cells<'k, u64>, shared: Shared<'k, [f64]>) -> Self {
        assert!(t.block_count() <= most_blocks(THREADS), "too many blocks for a grid's sum");
        let posts = Tagged::clear(t, posts.slice(0, posts_len(THREADS)));
        t.sync_grid();
        let own = shared.slice(0, SUMS * Self::WARPS);
        Self { t, posts, own, fetched: shared.slice(own.len(), Self::WARPS), round: 0 }
    }

    /// Gives every thread the launch's totals, with the same bits on every run.
    #[inline(always)]
    pub fn sum<const N: usize>(&mut self, terms: [f64; N]) -> [f64; N] {
        self.round = self.round.wrapping_add(1);
        let Self { t, posts, own, fetched, round } = *self;
        let mut sums = warp_sum(t, terms);
        if t.lane() == 0 {
            unroll!(N, |k| own.set(k * Self::WARPS + t.warp_index(), sums[k]));
        }
        t.sync_block();

        let (sum, block) =
            (t.local_index() / most_blocks(THREADS), t.local_index() % most_blocks(THREADS));
        let mut posted = 0.0;
        if sum < N && block - t.lane() < t.block_count() {
            let first = round as usize % 2 * THREADS + sum * most_blocks(THREADS);
            if block == t.block_index() {
                posts.write(
                    first + block,
                    round,
                    add_up(own.slice(sum * Self::WARPS, Self::WARPS)),
                );
            }
            let [post] = posts.wait_for(t, [first + block.min(t.block_count() - 1)], round);
            posted = if block < t.block_count() { post } else { 0.0 };
        }
        let [posted] = warp_sum(t, [posted]);
        if t.lane() == 0 {
            fetched.set(t.warp_index(), posted);
        }
        t.sync_block();
        unroll!(N, |k| sums[k] = add_up(fetched.slice(k * Self::WARPS / SUMS, Self::WARPS / SUMS)));
        sums
    }
}
