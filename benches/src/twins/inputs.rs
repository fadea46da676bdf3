//! Seeded inputs that are made on the device, which takes far less time than uploading them.

use std::ops::Range;

use warplend::prelude::*;

use crate::harness::Result;

pub fn hash(i: usize, seed: u32) -> u32 {
    let mut x = (i as u32).wrapping_mul(0x9E3779B1).wrapping_add(seed.wrapping_mul(0x85EBCA6B));
    x = (x ^ (x >> 16)).wrapping_mul(0x7FEB352D);
    x = (x ^ (x >> 15)).wrapping_mul(0x846CA68B);
    x ^ (x >> 16)
}

/// At least 0, and below 1.
pub fn uniform(i: usize, seed: u32) -> f32 {
    (hash(i, seed) >> 8) as f32 / 16777216.0
}

#[kernel]
fn fill_words(t: Thread, seed: u32, values: Disjoint<u32>) {
    for (i, value) in values.each(t) {
        *value = hash(i, seed);
    }
}

#[kernel]
fn fill_floats(t: Thread, seed: u32, low: f32, span: f32, whole: bool, values: Disjoint<f32>) {
    for (i, value) in values.each(t) {
        let drawn = low + span * uniform(i, seed);
        *value = if whole { drawn.floor() } else { drawn };
    }
}

#[kernel]
fn fill_starts(t: Thread, mean: usize, starts: Disjoint<u32>) {
    let last = starts.len() - 1;
    for (i, start) in starts.each(t) {
        let shift = if i == 0 || i == last { 0 } else { hash(i, 1) as usize % mean };
        *start = (i * mean + shift) as u32;
    }
}

pub fn words(stream: &Stream, len: usize, seed: u32) -> Result<DeviceBuffer<u32>> {
    let mut values = stream.zeros(len)?;
    fill_words(stream, len, seed, &mut values)?;
    Ok(values)
}

pub fn between(
    stream: &Stream,
    len: usize,
    seed: u32,
    range: Range<f32>,
) -> Result<DeviceBuffer<f32>> {
    let mut values = stream.zeros(len)?;
    fill_floats(stream, len, seed, range.start, range.end - range.start, false, &mut values)?;
    Ok(values)
}

/// Below 256, so that short sums of their products are exact.
pub fn whole_numbers(stream: &Stream, len: usize, seed: u32) -> Result<DeviceBuffer<f32>> {
    let mut values = stream.zeros(len)?;
    fill_floats(stream, len, seed, 0.0, 256.0, true, &mut values)?;
    Ok(values)
}

/// The boundaries of `count` ranges of uneven length that together cover `0..count * mean`.
pub fn uneven_starts(stream: &Stream, count: usize, mean: usize) -> Result<DeviceBuffer<u32>> {
    let mut starts = stream.zeros(count + 1)?;
    fill_starts(stream, count + 1, mean, &mut starts)?;
    Ok(starts)
}
