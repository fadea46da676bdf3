//! Gathers nodes into aggregates, which are the nodes of the next level.
//!
//! The aggregates grow around roots that are at least three strong links apart. Bell, Dalton and
//! Olson choose those in rounds: a node becomes a root if it has the highest rank within two links.

use warplend::Result;
use warplend::prelude::*;

use crate::Real;
use crate::sparse::compressed::{Compressed, Entries, EntriesArgs, count_up};
use crate::sparse::sweep::NONE;

/// The ranks of a node that can be no root, and of a root. Undecided nodes rank between the two.
const OUT: u32 = 0;
const ROOT: u32 = u32::MAX;

pub struct Aggregation {
    /// The matrix's columns, with the row's own in place of each weak one.
    pub strong: DeviceBuffer<u32>,
    /// Each node's aggregate. A node with no strong link has [`NONE`], and is left to the smoother.
    pub homes: DeviceBuffer<u32>,
    pub count: usize,
}

#[derive(Clone, Copy, Arguments)]
struct Couplings<'k, T: Real> {
    entries: Entries<'k>,
    values: &'k [T],
    inverse_diagonal: &'k [T],
    block_size: u32,
}

impl<T: Real> Couplings<'_, T> {
    /// The square of an entry, relative to its two diagonal entries. It is zero within a node.
    #[inline(always)]
    fn strength(self, row: usize, entry: usize) -> f32 {
        let (column, value) = (self.entries.column(entry), self.values[entry]);
        if row as u32 / self.block_size == column as u32 / self.block_size {
            return 0.0;
        }
        let product =
            (value * self.inverse_diagonal[row]) * (value * self.inverse_diagonal[column]);
        product.abs().to_f64() as f32
    }
}

#[kernel(instances(T = [f32, f64]))]
fn find_strongest<T: Real>(t: Thread, a: Couplings<'_, T>, strongest: Disjoint<f32>) {
    for (row, strongest) in strongest.each(t) {
        *strongest =
            a.entries.of_row(row).fold(0.0, |most, entry| a.strength(row, entry).max(most));
    }
}

#[kernel(instances(T = [f32, f64]))]
fn keep_strong<T: Real>(
    t: Thread,
    a: Couplings<'_, T>,
    share: f32,
    strongest: &[f32],
    strong: Cells<u32>,
) {
    let row = t.global_index();
    if row < strongest.len() {
        for entry in a.entries.of_row(row) {
            let column = a.entries.column(entry);
            let strength = a.strength(row, entry);
            let is_strong =
                strength > 0.0 && strength >= share * strongest[row].min(strongest[column]);
            strong.set(entry, if is_strong { column } else { row } as u32);
        }
    }
}

/// The strong links between nodes.
#[derive(Clone, Copy, Arguments)]
struct Links<'k> {
    strong: Entries<'k>,
    block_size: u32,
}

impl Links<'_> {
    /// A node's neighbours and itself, some of them repeatedly.
    #[inline(always)]
    fn around(self, node: usize) -> impl Iterator<Item = usize> + Clone {
        let Self { strong: Entries { offsets, indices }, block_size } = self;
        let [start, end] = [node, node + 1].map(|it| offsets[it * block_size as usize] as usize);
        let node_of =
            move |&column: &u32| if block_size == 1 { column } else { column / block_size };
        indices[start..end].iter().map(node_of).map(|node| node as usize)
    }

    #[inline(always)]
    fn highest(self, node: usize, ranks: &[u32]) -> u32 {
        self.around(node).fold(ranks[node], |most, other| most.max(ranks[other]))
    }
}

/// A shuffle of the numbers below 2^31. Ranks in the nodes' own order would take many rounds.
#[inline(always)]
fn shuffled(node: usize) -> u32 {
    const MASK: u32 = (1 << 31) - 1;
    let mix = |x: u32, odd: u32| (x ^ x >> 15).wrapping_mul(odd) & MASK;
    mix(mix(mix(node as u32, 0x2c1b_3c6d), 0x297a_2d39), 0x45d9_f3b1)
}

#[kernel]
fn first_ranks(t: Thread, links: Links<'_>, ranks: Disjoint<u32>) {
    for (node, rank) in ranks.each(t) {
        let is_linked = links.around(node).any(|other| other != node);
        *rank = if is_linked { 1 + shuffled(node) } else { OUT };
    }
}

