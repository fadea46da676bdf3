//! A stream that is slow, or full, holds up only its own users.
//!
//! Loading a kernel may wait for the whole GPU, so every step is rehearsed before the stall.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use warplend::prelude::*;
use warplend::{ErrorKind, Graph, Result};
use warplend_tests::{alone, expect_error, own_device};

use crate::asynchrony::block_on;
use crate::jam::{Jam, LEN};
use crate::kernels::{add_few, fail, mix, payload};
use crate::usage::MIB;

type Ones = DeviceBuffer<u32>;

/// Something that a bystander does on its stream. The stalled stream reads the same ones.
type Step = (&'static str, fn(&Stream, &Ones) -> Result<()>);

fn behind_a_full_queue(steps: &[Step]) -> Result<()> {
    alone(|| {
        let device = own_device();
        let mut jam = Jam::prepare(&device)?;
        let stream = device.stream()?;
        steps.iter().try_for_each(|(_, step)| step(&stream, &jam.ones))?;
        device.synchronize()?;
        jam.stall();
        // A callback that cannot be called yet must not keep others from their turn.
        let (sender, called) = mpsc::channel();
        let mut stuck = jam.stream.scratch(LEN)?;
        jam.stream.fill(&mut stuck, 1u32)?.on_done(move |outcome| _ = sender.send(outcome));
        jam.fill();
        for (name, step) in steps {
            step(&stream, &jam.ones)?;
            jam.expect_on(name);
        }
        jam.clear()?;
        called.recv().unwrap()
    })
}

/// Launches a kernel on buffers of its own, learns of its end by `finish`, and checks its result.
fn compute(stream: &Stream, finish: impl FnOnce(Completion<'static>) -> Result<()>) -> Result<()> {
    let x = stream.buffer_from(&[2; LEN])?;
    let mut y = stream.buffer_from(&[3; LEN])?;
    finish(mix(stream, LEN, 5, &x, &mut y)?)?;
    assert_eq!(stream.to_vec(&y)?, [17; LEN]);
    Ok(())
}

fn by_callback(work: Completion<'static>) -> Result<()> {
    let (sender, called) = mpsc::channel();
    work.on_done(move |outcome| sender.send(outcome).unwrap());
    called.recv().unwrap()
}

#[test]
fn launches_and_waits_go_on_behind_a_full_queue() -> Result<()> {
    behind_a_full_queue(&[
        ("a launch and its wait", |stream, _| compute(stream, Completion::wait)),
        ("`synchronize`", |stream, _| compute(stream, |_| stream.synchronize())),
        ("an event", |stream, _| compute(stream, |_| stream.event()?.wait())),
        ("a failing launch", |stream, _| {
            assert!(fail(stream, 1, &mut stream.zeros(LEN)?)?.wait().is_err());
            Ok(())
        }),
        ("a reader of the same buffer", |stream, ones| {
            let mut y = stream.zeros(LEN)?;
            mix(stream, LEN, 1, ones, &mut y)?.wait()?;
            assert_eq!(stream.to_vec(&y)?, [1; LEN]);
            Ok(())
        }),
    ])
}

#[test]
fn futures_and_callbacks_go_on_behind_a_full_queue() -> Result<()> {
    behind_a_full_queue(&[
        ("`.await`", |stream, _| compute(stream, block_on)),
        ("`on_done`", |stream, _| compute(stream, by_callback)),
    ])
}

fn borrowed_round_trip(stream: &Stream, len: usize) -> Result<()> {
    let values = payload(1, len);
    let mut back = vec![0; len];
    stream.download(&stream.buffer_from(&values)?, &mut back)?.wait()?;
    assert!(back == values);
    Ok(())
}

#[test]
fn copies_go_on_behind_a_full_queue() -> Result<()> {
    behind_a_full_queue(&[
        ("a small copy", |stream, _| borrowed_round_trip(stream, 100)),
        ("a large copy", |stream, _| borrowed_round_trip(stream, MIB / 2)),
        ("a download of the same buffer", |stream, ones| {
            assert_eq!(stream.to_vec(ones)?, [1; LEN]);
            Ok(())
        }),
        ("a pinned copy", |stream, _| {
            let values = payload(2, 1000);
            let buffer = stream.buffer_from(stream.device().pinned_from(&values)?)?;
            assert_eq!(
                stream.download(&buffer, stream.device().pinned(1000)?)?.wait()?[..],
                values
            );
            Ok(())
        }),
        ("a background copy", |stream, _| {
            let values = payload(3, MIB / 2);
            let buffer = stream.buffer_from(values.clone())?;
            assert!(stream.read_vec(&buffer)?.wait()? == values);
            Ok(())
        }),
    ])
}

#[test]
fn new_streams_go_on_behind_a_full_queue() -> Result<()> {
    alone(|| {
        let device = own_device();
        let mut jam = Jam::prepare(&device)?;
        compute(&device.stream()?, Completion::wait)?;
        jam.stall();
        // No new stream may inherit the wait of this dropped one.
        drop(jam.stream.fork()?);
        jam.fill();
        let streams = (0..4).map(|_| device.stream()).collect::<Result<Vec<_>>>()?;
        jam.expect_on("making streams");
        streams.iter().try_for_each(|stream| compute(stream, Completion::wait))?;
        jam.expect_on("work on a new stream");
        drop(streams);
        jam.expect_on("dropping streams");
        jam.clear()
    })
}

fn expect_zeros(stream: &Stream, len: usize) -> Result<()> {
    assert_eq!(stream.to_vec(&stream.zeros::<u32>(len)?.view(len - LEN..))?, [0; LEN]);
    Ok(())
}

#[test]
fn allocations_drops_and_questions_go_on_behind_a_full_queue() -> Result<()> {
    alone(|| {
        let device = own_device();
        let mut jam = Jam::prepare(&device)?;
        let stream = device.stream()?;
        let unrelated = stream.zeros::<u32>(1000)?;
        let mut in_use = stream.zeros::<u32>(1000)?;
        expect_zeros(&stream, 1000)?;
        jam.stall();
        let stuck = jam.stream.fill(&mut in_use, 7)?;
        let stuck_event = jam.stream.event()?;
        jam.fill();

        let warm = device.stats();
        jam.expect_on("`stats`");
        assert!(!stuck.is_done());
        assert!(!stuck_event.is_done());
        jam.expect_on("`is_done`");
        expect_zeros(&stream, 1000)?;
        jam.expect_on("an allocation from a warm pool");
        drop(unrelated);
        jam.expect_on("dropping a buffer");
        drop(in_use);
        jam.expect_on("dropping a buffer that the stalled stream uses");
        expect_zeros(&stream, 1000)?;
        jam.expect_on("an allocation of that buffer's size");
        expect_zeros(&stream, 2 * MIB)?;
        jam.expect_on("an allocation of a new size");
        assert!(device.stats().driver_allocations > warm.driver_allocations);
        jam.clear()
    })
}

/// Makes something with `prepare`, and passes it to `step` while another stream is stalled.
fn behind_a_slow_stream<T>(
    prepare: impl FnOnce(&Stream) -> Result<T>,
    step: impl FnOnce(&Stream, T) -> Result<()>,
) -> Result<()> {
    alone(|| {
        let device = own_device();
        let mut jam = Jam::prepare(&device)?;
        let stream = device.stream()?;
        compute(&stream, Completion::wait)?;
        let prepared = prepare(&stream)?;
        device.synchronize()?;
        jam.stall();
        step(&stream, prepared)?;
        jam.expect_on("the step");
        compute(&stream, Completion::wait)?;
        jam.expect_on("the work after the step");
        jam.clear()
    })
}

#[test]
fn dropping_a_pinned_vec_does_not_wait_for_a_slow_stream() -> Result<()> {
    let pin_and_use = |stream: &Stream| {
        let pinned = stream.device().pin(payload(1, MIB / 4))?;
        stream.upload(&pinned, &mut stream.scratch(pinned.len())?)?.wait()?;
        Ok(pinned)
    };
    behind_a_slow_stream(pin_and_use, |_, pinned| {
        drop(pinned);
        Ok(())
    })
}

#[test]
fn an_allocation_beside_much_idle_memory_does_not_wait_for_a_slow_stream() -> Result<()> {
    let fill_the_cache = |stream: &Stream| {
        stream.device().set_memory_limit(128 * MIB);
        let buffers = (0..4).map(|_| stream.scratch::<u8>(16 * MIB));
        buffers.collect::<Result<Vec<_>>>().map(drop)
    };
    behind_a_slow_stream(fill_the_cache, |stream, ()| expect_zeros(stream, MIB / 4))
}

#[test]
fn the_first_replay_of_a_graph_does_not_wait_for_a_slow_stream() -> Result<()> {
    let record = |stream: &Stream| -> Result<(Graph, DeviceBuffer<u32>)> {
        let ones = stream.buffer_from(&[1; LEN])?;
        let mut y = stream.zeros(LEN)?;
        let graph =
            stream.record(|r| (0..3).try_for_each(|_| mix(r, LEN, 1, &ones, &mut y).map(drop)))?;
        Ok((graph, y))
    };
    let replay = |stream: &Stream, (graph, y): (Graph, DeviceBuffer<u32>)| {
        stream.replay(&graph)?.wait()?;
        assert_eq!(stream.to_vec(&y)?, [3; LEN]);
        Ok(())
    };
    // A twin loads the kernels in the forms that a graph needs.
    behind_a_slow_stream(|stream| replay(stream, record(stream)?).and(record(stream)), replay)
}

#[test]
fn a_graph_with_a_loop_comes_and_goes_without_waiting_for_a_slow_stream() -> Result<()> {
    let record = |stream: &Stream| -> Result<(Graph, DeviceScalar<u32>)> {
        let mut rounds = stream.scalar(3u32)?;
        let graph = stream.record(|r| {
            r.repeat_while(&mut rounds, |r, rounds| (&*rounds - 1).eval_into(r, rounds).map(drop))
        })?;
        Ok((graph, rounds))
    };
    let replay = |stream: &Stream, (graph, rounds): (Graph, DeviceScalar<u32>)| {
        stream.replay(&graph)?.wait()?;
        assert_eq!(rounds.get()?, 0);
        Ok(())
    };
    behind_a_slow_stream(|stream| replay(stream, record(stream)?).and(record(stream)), replay)
}

/// Each of these launches has to clean up after a failed one, which takes room in the queue.
#[test]
fn a_queue_that_fills_after_many_failures_holds_up_nobody_else() -> Result<()> {
    alone(|| {
        let device = own_device();
        let mut jam = Jam::prepare(&device)?;
        let stream = device.stream()?;
        let token = device.cancel_token()?;
        let mut y = stream.zeros(LEN)?;
        expect_zeros(&stream, 1000)?;
        token.cancel();
        let cancel = |_| add_few(&stream.cancellable(&token), &jam.ones, &mut y);
        let cancelled = (0..400).map(cancel).collect::<Result<Vec<_>>>()?;
        assert!(cancelled.into_iter().all(|work| work.wait().is_err()));
        jam.stall();
        jam.fill();
        expect_zeros(&stream, 2 * MIB)?;
        jam.expect_on("an allocation of a new size");
        jam.clear()
    })
}

#[test]
fn an_allocation_at_the_limit_waits_only_while_that_can_help() -> Result<()> {
    alone(|| {
        let device = own_device();
        let mut jam = Jam::prepare(&device)?;
        let stream = device.stream()?;
        device.set_memory_limit(16 * MIB);
        let mut held = vec![stream.scratch::<u8>(6 * MIB)?, stream.scratch(6 * MIB)?];
        jam.stall();
        jam.stream.fill(&mut jam.stream.scratch(LEN)?, 1u32)?;
        expect_error(stream.scratch::<u8>(6 * MIB), ErrorKind::OutOfMemory, &[]);
        jam.expect_on("an allocation that the stalled stream has too little for");

        jam.stream.fill(&mut held.remove(0), 1)?;
        std::thread::scope(|threads| {
            threads.spawn(|| (std::thread::sleep(Duration::from_millis(50)), drop(held)));
            stream.scratch::<u8>(6 * MIB)
        })?;
        jam.expect_on("an allocation that another thread makes room for");
        jam.clear()
    })
}

/// Each callback queues the next piece of work, and returns only once that has ended.
fn keep_calling_back(stream: Stream, mut y: DeviceBuffer<u32>, should_stop: Arc<AtomicBool>) {
    let next = stream.fill(&mut y, 1).unwrap();
    stream.synchronize().unwrap();
    if !should_stop.load(Relaxed) {
        next.on_done(move |_| keep_calling_back(stream, y, should_stop));
    }
}

#[test]
fn endless_callbacks_of_one_stream_leave_the_others_their_turn() -> Result<()> {
    let device = own_device();
    let streams = [device.stream()?, device.stream()?, device.stream()?];
    let should_stop = Arc::new(AtomicBool::new(false));
    keep_calling_back(streams[1].clone(), streams[1].zeros(LEN)?, Arc::clone(&should_stop));
    let is_called_back = |stream: &Stream| -> Result<bool> {
        let (sender, called) = mpsc::channel();
        stream.fill(&mut stream.scratch(LEN)?, 1u32)?.on_done(move |_| _ = sender.send(()));
        Ok(called.recv_timeout(Duration::from_secs(20)).is_ok())
    };
    let calls = [&streams[0], &streams[2], &streams[0]].map(is_called_back);
    should_stop.store(true, Relaxed);
    assert_eq!(calls.into_iter().collect::<Result<Vec<_>>>()?, [true; 3]);
    Ok(())
}
