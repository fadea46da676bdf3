//! Ordering by itself: no device, pool or timeline, and host functions for work.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use shuttle::sync::mpsc;
use shuttle::thread;

use super::track::Tracks;
use super::uses::Uses;
use super::{Access, Lane, Mark, Order, Touch, Wait, Work};
use crate::backend::cpu::Cpu;
use crate::backend::{Operation, StreamKind};
use crate::error::{Error, ErrorKind};
use crate::sync::modelled::in_model;

fn touch(track: usize, bytes: std::ops::Range<usize>, access: Access) -> Touch {
    Touch { track, start: bytes.start, end: bytes.end, access }
}

fn clash(a: &Touch, b: &Touch) -> bool {
    a.start < b.end && b.start < a.end && (a.access, b.access) != (Access::Read, Access::Read)
}

/// An order, two of its lanes, and a track.
fn set_up() -> (Order, [Arc<Lane>; 2], usize) {
    let order = Order::new(Box::new(Cpu::new(false)), None);
    let lanes = [(); 2].map(|()| order.take_lane(StreamKind::Normal).unwrap());
    let track = order.ledger().tracks.open(&[], false);
    (order, lanes, track)
}

fn call(
    order: &Order,
    lane: &Lane,
    touches: &[Touch],
    function: impl FnOnce() + Send + 'static,
) -> Mark {
    let work = Work::new("test", Some(Operation::Host(Box::new(function))), touches);
    // SAFETY: the function owns all that it uses.
    unsafe { order.enqueue(lane, work, false) }.unwrap()
}

/// The lane goes on once the sender has been dropped.
fn stall(order: &Order, lane: &Lane, touches: &[Touch]) -> (mpsc::Sender<()>, Mark) {
    let (sender, receiver) = mpsc::channel();
    (sender, call(order, lane, touches, move || _ = receiver.recv()))
}

#[test]
fn uses_order_all_work_that_clashes_and_no_other() {
    for seed in 1..40u64 {
        let mut state = seed;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % bound
        };
        let mut uses = Uses::default();
        let mut retired = 0;
        // Each piece of work, with all that it is known to come after. Numbers count across lanes.
        let mut history = Vec::<(Touch, usize, BTreeSet<usize>)>::new();
        for index in 0..200 {
            let start = below(500);
            let longest = [4, 40, 600][below(9) / 4];
            let lane = below(3);
            let access = [Access::Read, Access::Read, Access::Write][below(3)];
            let fresh = (touch(0, start..start + 1 + below(longest), access), lane);
            let repeated = history.last().map(|last| (last.0, last.1)).filter(|_| below(5) == 0);
            let (new, lane) = repeated.unwrap_or(fresh);
            let is_retired = |mark: Mark| mark.number <= retired as u64;
            let mut direct = Vec::from_iter(history.iter().rposition(|old| old.1 == lane));
            let may_cross = uses.may_cross(lane);
            let own = Mark { lane, number: index as u64 + 1 };
            let previous = direct.first().copied();
            let is_awaited = |mark: Mark| {
                let earlier = mark.number as usize - 1;
                previous.is_some_and(|it| it == earlier || history[it].2.contains(&earlier))
            };
            let check = |mark: Mark, _| {
                let earlier = mark.number as usize - 1;
                assert!(earlier >= retired);
                assert!(clash(&history[earlier].0, &new) || is_awaited(mark));
                assert!(may_cross || mark.lane == lane);
                direct.push(earlier);
            };
            if !uses.repeat(&new, own) {
                uses.conflicts(&new, is_retired, is_awaited, check);
                uses.note(&new, own, is_retired);
            }
            let after: BTreeSet<_> =
                direct.iter().flat_map(|&it| history[it].2.iter().copied().chain([it])).collect();
            let mut clashing = (retired..index).filter(|&it| clash(&history[it].0, &new));
            assert!(clashing.all(|it| after.contains(&it)), "seed {seed}, work {index}");
            history.push((new, lane, after));
            retired = if below(60) == 0 { retired + below(index + 1 - retired) } else { retired };
        }
    }
}

