//! Collects the steps of a graph, and sums up what they do to memory.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use rangemap::RangeSet;

use super::fence;
use crate::backend::Step;
use crate::memory::Allocation;
use crate::order::{Access, Touch};

#[derive(Default)]
pub struct Recording {
    pub steps: RefCell<Vec<Step>>,
    /// How many loops are open.
    pub depth: Cell<usize>,
    /// What the steps read and write of each allocation, by its track.
    effects: RefCell<BTreeMap<usize, Effect>>,
    /// The allocations that the steps use, by the address of their `Arc`, so that each is kept
    /// once.
    owners: RefCell<BTreeMap<usize, Arc<Allocation>>>,
}

#[derive(Default)]
struct Effect {
    /// What is read before it is written.
    inputs: RangeSet<usize>,
    written: RangeSet<usize>,
}

impl Recording {
    pub fn push(
        &self,
        steps: impl IntoIterator<Item = Step>,
        touches: &[Touch],
        owners: impl IntoIterator<Item = Arc<Allocation>>,
    ) {
        let before = self.steps.borrow().len();
        self.steps.borrow_mut().extend(steps);
        if self.steps.borrow().len() > before {
            fence::note(self, touches);
        }
        let mut effects = self.effects.borrow_mut();
        let with_bytes = || touches.iter().filter(|touch| touch.start < touch.end);
        for touch in with_bytes().filter(|touch| touch.access != Access::Overwrite) {
            let Effect { inputs, written } = effects.entry(touch.track).or_default();
            inputs.extend(written.gaps(&(touch.start..touch.end)));
        }
        for touch in with_bytes().filter(|touch| touch.access != Access::Read) {
            effects.entry(touch.track).or_default().written.insert(touch.start..touch.end);
        }
        self.owners.borrow_mut().extend(owners.into_iter().map(|it| (Arc::as_ptr(&it).addr(), it)));
    }

    /// The steps so far, touches that stand for them all, and the memory that they use.
    pub fn take(&self) -> (Vec<Step>, Vec<Touch>, Vec<Arc<Allocation>>) {
        let touches = self.effects.take().into_iter().flat_map(|(track, effect)| {
            let inputs = effect.inputs.into_iter().map(|bytes| (bytes, Access::Read));
            let all = inputs.chain(effect.written.into_iter().map(|it| (it, Access::Overwrite)));
            all.map(move |(bytes, access)| Touch {
                track,
                start: bytes.start,
                end: bytes.end,
                access,
            })
        });
        (self.steps.take(), touches.collect(), self.owners.take().into_values().collect())
    }
}
