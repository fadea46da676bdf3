//! The vectors that every level must be able to represent.

use warplend::Result;
use warplend::prelude::*;

use super::MultigridSettings;
use crate::Real;
use crate::sparse::compressed::{Entries, EntriesArgs, Groups, group_by};

/// A level's near null space.
#[derive(Debug)]
pub struct NullSpace<T: Real> {
    /// The rows of each node.
    pub block_size: usize,
    pub vectors: usize,
    /// Each row's element of each vector. Empty stands for one vector of ones.
    pub values: DeviceBuffer<T>,
}

/// Sets vector `number`. If `given` is empty, that has ones at unknown `number` of each node.
#[kernel(instances(T = [f32, f64]))]
fn interleave<T: Real>(t: Thread, number: usize, vectors: usize, given: &[T], values: Cells<T>) {
    let row = t.global_index();
    if row * vectors < values.len() {
        let constant = if row % vectors == number { T::ONE } else { T::ZERO };
        values.set(row * vectors + number, given.get(row).copied().unwrap_or(constant));
    }
}

/// A thread makes its aggregate's part of the vectors orthonormal, by Gram-Schmidt. The
/// coefficients are the aggregate's rows of `coarse`, which starts as zeros.
#[kernel(instances(T = [f32, f64]))]
fn orthonormalise<T: Real>(
    t: Thread,
    members: Entries<'_>,
    block_size: usize,
    vectors: usize,
    values: Cells<T>,
    coarse: Cells<T>,
) {
    let aggregate = t.global_index();
    if aggregate >= members.rows() {
        return;
    }
    let rows = || {
        let nodes = members.columns_of(aggregate).iter().map(|&node| node as usize * block_size);
        nodes.flat_map(|first| first..first + block_size).map(|row| row * vectors)
    };
    let get = |place: usize| values.get(place).to_f64();
    let dot = |a: usize, b: usize| rows().fold(0.0, |sum, row| sum + get(row + a) * get(row + b));
    let coarse = coarse.slice(aggregate * vectors * vectors, vectors * vectors);
    for own in 0..vectors {
        let original = dot(own, own).sqrt();
        // Far from the origin a rotation is nearly a translation, and one pass leaves too much of
        // that.
        for earlier in (0..own).chain(0..own) {
            let share = dot(earlier, own);
            let place = earlier * vectors + own;
            coarse.set(place, coarse.get(place) + T::from_f64(share));
            for row in rows() {
                values.set(row + own, T::from_f64(get(row + own) - share * get(row + earlier)));
            }
        }
        // A small aggregate cannot tell all the vectors apart. Its unknown for this one then stays
        // zero.
        let length = dot(own, own).sqrt();
        let is_new = length > 100.0 * T::EPSILON.to_f64() * original;
        coarse.set(own * vectors + own, if is_new { T::from_f64(length) } else { T::ZERO });
        for row in rows() {
            values.set(
                row + own,
                if is_new { T::from_f64(get(row + own) / length) } else { T::ZERO },
            );
        }
    }
}

impl<T: Real> NullSpace<T> {
    pub fn new(stream: &Stream, rows: usize, settings: &MultigridSettings<'_, T>) -> Result<Self> {
        let MultigridSettings { block_size, near_null_space: given, .. } = *settings;
        let none = stream.zeros(0)?;
        if given.is_empty() && block_size == 1 {
            return Ok(Self { block_size, vectors: 1, values: none });
        }
        let vectors = if given.is_empty() { block_size } else { given.len() };
        let mut values = stream.scratch(rows * vectors)?;
        for number in 0..vectors {
            let given = given.get(number).map_or(&none, |vector| vector);
            interleave::<T>(stream, rows, number, vectors, given, &mut values)?;
        }
        Ok(Self { block_size, vectors, values })
    }

    pub fn is_constant(&self) -> bool {
        self.values.is_empty()
    }

    /// Turns this into a basis within each aggregate, and gives the next level's near null space.
    pub fn coarsen(
        &mut self,
        stream: &Stream,
        homes: &DeviceBuffer<u32>,
        count: usize,
    ) -> Result<Self> {
        let Self { block_size, vectors, .. } = *self;
        if self.is_constant() {
            return Ok(Self { block_size, vectors, values: stream.zeros(0)? });
        }
        let Groups { offsets, items } = group_by(stream, homes.as_view(), homes.view(..0), count)?;
        let members = EntriesArgs { offsets: &offsets, indices: &items };
        let mut coarse = stream.zeros(count * vectors * vectors)?;
        orthonormalise::<T>(
            stream,
            count,
            members,
            block_size,
            vectors,
            &mut self.values,
            &mut coarse,
        )?;
        Ok(Self { block_size: vectors, vectors, values: coarse })
    }
}
