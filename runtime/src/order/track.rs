//! What is known of each allocation: its unfinished uses, and its poisoned bytes.

use rangemap::RangeMap;

use super::uses::Uses;
use super::{Access, Mark, Touch};
use crate::error::Error;

/// Neighbouring bytes with the same failure share an entry.
#[derive(Clone)]
struct Poison(Error);

impl PartialEq for Poison {
    fn eq(&self, other: &Self) -> bool {
        self.0.is(&other.0)
    }
}

impl Eq for Poison {}

/// The uses and the poison of one allocation. It is aligned so that threads with different buffers
/// share no cache line.
#[derive(Default)]
#[repr(align(64))]
struct Track {
    uses: Uses,
    poison: RangeMap<usize, Poison>,
    /// Host memory is never poisoned, since the host can overwrite it without the runtime's
    /// knowing.
    is_host: bool,
    /// A count of references: one for the allocation, and one for each of its touches in a log.
    holders: usize,
}

#[derive(Default)]
pub struct Tracks {
    all: Vec<Track>,
    free: Vec<usize>,
}

impl Tracks {
    /// `inherited` is the unfinished work of the memory's last owner.
    pub fn open(&mut self, inherited: &[Mark], is_host: bool) -> usize {
        let index = self.free.pop().unwrap_or_else(|| {
            self.all.push(Track::default());
            self.all.len() - 1
        });
        let track = &mut self.all[index];
        track.uses.reserve();
        inherited.iter().for_each(|&mark| track.uses.inherit(mark));
        track.is_host = is_host;
        track.holders = 1;
        index
    }

    /// Ends the allocation's hold, and reports the work that has used it.
    pub(super) fn close(&mut self, track: usize, report: impl FnMut(Mark)) {
        self.all[track].uses.drain().for_each(report);
        self.let_go(track);
    }

    /// Ends a hold, of an allocation or of finished work that changes no poison.
    #[inline]
    pub(super) fn let_go(&mut self, index: usize) {
        let track = &mut self.all[index];
        track.holders -= 1;
        if track.holders == 0 {
            self.reuse(index);
        }
    }

    fn reuse(&mut self, index: usize) {
        self.all[index].poison.clear();
        self.free.push(index);
    }

    #[inline]
    pub(super) fn has_poison(&self, track: usize) -> bool {
        !self.all[track].poison.is_empty()
    }

    #[inline]
    pub(super) fn uses(&mut self, track: usize) -> &mut Uses {
        &mut self.all[track].uses
    }

    /// Notes the use as `note` does, but only if it repeats the last one. Tells whether it did.
    #[inline]
    pub(super) fn repeat(&mut self, touch: &Touch, mark: Mark) -> bool {
        let track = &mut self.all[touch.track];
        let repeats = track.uses.repeat(touch, mark);
        track.holders += usize::from(repeats);
        repeats
    }

    pub(super) fn note(&mut self, touch: &Touch, mark: Mark, is_retired: impl Fn(Mark) -> bool) {
        let track = &mut self.all[touch.track];
        track.holders += 1;
        track.uses.note(touch, mark, is_retired);
    }

    /// Gives the failure of finished work: that of its inputs, or else its own. Its outputs then
    /// carry that.
    #[cold]
    pub(super) fn settle(&mut self, touches: &[Touch], own: Option<Error>) -> Option<Error> {
        let with_bytes = || touches.iter().filter(|touch| touch.start < touch.end);
        let poison_of = |touch: &Touch| {
            let mut found = self.all[touch.track].poison.overlapping(touch.start..touch.end);
            found.next().map(|(_, poison)| poison.0.clone())
        };
        let mut inputs = with_bytes().filter(|touch| touch.access != Access::Overwrite);
        let failure = inputs.find_map(poison_of).or(own);
        for touch in with_bytes().filter(|touch| touch.access != Access::Read) {
            let track = &mut self.all[touch.track];
            let bytes = touch.start..touch.end;
            match failure.clone().filter(|_| !track.is_host) {
                Some(error) => track.poison.insert(bytes, Poison(error)),
                None => track.poison.remove(bytes),
            }
        }
        touches.iter().for_each(|touch| self.let_go(touch.track));
        failure
    }
}
