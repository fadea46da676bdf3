//! The unfinished uses, and the poisoned bytes, of each allocation.

use super::{Lane, Mark, Wait};
use crate::Error;

/// What work does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Only reads it.
    Read,
    /// Reads and writes it.
    Write,
    /// Replaces all of it, whatever it held.
    Overwrite,
}

/// The bytes of an allocation that work accesses.
#[derive(Clone, Copy)]
pub struct Touch {
    pub track: usize,
    pub start: usize,
    pub end: usize,
    pub access: Access,
}

#[derive(Clone, Copy)]
pub struct Use {
    start: usize,
    end: usize,
    pub mark: Mark,
    writes: bool,
}

pub type Uses = Vec<Use>;

impl Use {
    #[inline]
    pub fn conflicts_with(&self, touch: &Touch) -> bool {
        (self.writes || touch.access != Access::Read)
            && self.start < touch.end
            && touch.start < self.end
    }

    /// The kind of wait between this use and a later touch that conflicts with it.
    #[inline]
    pub(super) fn wait_before(&self, later: &Touch) -> Wait {
        match (self.writes, later.access) {
            (_, Access::Read) => Wait::ReadAfterWrite,
            (false, _) => Wait::WriteAfterRead,
            (true, _) => Wait::WriteAfterWrite,
        }
    }
}

#[derive(Default)]
struct Track {
    uses: Uses,
    poison: Vec<(usize, usize, Error)>,
    /// The host can overwrite its own memory unseen, so that is never poisoned.
    is_host: bool,
    /// The allocation, and each touch in a log.
    holders: usize,
}

#[derive(Default)]
pub struct Tracks {
    all: Vec<Track>,
    free: Vec<usize>,
}

impl Tracks {
    pub fn open(&mut self, mut uses: Uses, is_host: bool) -> usize {
        // So that launches do not allocate.
        uses.reserve(4);
        let index = self.free.pop().unwrap_or_else(|| {
            self.all.push(Track::default());
            self.all.len() - 1
        });
        self.all[index] = Track { uses, poison: Vec::new(), is_host, holders: 1 };
        index
    }

    /// Ends the allocation's hold, and gives the uses that the memory's next owner must respect.
    pub fn close(&mut self, track: usize) -> Uses {
        let uses = std::mem::take(&mut self.all[track].uses);
        self.let_go(track);
        uses
    }

    #[inline]
    fn let_go(&mut self, track: usize) {
        self.all[track].holders -= 1;
        if self.all[track].holders == 0 {
            self.free.push(track);
        }
    }

    /// Ends the hold of finished work that changes no poison.
    #[inline]
    pub(super) fn let_go_of(&mut self, touches: &[Touch]) {
        touches.iter().for_each(|touch| self.let_go(touch.track));
    }

    #[inline]
    pub fn uses(&self, track: usize) -> &[Use] {
        &self.all[track].uses
    }

    #[inline(always)]
    pub(super) fn note(&mut self, touch: &Touch, mark: Mark, lanes: &[Lane]) {
        let (track, writes) = (&mut self.all[touch.track], touch.access != Access::Read);
        track.holders += 1;
        // Most work repeats an access on the same lane.
        if let Some(last) = track.uses.last_mut().filter(|last| {
            (last.start, last.end, last.writes, last.mark.lane)
                == (touch.start, touch.end, writes, mark.lane)
        }) {
            return last.mark = mark;
        }
        // Whoever waits for the new use has waited for those that it replaces.
        track.uses.retain(|old| {
            let is_covered = touch.start <= old.start && old.end <= touch.end;
            let is_replaced = is_covered && (writes || !old.writes && old.mark.lane == mark.lane);
            !is_replaced && old.mark.number > lanes[old.mark.lane].retired
        });
        track.uses.push(Use { start: touch.start, end: touch.end, mark, writes });
    }

    /// Gives the failure of finished work: that of its inputs, or else its own. Its outputs then
    /// carry that.
    #[inline]
    pub(super) fn settle(&mut self, touches: &[Touch], own: Option<Error>) -> Option<Error> {
        if own.is_none() && touches.iter().all(|touch| self.all[touch.track].poison.is_empty()) {
            self.let_go_of(touches);
            return None;
        }
        self.spread(touches, own)
    }

    #[cold]
    fn spread(&mut self, touches: &[Touch], own: Option<Error>) -> Option<Error> {
        let poison_of = |touch: &Touch| {
            let found = self.all[touch.track]
                .poison
                .iter()
                .find(|&&(start, end, _)| start < touch.end && touch.start < end);
            found.map(|(.., error)| error.clone())
        };
        let failure = touches
            .iter()
            .filter(|touch| touch.access != Access::Overwrite)
            .find_map(poison_of)
            .or(own);
        for touch in touches {
            let track = &mut self.all[touch.track];
            if touch.access != Access::Read
                && !track.is_host
                && (failure.is_some() || !track.poison.is_empty())
            {
                let outside = |(start, end, error): (usize, usize, Error)| {
                    [
                        (start, end.min(touch.start), error.clone()),
                        (start.max(touch.end), end, error),
                    ]
                };
                let new = failure.clone().map(|error| (touch.start, touch.end, error));
                track.poison = track
                    .poison
                    .drain(..)
                    .flat_map(outside)
                    .chain(new)
                    .filter(|(start, end, _)| start < end)
                    .collect();
            }
            self.let_go(touch.track);
        }
        failure
    }
}
