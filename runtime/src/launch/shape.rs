//! How many threads a launch has.

use warplend_device::abi::{Coverage, Facts, SMALL};

use crate::backend::{Holding, Kernel, Resources, Spec, Variant};
use crate::error::{Error, Result};

const USUAL_BLOCK: u32 = 256;
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// The shape of a launch: how many threads run the kernel, and how they are grouped.
///
/// A *launch* runs a kernel once on each of many threads, often one for each element. The threads
/// form *blocks* of up to 1,024, which can share memory and wait for each other. All the blocks
/// together are the *grid*. The shape is the second argument of a kernel, after the queue.
///
/// Most launches just pass a number. A `usize` converts to a shape of at least that many threads,
/// in blocks that fit the kernel. So do `[x, y]` and `[x, y, z]`, of at least that many along each
/// axis. Make a `Launch` yourself if the kernel depends on the size of its blocks. A shape of no
/// threads launches nothing.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn add_one(t: Thread, y: Disjoint<u32>) {
///     y.each(t).for_each(|(_, y)| *y += 1);
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut y = stream.zeros(1000)?;
/// add_one(&stream, y.len(), &mut y)?; // at least 1,000 threads
/// add_one(&stream, Launch::covering(y.len(), 128), &mut y)?; // the same, in blocks of 128
/// add_one(&stream, Launch::new(2, 64), &mut y)?; // 128 threads, which share the elements
/// assert_eq!(y.to_vec()?, [3; 1000]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// A shape is a plain value. Launching takes the host a few microseconds, and on device buffers it
/// does not wait for the kernel. Each argument in host memory needs a temporary buffer on a GPU,
/// and a [copy](crate::Stream#cost). The first launch of a kernel on a GPU loads its code, which
/// waits until the GPU is idle; [`Device::preload`](crate::Device::preload) does that beforehand.
///
/// # Errors
/// A shape is checked when a kernel is called with it. That call gives:
///
/// - `InvalidInput` if the blocks or the grid are too large for the device or do not fit the
///   kernel's options, if the kernel needs more shared memory than a block can have, or if an
///   output's length does not fit its extents.
/// - `Unsupported` if the kernel needs another GPU or a newer driver, or if a
///   [`Recorder`](crate::Recorder) is given host memory.
/// - `OutOfMemory` if the device has no room for a temporary buffer.
/// - An [error of any queue](crate::Queue#errors).
///
/// A panic of the kernel comes from the [wait](crate::Completion#errors).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch(Shape);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Threads(usize),
    Resident(usize),
    /// At least so many threads along each axis, in these blocks or in some that fit the kernel.
    Covering {
        extents: [usize; 3],
        threads: Option<[u32; 3]>,
    },
    Exact {
        blocks: [u32; 3],
        threads: [u32; 3],
    },
}

/// The size of a block or a grid along one, two or three axes, for [`Launch`].
///
/// It is implemented for `u32`, `[u32; 2]` and `[u32; 3]`. The trait is sealed, so you do not
/// implement it.
pub trait Sides: Sealed {}

pub(crate) trait Sealed {
    fn sides(self) -> [u32; 3];
}

macro_rules! sides {
    ($($type:ty: |$value:pat_param| $sides:expr;)*) => {$(
        impl Sides for $type {}
        impl Sealed for $type {
            #[inline]
            fn sides(self) -> [u32; 3] {
                let $value = self;
                $sides
            }
        }
    )*};
}

sides! {
    u32: |x| [x, 1, 1];
    [u32; 2]: |[x, y]| [x, y, 1];
    [u32; 3]: |sides| sides;
}

/// A number of threads along one, two or three axes, for [`Launch::covering`].
///
/// It is implemented for `usize`, `[usize; 2]` and `[usize; 3]`. The trait is sealed, so you do not
/// implement it.
pub trait Extents: SealedExtents {}

pub(crate) trait SealedExtents {
    fn extents(self) -> [usize; 3];
}

macro_rules! extents {
    ($($type:ty: |$value:pat_param| $extents:expr;)*) => {$(
        impl Extents for $type {}
        impl SealedExtents for $type {
            #[inline]
            fn extents(self) -> [usize; 3] {
                let $value = self;
                $extents
            }
        }
    )*};
}

extents! {
    usize: |x| [x, 1, 1];
    [usize; 2]: |[x, y]| [x, y, 1];
    [usize; 3]: |extents| extents;
}

impl From<[usize; 2]> for Launch {
    #[inline]
    fn from(extents: [usize; 2]) -> Self {
        extents.extents().into()
    }
}

impl From<[usize; 3]> for Launch {
    #[inline]
    fn from(extents: [usize; 3]) -> Self {
        Self(Shape::Covering { extents, threads: None })
    }
}

impl From<usize> for Launch {
    #[inline]
    fn from(threads: usize) -> Self {
        Self(Shape::Threads(threads))
    }
}

#[inline]
fn volume(sides: [u32; 3]) -> u128 {
    sides.into_iter().map(u128::from).product()
}