#[test]
fn each_of_ever_shorter_writes_conflicts_with_one_other() {
    for bytes_of in [|step| step..100, |step| 0..100 - step] {
        let mut uses = Uses::default();
        for step in 0..100 {
            let new = touch(0, bytes_of(step), Access::Write);
            let mut found = Vec::new();
            uses.conflicts(&new, |_| false, |_| false, |mark, _| found.push(mark.number));
            assert_eq!(found, Vec::from_iter((step > 0).then_some(step as u64)));
            uses.note(&new, Mark { lane: step % 2, number: step as u64 + 1 }, |_| false);
        }
    }
}

#[test]
fn poison_follows_the_data_until_it_is_overwritten() {
    let mut tracks = Tracks::default();
    let [x, y] = [(); 2].map(|()| tracks.open(&[], false));
    let mut fails = |touches: &[Touch], own: Option<Error>| {
        touches.iter().for_each(|it| tracks.note(it, Mark { lane: 0, number: 1 }, |_| true));
        tracks.settle(touches, own).is_some()
    };
    let failure = Error::deferred(ErrorKind::KernelPanic, "planted");
    assert!(fails(&[touch(x, 10..20, Access::Write)], Some(failure)));
    assert!(!fails(&[touch(x, 0..10, Access::Read)], None));
    assert!(fails(&[touch(x, 19..30, Access::Read), touch(y, 0..4, Access::Overwrite)], None));
    assert!(fails(&[touch(y, 3..4, Access::Read)], None));
    assert!(!fails(&[touch(x, 0..15, Access::Overwrite)], None));
    assert!(!fails(&[touch(x, 0..15, Access::Read)], None));
    assert!(fails(&[touch(x, 15..16, Access::Write)], None));
}

#[test]
fn a_lane_waits_for_the_bytes_that_it_uses_and_for_no_others() {
    in_model(|| {
        let (order, [a, b], x) = set_up();
        let (gate, stalled) = stall(&order, &a, &[touch(x, 0..8, Access::Write)]);
        let beside = call(&order, &b, &[touch(x, 8..16, Access::Write)], || {});
        order.wait_for(beside, Wait::Stream).unwrap();
        let behind = [(); 2].map(|()| call(&order, &b, &[touch(x, 7..9, Access::Read)], || {}));
        assert!(!order.is_done(behind[0]));
        assert_eq!(order.counts().stream_waits, 1);
        drop(gate);
        order.wait_for(behind[1], Wait::Stream).unwrap();
        assert!(order.ledger().is_retired(stalled));
    });
}

#[test]
fn a_freed_lane_gets_a_new_owner_only_once_its_work_has_ended() {
    in_model(|| {
        let (order, [a, _], _) = set_up();
        let (gate, stalled) = stall(&order, &a, &[]);
        order.free_lane(&a);
        assert_ne!(order.take_lane(StreamKind::Normal).unwrap().index, a.index);
        drop(gate);
        order.wait_for(stalled, Wait::Stream).unwrap();
        assert_ne!(order.take_lane(StreamKind::Urgent).unwrap().index, a.index);
        assert_eq!(order.take_lane(StreamKind::Normal).unwrap().index, a.index);
    });
}

#[test]
fn threads_that_race_to_write_run_one_at_a_time() {
    let scenario = || {
        let (order, lanes, x) = set_up();
        let log = Arc::new(Mutex::new(Vec::new()));
        let write_twice = |lane: &Lane| {
            let write = |_| {
                let log = Arc::clone(&log);
                let index = lane.index;
                call(&order, lane, &[touch(x, 0..1, Access::Write)], move || {
                    log.lock().unwrap().push(index);
                    thread::yield_now();
                    log.lock().unwrap().push(index);
                })
            };
            order.wait_for([0, 1].map(write)[1], Wait::Stream).unwrap();
        };
        thread::scope(|threads| {
            threads.spawn(|| write_twice(&lanes[0]));
            write_twice(&lanes[1]);
        });
        let log = log.lock().unwrap();
        assert_eq!(log.len(), 8, "{log:?}");
        assert!(log.chunks(2).all(|pair| pair[0] == pair[1]), "{log:?}");
    };
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 20;
    config.silence_warnings = true;
    let scheduler = shuttle::scheduler::RandomScheduler::new_from_seed(1, 500);
    shuttle::Runner::new(scheduler, config).run(scenario);
}
