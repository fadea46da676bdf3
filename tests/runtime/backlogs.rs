//! Order holds among very many pending uses. What they cost is the benchmarks' concern.

use warplend::Result;
use warplend::prelude::*;
use warplend_tests::{own_device, scaled, stall};

use crate::kernels::{count_up, mix, payload};

const CHUNK: usize = 8;

/// A GPU's queue takes about a thousand operations.
fn backlog() -> usize {
    scaled(1000, 100)
}

#[test]
fn a_graph_over_many_chunks_and_buffers_is_ordered_on_each() -> Result<()> {
    let device = own_device();
    let [stream, writer, reader] = [device.stream()?, device.stream()?, device.stream()?];
    let count = 1000;
    let mut inputs = (0..count).map(|_| stream.zeros(CHUNK)).collect::<Result<Vec<_>>>()?;
    let mut y = stream.zeros(count * CHUNK)?;
    let graph = stream.record(|r| {
        let mut pairs = inputs.iter().zip(y.chunks_mut(CHUNK));
        pairs.try_for_each(|(x, mut y)| mix(r, CHUNK, 1, x, &mut y).map(drop))
    })?;
    stream.replay(&graph)?.wait()?;
    for index in [0, count / 2, count - 1] {
        stall(&writer).end_soon();
        writer.fill(&mut inputs[index], 5)?;
        stream.replay(&graph)?;
        assert_eq!(reader.to_vec(&y.view(index * CHUNK..).view(..CHUNK))?, [5; CHUNK]);
    }
    Ok(())
}

#[test]
fn many_pending_uploads_each_keep_their_values() -> Result<()> {
    let stream = own_device().stream()?;
    let values = payload(1, backlog() * CHUNK);
    let mut y = stream.zeros(values.len())?;
    let held = stall(&stream);
    for (from, mut to) in values.chunks(CHUNK).zip(y.chunks_mut(CHUNK)) {
        stream.upload(from, &mut to)?;
    }
    drop(held);
    assert!(stream.to_vec(&y)? == values);
    Ok(())
}

#[test]
fn many_pending_views_are_ordered_between_two_streams() -> Result<()> {
    let device = own_device();
    let [writer, reader] = [device.stream()?, device.stream()?];
    let len = backlog() * CHUNK;
    let mut x = writer.zeros(len)?;
    let mut y = reader.zeros(len - CHUNK)?;
    let write = |x: &mut DeviceBuffer<u32>, first: usize| {
        let mut chunks = x.chunks_mut(CHUNK).zip((first as u32..).step_by(CHUNK));
        chunks.try_for_each(|(mut x, start)| count_up(&writer, CHUNK, start, &mut x).map(drop))
    };
    let held = stall(&writer);
    write(&mut x, 1)?;
    // Each read straddles two writes.
    for (mut to, start) in y.chunks_mut(CHUNK).zip((CHUNK / 2..).step_by(CHUNK)) {
        reader.copy(&x.view(start..start + CHUNK), &mut to)?;
    }
    write(&mut x, len)?;
    drop(held);
    assert!(y.to_vec()?.into_iter().eq((1 + CHUNK as u32 / 2..).take(len - CHUNK)));
    assert!(x.to_vec()?.into_iter().eq((len as u32..).take(len)));
    Ok(())
}
