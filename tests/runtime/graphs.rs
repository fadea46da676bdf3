//! Recording and replaying.

use warplend::prelude::*;
use warplend::{Assignments, ErrorKind, Result};
use warplend_tests::{expect_error, in_child, own_device, stall, stream};

use crate::kernels::{count_up, fail, mix};

#[test]
fn a_graph_keeps_its_buffers_and_is_ordered_like_other_work() -> Result<()> {
    let device = own_device();
    let (a, b) = (device.stream()?, device.stream()?);
    let x = a.buffer_from(&[1, 1, 1])?;
    let mut y = a.zeros(3)?;
    let mut start = a.scalar(0)?;
    let graph = a.record(|r| {
        let (mut ramp, mut copy) = (r.zeros(3)?, r.scratch(3)?);
        count_up(r, 3, &start, &mut ramp)?;
        r.copy(&ramp, &mut copy)?;
        mix(r, 3, 1, &x, &mut y).and(mix(r, 3, 1, &copy, &mut y)).map(drop)
    })?;
    assert_eq!(y.to_vec()?, [0; 3]);
    drop(x);
    let _others = [a.buffer_from(&[9u32; 3])?, a.buffer_from(&[9u32; 3])?];
    stall(&a).end_soon();
    a.replay(&graph)?;
    a.set(&mut start, 10)?;
    b.replay(&b.record(|r| r.replay(&graph).map(drop))?)?;
    drop(graph);
    assert_eq!(y.to_vec()?, [12, 14, 16]);
    Ok(())
}

fn nested_loops() -> Result<()> {
    let stream = stream();
    let [mut outer, mut inner, mut total] =
        [stream.scalar(0u32)?, stream.scalar(0)?, stream.scalar(0)?];
    let graph = stream.record(|r| {
        r.repeat_while(&mut outer, |r, outer| {
            r.copy(outer, &mut inner)?;
            r.repeat_while(&mut inner, |r, inner| {
                let (less, more) = (&*inner - 1, &total + 1);
                Assignments::new().set(inner, less).set(&mut total, more).eval(r).map(drop)
            })?;
            (&*outer - 1).eval_into(r, outer).map(drop)
        })
    })?;
    for (rounds, expected) in [(0, 0), (4, 10), (2, 13)] {
        stream.set(&mut outer, rounds)?;
        stream.replay(&graph)?;
        assert_eq!(total.get()?, expected);
    }
    Ok(())
}

#[test]
fn loops_run_while_a_scalar_holds() -> Result<()> {
    nested_loops()
}

#[test]
fn the_host_can_drive_a_loop() -> Result<()> {
    in_child(&[("WARPLEND_HOST_LOOPS", "1")]).map_or_else(nested_loops, |_| Ok(()))
}

#[test]
fn a_panic_names_its_kernel_and_ends_the_loop_at_every_replay() -> Result<()> {
    let stream = stream();
    let (mut y, mut always) = (stream.zeros(4)?, stream.scalar(1)?);
    let graph = stream.record(|r| {
        count_up(r, 4, 0, write_only(&mut y))?;
        r.repeat_while(&mut always, |r, _| fail(r, 4, &mut y).map(drop))
    })?;
    for _ in 0..2 {
        expect_error(
            stream.replay(&graph)?.wait(),
            ErrorKind::KernelPanic,
            &["`fail`", "planted failure"],
        );
    }
    Ok(())
}

#[test]
fn a_failed_replay_leaves_no_poison_in_the_graphs_scratch() -> Result<()> {
    let stream = stream();
    let (x, mut y) = (stream.buffer_from(&[1, 2])?, stream.zeros(2)?);
    let graph = stream.record(|r| {
        let mut between = r.scratch(2)?;
        mix(r, 2, 0, &x, &mut between)?;
        r.copy(&between, &mut y).map(drop)
    })?;
    let token = stream.device().cancel_token()?;
    token.cancel();
    expect_error(stream.cancellable(&token).replay(&graph)?.wait(), ErrorKind::Cancelled, &[]);
    stream.replay(&graph)?.wait()?;
    assert_eq!(y.to_vec()?, [1, 2]);
    Ok(())
}

#[test]
fn host_memory_cannot_be_recorded() -> Result<()> {
    let stream = stream();
    let scalar = stream.scalar(1u32)?;
    expect_error(
        stream.record(|r| count_up(r, 1, 0, &mut [0]).map(drop)),
        ErrorKind::Unsupported,
        &["host memory cannot be recorded"],
    );
    expect_error(
        stream.record(|r| r.read(&scalar).map(drop)),
        ErrorKind::Unsupported,
        &["device buffer"],
    );
    Ok(())
}