/// A block of at most `most` threads, of which few lie outside `extents`.
///
/// Its rows are long enough to coalesce, and short enough that it spans the other axes too, where
/// a stencil's threads share what they read.
fn block_for(extents: [usize; 3], most: u32) -> [u32; 3] {
    const ROW: u32 = 64;
    let side = |axis: usize, room: u32| {
        (extents[axis].min(room as usize).next_power_of_two() as u32).min(room).max(1)
    };
    let x = side(0, ROW.min(most));
    let y = side(1, most / x);
    let z = side(2, (most / (x * y)).min(MAX_BLOCK[2]));
    [side(0, most / (y * z)), y, z]
}

/// The whole clusters of blocks that cover `extents`, as blocks along each axis.
fn blocks_for(extents: [usize; 3], threads: [u32; 3], cluster: [u32; 3]) -> [usize; 3] {
    if extents.contains(&0) || threads.contains(&0) {
        return [0; 3];
    }
    std::array::from_fn(|axis| {
        let step = cluster[axis] as usize;
        extents[axis].div_ceil(threads[axis] as usize * step).saturating_mul(step)
    })
}

fn saturated(sides: [usize; 3]) -> [u32; 3] {
    sides.map(|side| u32::try_from(side).unwrap_or(u32::MAX))
}

impl Launch {
    /// A grid of `blocks` blocks, each of `threads` threads.
    #[inline]
    pub fn new(blocks: impl Sides, threads: impl Sides) -> Self {
        Self(Shape::Exact { blocks: blocks.sides(), threads: threads.sides() })
    }

    /// As many blocks of `threads` threads as it takes to have `extents` threads along each axis.
    ///
    /// Extents that need a larger grid than CUDA has make the launch an `Err`.
    #[inline]
    pub fn covering(extents: impl Extents, threads: impl Sides) -> Self {
        Self(Shape::Covering { extents: extents.extents(), threads: Some(threads.sides()) })
    }

    /// As `threads` would give, but no more blocks than the device runs at once.
    ///
    /// It suits a kernel that loops over its work, and always fits a cooperative one.
    pub fn resident(threads: usize) -> Self {
        Self(Shape::Resident(threads))
    }

    /// The threads that it is sure to have.
    #[inline]
    pub(super) fn least_threads(self) -> usize {
        match self.0 {
            Shape::Threads(count) => count,
            Shape::Resident(_) => 0,
            Shape::Covering { extents, .. } => extents.into_iter().fold(1, usize::saturating_mul),
            Shape::Exact { blocks, threads } => blocks
                .into_iter()
                .chain(threads)
                .fold(1, |product, side| product.saturating_mul(side as usize)),
        }
    }

    /// The block, in a kernel whose registers allow `most` threads.
    #[inline]
    fn block(self, spec: &Spec, most: u32) -> [u32; 3] {
        let usual = USUAL_BLOCK.min(most).min(spec.max_threads.unwrap_or(u32::MAX));
        match self.0 {
            Shape::Exact { threads, .. } => threads,
            Shape::Covering { extents, threads } => {
                threads.or(spec.block).unwrap_or_else(|| block_for(extents, usual))
            }
            _ => spec.block.unwrap_or([usual, 1, 1]),
        }
    }

    /// The grid and the block that it is sure to have, and what they tell. It is known before the
    /// kernel is loaded, since registers never keep one of ours from the usual block.
    #[inline]
    pub(super) fn plan(self, spec: &Spec) -> ([[u32; 3]; 2], Facts) {
        let Some(sides @ [[blocks, ..], _]) = self.usual_sides(spec) else {
            return self.plan_any(spec);
        };
        let is_small = blocks as usize * (USUAL_BLOCK as usize) < SMALL;
        (sides, Facts { coverage: Coverage::Whole, is_small, is_linear: true })
    }

    /// The grid and the block, if this is a number of threads for a kernel that asks for nothing.
    /// They need no checks.
    #[inline]
    fn usual_sides(self, spec: &Spec) -> Option<[[u32; 3]; 2]> {
        let Shape::Threads(count @ 1..0x7f_0000_0000) = self.0 else { return None };
        let is_free = spec.block.is_none()
            && spec.max_threads.is_none()
            && spec.cluster.is_none()
            && !spec.cooperative;
        let blocks = count.div_ceil(USUAL_BLOCK as usize) as u32;
        is_free.then_some([[blocks, 1, 1], [USUAL_BLOCK, 1, 1]])
    }

