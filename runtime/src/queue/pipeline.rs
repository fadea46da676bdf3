//! Streams host data of any size through a kernel.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::Pod;

use super::{Queue, Stream};
use crate::backend::Space;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::helpers;
use crate::memory::{View, ViewMut};
use crate::sync::lock;
use crate::transfer::{check_lengths, staging};

/// Sends a slice through the device in batches, on several threads and streams.
///
/// Copying data to a GPU and back often takes longer than the kernel does. A pipeline copies some
/// batches while it computes others, and the data may be larger than the device's memory. Use it
/// when a large input is on the host, and each batch of the output depends only on the same batch
/// of the input. [`Device::pipeline`] makes one.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn double(t: Thread, x: &[f32], y: Disjoint<f32>) {
///     for (i, y) in y.each(t) {
///         *y = 2.0 * x[i];
///     }
/// }
///
/// let x = vec![1.5; 10_000];
/// let mut y = vec![0.0; 10_000];
/// Device::auto()?.pipeline().batch_len(1000).run(&x, &mut y, |stream, _start, x, y| {
///     double(stream, x.len(), x, y).map(drop)
/// })?;
/// assert_eq!(y[9999], 3.0);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Making a pipeline allocates nothing. [`run`](Self::run) blocks until the whole output has been
/// written, and works on the calling thread and on the runtime's helper threads. Each thread has a
/// stream and two batches in flight, so the memory that it takes does not grow with the data.
#[derive(Clone, Debug)]
#[must_use = "a pipeline does nothing until it is run"]
pub struct Pipeline {
    device: Device,
    batch_len: Option<usize>,
}

impl Device {
    /// A pipeline on this device.
    pub fn pipeline(&self) -> Pipeline {
        Pipeline { device: self.clone(), batch_len: None }
    }
}

impl Pipeline {
    /// Sets the number of elements in a batch. By default a batch takes up to 4 MiB.
    pub fn batch_len(self, len: usize) -> Self {
        Self { batch_len: Some(len), ..self }
    }

    /// Fills `output` from `input`, which is as long, and waits for that.
    ///
    /// For each batch, in any order and on any thread, `compute` gets a stream, the index of the
    /// batch's first element, its input, and its output, all of which it must write.
    ///
    /// # Errors
    /// - `InvalidInput` if the lengths differ, or the length of a batch is zero.
    /// - `OutOfMemory` if the device has no room for a batch.
    /// - The error of `compute`, a [failure of the work](crate::Completion#errors) that it has
    ///   queued, or a [device error](Device#errors).
    ///
    /// After an error some batches may be missing. If several fail, one error is given, and the
    /// others are left to [`Device::synchronize`].
    ///
    /// # Panics
    /// A panic of `compute` is resumed here, and leaves all errors to [`Device::synchronize`].
    pub fn run<T: Pod + Send + Sync, U: Pod + Send + Sync>(
        &self,
        input: &[T],
        output: &mut [U],
        compute: impl Fn(&Stream, usize, View<'_, T>, &mut ViewMut<'_, U>) -> Result<()> + Sync,
    ) -> Result<()> {
        check_lengths(input.len(), output.len())?;
        let usages = [Space::Device, Space::Pinned].map(|space| self.device.pool(space).usage());
        let [device, pinned] = usages.map(|it| it.limit.saturating_sub(it.held - it.idle));
        let room = device.min(pinned);
        let bytes = (room / (8 * staging::THREADS)).clamp(1 << 12, staging::LARGEST_CHUNK);
        let len = self
            .batch_len
            .unwrap_or((bytes / size_of::<T>().max(size_of::<U>())).max(1))
            .min(input.len().max(1));
        if len == 0 {
            return Err(Error::invalid("a batch needs at least one element"));
        }
        let workers = (room / 2 / (len * (size_of::<T>() + size_of::<U>())))
            .clamp(1, staging::THREADS)
            .min(input.len().div_ceil(len));
        let batches = Mutex::new(input.chunks(len).zip(output.chunks_mut(len)).enumerate());
        let has_failed = AtomicBool::new(false);
        let next_batch = || lock(&batches).next().filter(|_| !has_failed.load(Relaxed));
        let work = || -> Result<()> {
            let stream = self.device.stream()?;
            let mut earlier = None;
            // Each thread keeps two batches in flight, and copies one out while the other runs.
            while let Some((index, (input, output))) = next_batch() {
                let (mut x, mut y) = (stream.scratch(input.len())?, stream.scratch(input.len())?);
                staging::alone(|| stream.upload(input, &mut x))?;
                compute(&stream, index * len, x.view(..), &mut y.view_mut(..))?;
                let next = stream.download(&y, output)?;
                earlier.replace(next).map_or(Ok(()), |done| staging::alone(|| done.wait()))?;
            }
            earlier.map_or(Ok(()), |done| staging::alone(|| done.wait()))
        };
        let errors = Mutex::new(Vec::<Error>::new());
        let worker = || {
            let outcome = panic::catch_unwind(AssertUnwindSafe(work));
            has_failed.fetch_or(!matches!(outcome, Ok(Ok(()))), Relaxed);
            if let Err(error) = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)) {
                let mut errors = lock(&errors);
                // One cause often stops every worker.
                if errors.iter().all(|known| known.to_string() != error.to_string()) {
                    errors.push(error);
                }
            }
        };
        let ended = panic::catch_unwind(AssertUnwindSafe(|| helpers::fan_out(workers, &worker)));
        let mut errors = std::mem::take(&mut *lock(&errors)).into_iter();
        let outcome = ended.map(|()| errors.next().map_or(Ok(()), Err));
        errors.for_each(|error| self.device.order().ledger().failures.put_back(&error));
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)).map_err(Error::given)
    }
}