#[kernel]
fn spread_ranks(t: Thread, links: Links<'_>, ranks: &[u32], nearby: Disjoint<u32>) {
    for (node, nearby) in nearby.each(t) {
        // `ROOT` and `OUT` are final, so such a node needs no second look.
        if *nearby != ROOT && *nearby != OUT {
            *nearby = links.highest(node, ranks);
        }
    }
}

#[kernel]
fn decide(t: Thread, links: Links<'_>, nearby: &[u32], ranks: Disjoint<u32>, is_open: Cells<u32>) {
    for (node, rank) in ranks.each(t).filter(|(_, rank)| **rank != OUT && **rank != ROOT) {
        match links.highest(node, nearby) {
            ROOT => *rank = OUT,
            highest if highest == *rank => *rank = ROOT,
            _ => is_open.atomic(0).store(1, std::sync::atomic::Ordering::Relaxed),
        }
    }
}

#[kernel]
fn mark_roots(t: Thread, ranks: &[u32], marks: Disjoint<u32>) {
    marks.each(t).for_each(|(node, mark)| *mark = u32::from(ranks.get(node) == Some(&ROOT)));
}

/// A root, or else a node beside one, joins its aggregate. `numbers` counts the roots before each
/// node.
#[kernel]
fn join_roots(t: Thread, links: Links<'_>, ranks: &[u32], numbers: &[u32], homes: Disjoint<u32>) {
    for (node, home) in homes.each(t) {
        let mut candidates = std::iter::once(node).chain(links.around(node));
        *home = candidates.find(|&other| ranks[other] == ROOT).map_or(NONE, |root| numbers[root]);
    }
}

/// Each other node joins the aggregate that it has the most links to, which keeps those compact.
#[kernel]
fn join_neighbours(t: Thread, links: Links<'_>, cores: &[u32], homes: Disjoint<u32>) {
    /// The count is quadratic, so it looks at no more links than this.
    const COUNTED: usize = 32;
    for (node, home) in homes.each(t) {
        *home = cores[node];
        if *home == NONE {
            let near =
                links.around(node).map(|other| cores[other]).filter(|&it| it != NONE).take(COUNTED);
            let links_to = |aggregate: u32| near.clone().filter(|&it| it == aggregate).count();
            // Among equals the choice must not lean one way, or the aggregates would too.
            let merit = |&it: &u32| (links_to(it), shuffled(it as usize));
            *home = near.clone().max_by_key(merit).unwrap_or(NONE);
        }
    }
}

impl Aggregation {
    /// It waits for the stream, once in each of some ten rounds.
    pub fn new<T: Real>(
        stream: &Stream,
        a: &Compressed<T>,
        inverse_diagonal: &DeviceBuffer<T>,
        block_size: usize,
        threshold: f64,
    ) -> Result<Self> {
        let rows = a.pattern.rows();
        let nodes = rows / block_size;
        let block_size = block_size as u32;
        let couplings = || CouplingsArgs {
            entries: a.pattern.arguments(),
            values: &a.values,
            inverse_diagonal,
            block_size,
        };
        let mut strongest = stream.scratch(rows)?;
        let mut strong = stream.scratch(a.values.len())?;
        find_strongest::<T>(stream, rows, couplings(), write_only(&mut strongest))?;
        let share = threshold.powi(2) as f32;
        keep_strong::<T>(stream, rows, couplings(), share, &strongest, write_only(&mut strong))?;
        let links = || LinksArgs {
            strong: EntriesArgs { offsets: &a.pattern.offsets, indices: &strong },
            block_size,
        };

        let mut ranks = stream.scratch(nodes)?;
        let mut nearby = stream.scratch(nodes)?;
        first_ranks(stream, nodes, links(), write_only(&mut ranks))?;
        stream.copy(&ranks, &mut nearby)?;
        loop {
            // The undecided node of the highest rank is decided in each round, so this ends.
            let mut is_open = stream.scalar(0)?;
            spread_ranks(stream, nodes, links(), &ranks, &mut nearby)?;
            decide(stream, nodes, links(), &nearby, &mut ranks, &mut is_open)?;
            if stream.get(&is_open)? == 0 {
                break;
            }
        }

        let mut marks = stream.scratch(nodes + 1)?;
        mark_roots(stream, nodes + 1, &ranks, write_only(&mut marks))?;
        let roots = count_up(stream, &marks)?;
        let [mut cores, mut homes] = [nearby, stream.scratch(nodes)?];
        join_roots(stream, nodes, links(), &ranks, &roots.offsets, write_only(&mut cores))?;
        join_neighbours(stream, nodes, links(), &cores, write_only(&mut homes))?;
        Ok(Self { strong, homes, count: roots.total })
    }
}
