//! Finds cases that are worth running, by trying many on the CPU, which is quick.

use std::sync::LazyLock;

use fastrand::Rng;
use rayon::prelude::*;
use warplend::Device;

use crate::case::Case;
use crate::ending::{Ending, Machine};
use crate::subject::{SUBJECTS, Subject};
use crate::support::OUT_OF_FUEL;

const DRAWS: usize = 400;
/// Most random arguments fail at once, which says little, so only so many of each kind are kept.
const PASSING: usize = 120;
const PANICKING: usize = 120;
const EDGES: usize = 40;

/// Each subject, with the cases of all its shapes.
pub static PLAN: LazyLock<Vec<(&Subject, Vec<Case>)>> = LazyLock::new(|| {
    let shapes =
        |subject: &Subject| (0..subject.races.len()).flat_map(|it| cases(subject, it)).collect();
    SUBJECTS.par_iter().map(|subject| (subject, shapes(subject))).collect()
});

fn cases(subject: &Subject, shape: usize) -> Vec<Case> {
    let cpu = Machine { stream: Device::cpu().stream().unwrap(), x: None };
    let mut random = Rng::with_seed(subject.seed << 8 | shape as u64).fork();
    // `None` if it takes too long.
    let passes = |case: &Case| match cpu.run(&subject.reference, case) {
        Ending::Returned(_) => Some(true),
        Ending::Panicked(panic) => (panic.message != OUT_OF_FUEL).then_some(false),
    };
    let (mut passing, mut panicking) = (Vec::new(), Vec::new());
    for _ in 0..DRAWS {
        let case = Case::draw(&mut random, subject, shape);
        match passes(&case) {
            Some(true) => passing.push(case),
            Some(false) => panicking.push(case),
            None => {}
        }
    }
    passing.truncate(PASSING);
    panicking.truncate(PANICKING);
    let strained = passing.iter().map(|case| (case, Case::strain(&mut random)));
    let edges = strained.filter_map(|(case, (knob, far))| edge(case, knob, far, passes));
    let edges: Vec<_> = edges.take(EDGES).flatten().collect();
    [passing, panicking, edges].concat()
}

/// Two cases that differ by 1 in one knob, of which one just passes and one just fails.
///
/// That failure is typically by one element, and on the last turn.
fn edge(
    passing: &Case,
    knob: usize,
    mut bad: u64,
    passes: impl Fn(&Case) -> Option<bool>,
) -> Option<[Case; 2]> {
    let with = |value| {
        let mut case = passing.clone();
        *case.knobs()[knob] = value;
        case
    };
    let mut good = *passing.clone().knobs()[knob];
    if passes(&with(bad))? {
        return None;
    }
    while good.abs_diff(bad) > 1 {
        let middle = good.midpoint(bad);
        *(if passes(&with(middle))? { &mut good } else { &mut bad }) = middle;
    }
    Some([with(good), with(bad)])
}
