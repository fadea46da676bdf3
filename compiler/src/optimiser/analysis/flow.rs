//! The graph of a function's blocks: their order, dominators and loops.

use std::collections::BTreeSet;

use crate::optimiser::ir::{Function, Id, Op};

pub struct Flow {
    /// The blocks that can be reached, each after all that lead to it but by a back edge.
    pub order: Vec<Id>,
    /// The position of each block in `order`. This table and those below are indexed by a block's
    /// number.
    position: Vec<usize>,
    predecessors: Vec<Vec<Id>>,
    dominator: Vec<Option<Id>>,
    /// The first and the last number below a block in a walk of the tree of dominators.
    subtree: Vec<[usize; 2]>,
    is_doomed: Vec<bool>,
}

/// A loop with one way in and one way back.
pub struct Loop {
    /// The block that leads to the header alone, from outside.
    pub preheader: Id,
    pub header: Id,
    pub latch: Id,
    /// All of its blocks, in the order of [`Flow::order`].
    pub blocks: Vec<Id>,
    members: BTreeSet<Id>,
    pub is_innermost: bool,
}

impl Loop {
    pub fn has_block(&self, block: Id) -> bool {
        self.members.contains(&block)
    }

    /// Whether a value is made inside it.
    pub fn defines(&self, function: &Function, id: Id) -> bool {
        function[id].block.is_some_and(|block| self.has_block(block))
    }

    pub fn instructions(&self, function: &Function) -> Vec<Id> {
        self.blocks.iter().flat_map(|&block| function.code(block)).copied().collect()
    }

    /// For a block that may leave it: the condition, the value of that for staying, and the exit.
    pub fn exit(&self, function: &Function, block: Id) -> Option<(Id, bool, Id)> {
        let [condition, if_true, if_false] = function.branch(block)?;
        match (self.has_block(if_true), self.has_block(if_false)) {
            (true, false) => Some((condition, true, if_false)),
            (false, true) => Some((condition, false, if_true)),
            _ => None,
        }
    }
}

impl Flow {
    pub fn of(function: &Function) -> Self {
        let count = function.node_count();
        let mut order = Vec::new();
        let mut predecessors = vec![Vec::new(); count];
        let mut is_doomed = vec![false; count];
        let entry = function.blocks[0];
        let mut path = vec![(entry, function.successors(entry))];
        while let Some((block, unvisited)) = path.last_mut() {
            let block = *block;
            let Some(next) = unvisited.pop() else {
                let onward = function.successors(block);
                is_doomed[block.0] = function[function.terminator(block)].op == Op::Unreachable
                    || !onward.is_empty() && onward.iter().all(|it| is_doomed[it.0]);
                order.push(block);
                path.pop();
                continue;
            };
            if predecessors[next.0].is_empty() {
                path.push((next, function.successors(next)));
            }
            predecessors[next.0].push(block);
        }
        order.reverse();
        let mut position = vec![usize::MAX; count];
        order.iter().enumerate().for_each(|(at, block)| position[block.0] = at);
        let mut flow = Self {
            order,
            position,
            predecessors,
            dominator: vec![None; count],
            subtree: vec![[usize::MAX; 2]; count],
            is_doomed,
        };
        flow.find_dominators();
        flow.number_subtrees();
        flow
    }

    /// Finds each block's immediate dominator, by Cooper, Harvey and Kennedy's iteration.
    fn find_dominators(&mut self) {
        self.dominator[self.order[0].0] = Some(self.order[0]);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in &self.order[1..] {
                let known =
                    self.predecessors[block.0].iter().filter(|it| self.dominator[it.0].is_some());
                let common = known.copied().reduce(|mut a, mut b| {
                    while a != b {
                        let later =
                            if self.position[a.0] > self.position[b.0] { &mut a } else { &mut b };
                        *later = self.dominator[later.0].unwrap_or(self.order[0]);
                    }
                    a
                });
                has_changed |= std::mem::replace(&mut self.dominator[block.0], common) != common;
            }
        }
    }

    fn number_subtrees(&mut self) {
        let parent = |block: Id| self.dominator[block.0].unwrap_or(block).0;
        let mut sizes = vec![1; self.subtree.len()];
        self.order[1..].iter().rev().for_each(|&block| sizes[parent(block)] += sizes[block.0]);
        let mut next = vec![1; sizes.len()];
        self.subtree[self.order[0].0] = [0, self.order.len() - 1];
        for &block in &self.order[1..] {
            let first = next[parent(block)];
            next[parent(block)] += sizes[block.0];
            next[block.0] = first + 1;
            self.subtree[block.0] = [first, first + sizes[block.0] - 1];
        }
    }

    pub fn predecessors(&self, block: Id) -> &[Id] {
        &self.predecessors[block.0]
    }

    /// Whether every path to `block` passes `first`.
    pub fn dominates(&self, first: Id, block: Id) -> bool {
        let [start, end] = self.subtree[first.0];
        self.subtree.get(block.0).is_some_and(|&[own, _]| start <= own && own <= end)
    }

    /// Whether every path from `block` ends in a panic, or otherwise never returns.
    pub fn is_doomed(&self, block: Id) -> bool {
        self.is_doomed.get(block.0) == Some(&true)
    }

    /// The first of the doomed blocks that every path to this doomed one passes.
    pub fn start_of_doom(&self, mut block: Id) -> Id {
        while let Some(above) =
            self.dominator[block.0].filter(|&it| it != block && self.is_doomed(it))
        {
            block = above;
        }
        block
    }

    /// For a block that ends in a check: its condition, the value of that for going on, where it
    /// goes on, and where it fails.
    pub fn check(&self, function: &Function, block: Id) -> Option<(Id, bool, Id, Id)> {
        let [condition, if_true, if_false] = function.branch(block)?;
        match (self.is_doomed(if_true), self.is_doomed(if_false)) {
            (false, true) => Some((condition, true, if_true, if_false)),
            (true, false) => Some((condition, false, if_false, if_true)),
            _ => None,
        }
    }

    /// For each header, the blocks from which it can be reached again.
    pub fn cycles(&self) -> Vec<(Id, BTreeSet<Id>)> {
        let cycle = |&header: &Id| {
            let is_latch = |it: &Id| self.dominates(header, *it);
            let mut pending: Vec<_> =
                self.predecessors(header).iter().copied().filter(is_latch).collect();
            pending.first()?;
            let mut members = BTreeSet::from([header]);
            while let Some(block) = pending.pop() {
                if members.insert(block) {
                    pending.extend(self.predecessors(block));
                }
            }
            Some((header, members))
        };
        self.order.iter().filter_map(cycle).collect()
    }

    /// The loops with one way in and one way back. An outer loop comes before those inside it.
    pub fn loops(&self, function: &Function) -> Vec<Loop> {
        let simple = |(header, members): (Id, BTreeSet<Id>)| {
            let &[a, b] = self.predecessors(header) else { return None };
            let (preheader, latch) = if members.contains(&a) { (b, a) } else { (a, b) };
            let mut blocks: Vec<_> = members.iter().copied().collect();
            blocks.sort_by_key(|it| self.position[it.0]);
            let is_innermost = blocks[1..].iter().all(|block| {
                self.predecessors(*block)
                    .iter()
                    .all(|it| self.position[it.0] < self.position[block.0])
            });
            (function.successors(preheader).len() == 1).then_some(Loop {
                preheader,
                header,
                latch,
                blocks,
                members,
                is_innermost,
            })
        };
        self.cycles().into_iter().filter_map(simple).collect()
    }
}