    #[inline(never)]
    fn plan_any(self, spec: &Spec) -> ([[u32; 3]; 2], Facts) {
        let threads = self.block(spec, USUAL_BLOCK);
        let cluster = spec.cluster.unwrap_or([1; 3]);
        let blocks = match self.0 {
            Shape::Exact { blocks, .. } => blocks,
            Shape::Covering { extents, .. } => saturated(blocks_for(extents, threads, cluster)),
            // However large it becomes, the device holds all of its threads at once.
            Shape::Resident(_) => cluster,
            Shape::Threads(count) => {
                let clusters = count.div_ceil((volume(threads) * volume(cluster)) as usize);
                let width = clusters.saturating_mul(cluster[0] as usize);
                [u32::try_from(width).unwrap_or(u32::MAX), cluster[1], cluster[2]]
            }
        };
        let facts = Facts {
            coverage: Coverage::Whole,
            is_small: volume(blocks).saturating_mul(volume(threads)) < SMALL as u128,
            is_linear: matches!([blocks, threads], [[_, 1, 1], [_, 1, 1]]),
        };
        ([blocks, threads], facts)
    }

    /// The grid and the block; `None` if there are no threads.
    #[inline]
    pub(super) fn fit(
        self,
        backend: &Holding,
        kernel: &'static Kernel,
        variant: Variant,
        resources: &Resources,
        shared_bytes: usize,
    ) -> Result<Option<[[u32; 3]; 2]>> {
        match self.usual_sides(&kernel.spec) {
            Some(sides) if resources.max_threads >= USUAL_BLOCK => Ok(Some(sides)),
            _ => self.fit_any(backend, kernel, variant, resources, shared_bytes),
        }
    }

    #[inline(never)]
    fn fit_any(
        self,
        backend: &Holding,
        kernel: &'static Kernel,
        variant: Variant,
        resources: &Resources,
        shared_bytes: usize,
    ) -> Result<Option<[[u32; 3]; 2]>> {
        let spec = &kernel.spec;
        let name = kernel.spec.name;
        let most = resources.max_threads.min(spec.max_threads.unwrap_or(u32::MAX));
        let cluster = spec.cluster.unwrap_or([1; 3]);
        let resident = |threads| backend.resident_blocks(kernel, variant, threads, shared_bytes);
        let (blocks, threads) = match self.0 {
            Shape::Exact { blocks, threads } => (blocks, threads),
            Shape::Covering { extents, .. } => {
                // The block of `plan`, for which the body was chosen.
                let threads = self.block(spec, if spec.foreign { most } else { USUAL_BLOCK });
                let blocks = blocks_for(extents, threads, cluster);
                if blocks.into_iter().zip(MAX_GRID).any(|(side, limit)| side > limit as usize) {
                    return Err(Error::invalid(format!(
                        "`{name}` cannot cover {extents:?} with blocks of {threads:?}: that takes a grid of {blocks:?}, but a grid has sides of at most {MAX_GRID:?}; use larger blocks, or fewer threads that each do more"
                    )));
                }
                (saturated(blocks), threads)
            }
            Shape::Threads(count) | Shape::Resident(count) => {
                let threads = self.block(spec, most);
                let mut clusters = count.div_ceil((volume(threads) * volume(cluster)) as usize);
                if matches!(self.0, Shape::Resident(_)) {
                    clusters = clusters
                        .min((resident(threads)? as usize / volume(cluster) as usize).max(1));
                }
                let too_many = || {
                    Error::invalid(format!(
                        "{count} threads are more than the {} blocks of {} that `{name}` can have; use `Launch::resident`",
                        MAX_GRID[0],
                        volume(threads)
                    ))
                };
                let width = u32::try_from(clusters.saturating_mul(cluster[0] as usize))
                    .ok()
                    .filter(|&width| width <= MAX_GRID[0])
                    .ok_or_else(too_many)?;
                ([width, cluster[1], cluster[2]], threads)
            }
        };
        if blocks.contains(&0) || threads.contains(&0) {
            return Ok(None);
        }
        let exceeds = |sides: [u32; 3], limits: [u32; 3]| {
            sides.into_iter().zip(limits).any(|(side, limit)| side > limit)
        };
        let problem = if let Some(block) = spec.block.filter(|&block| block != threads) {
            format!(
                "is compiled for blocks of {block:?}, not {threads:?}; pass that shape, or a number of threads"
            )
        } else if volume(threads) > most.into() || exceeds(threads, MAX_BLOCK) {
            format!(
                "cannot run in blocks of {threads:?}: a block has at most {most} threads, and sides of at most {MAX_BLOCK:?}; use smaller blocks"
            )
        } else if exceeds(blocks, MAX_GRID) || volume(blocks) > 1 << 46 {
            format!(
                "cannot run in a grid of {blocks:?}: a grid has sides of at most {MAX_GRID:?}, and 2^46 blocks; use fewer blocks"
            )
        } else if spec.cluster.is_some()
            && blocks.into_iter().zip(cluster).any(|(side, step)| side % step != 0)
        {
            format!(
                "runs in clusters of {cluster:?}, which do not divide a grid of {blocks:?}; round it up"
            )
        } else if spec.cooperative && volume(blocks) > resident(threads)?.into() {
            format!(
                "is cooperative, so its {} blocks must run at once, but only {} can; use `Launch::resident`",
                volume(blocks),
                resident(threads)?
            )
        } else {
            return Ok(Some([blocks, threads]));
        };
        Err(Error::invalid(format!("`{name}` {problem}")))
    }
}
