//! A thread's place in the launch.

use core::marker::PhantomData;
use core::sync::atomic::Ordering;

use crate::MemoryScope;
use crate::sys::{self, marks};

/// Ties a kernel-side value to its launch and to its thread.
pub(crate) type Launch<'k> = PhantomData<(&'k (), *mut ())>;

/// A position or a size along CUDA's three axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim3 {
    /// The axis that varies fastest.
    pub x: u32,
    /// The second axis.
    pub y: u32,
    /// The axis that varies slowest.
    pub z: u32,
}

impl From<[u32; 3]> for Dim3 {
    #[inline(always)]
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

#[inline(always)]
fn axes([x, y, z]: [u32; 3]) -> Dim3 {
    Dim3 { x, y: marks::axis(y), z: marks::axis(z) }
}

#[inline(always)]
fn along_axis(blocks: u32, block_side: u32, threads: u32) -> usize {
    let count = marks::size(blocks as usize * block_side as usize + threads as usize);
    // SAFETY: an axis has under 2^31 blocks of at most 2^10 threads. Knowing it spares overflow checks.
    unsafe { core::hint::assert_unchecked(count < 1 << 41) };
    count
}

/// The thread that runs this call of the kernel: its indices, and its ways to work with others.
///
/// Every thread of a launch runs the same function with the same arguments, so only this parameter
/// tells them apart. The host passes nothing for it. Many kernels just hand it to a
/// [`Disjoint`](crate::Disjoint), which picks the thread's elements.
///
/// The GPU groups threads in three levels. The smaller the group, the cheaper it is to cooperate.
///
/// - A *warp* is 32 threads, its *lanes*, which the GPU runs together. [`lane`](Self::lane) numbers
///   them.
/// - A *block* is up to 1,024 threads, which have [`Shared`](crate::Shared) memory in common.
///   [`local_index`](Self::local_index) numbers them.
/// - The *grid* is all blocks of the launch, which run in any order.
///   [`global_index`](Self::global_index) numbers its threads.
///
/// A *barrier*, such as [`sync_block`](Self::sync_block), makes the threads of a group wait for
/// each other. A *collective*, such as [`block_reduce`](Self::block_reduce), also combines a value
/// from each. All threads of the group must make the same such calls in the same order.
///
/// # Examples
///
/// A launch has whole blocks, and so may have more threads than it asked for. Here 100 threads
/// become two blocks of 64, and the spare threads add zero.
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel(block = 64)]
/// fn sum_by_block(t: Thread, x: &[u32], sums: Cells<u32>) {
///     let own = x.get(t.global_index()).copied().unwrap_or(0);
///     let sum = t.block_reduce(own, |a, b| a + b);
///     if t.local_index() == 0 {
///         sums.set(t.block_index(), sum);
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut sums = [0; 2];
/// sum_by_block(&stream, 100, &[1; 100], &mut sums)?.wait()?;
/// assert_eq!(sums, [64, 36]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Panics
///
/// Threads that wait for each other in different calls may panic, or get unspecified values.
/// [`sync_grid`](Self::sync_grid) has conditions of its own.
///
/// # Cost
///
/// On the GPU an index is a few instructions on special registers, and fewer if the kernel states
/// its `block`. Where the lanes of a warp take different branches, the warp runs each in turn.
///
/// A shuffle is one instruction for every 4 bytes, and uses no memory. A warp's reduction or scan
/// is five rounds of shuffles. A block's adds two barriers and a pass through shared memory. At a
/// barrier, every thread waits for the slowest.
///
/// On the CPU a block is a plain loop over its threads. A thread that has to wait gets a stack of
/// its own, so barriers and collectives are much slower there than the code around them.
#[derive(Clone, Copy)]
pub struct Thread<'k> {
    pub(crate) context: sys::Context,
    pub(crate) launch: Launch<'k>,
}

impl Thread<'_> {
    /// The number of lanes in a full warp.
    pub const WARP_SIZE: usize = 32;

    /// CUDA's `threadIdx`.
    #[inline(always)]
    pub fn thread_idx(self) -> Dim3 {
        axes(self.context.thread_idx())
    }

    /// CUDA's `blockIdx`.
    #[inline(always)]
    pub fn block_idx(self) -> Dim3 {
        axes(self.context.block_idx())
    }

    /// CUDA's `blockDim`.
    #[inline(always)]
    pub fn block_dim(self) -> Dim3 {
        self.context.block_dim().into()
    }

    /// CUDA's `gridDim`.
    #[inline(always)]
    pub fn grid_dim(self) -> Dim3 {
        self.context.grid_dim().into()
    }

    /// This thread's index in its block, flattened over x, y and z.
    #[inline(always)]
    pub fn local_index(self) -> usize {
        self.context.local_index()
    }

    /// The number of threads in a block.
    #[inline(always)]
    pub fn block_size(self) -> usize {
        let [x, y, z] = self.context.block_dim();
        let size = x.wrapping_mul(y).wrapping_mul(z);
        // SAFETY: the runtime launches no other blocks.
        unsafe { core::hint::assert_unchecked(size.wrapping_sub(1) < 1024) };
        size as usize
    }

    /// This block's index in the grid, flattened over x, y and z.
    #[inline(always)]
    pub fn block_index(self) -> usize {
        let ([x, y, z], [width, height, _]) = (self.context.block_idx(), self.context.grid_dim());
        // The grid's height and depth are below 2^16.
        let row = z.wrapping_mul(height).wrapping_add(y);
        let index =
            marks::size((row as usize).wrapping_mul(width as usize).wrapping_add(x as usize));
        // SAFETY: the runtime launches no larger grid. Knowing it spares overflow checks.
        unsafe { core::hint::assert_unchecked(index < 1 << 46) };
        index
    }

    /// The number of blocks in the grid.
    #[inline(always)]
    pub fn block_count(self) -> usize {
        let [x, y, z] = self.context.grid_dim();
        marks::size((y.wrapping_mul(z) as usize).wrapping_mul(x as usize))
    }

    /// This thread's index in the launch.
    #[inline(always)]
    pub fn global_index(self) -> usize {
        let first = self.block_index().wrapping_mul(self.block_size());
        let index = marks::size(first.wrapping_add(self.local_index()));
        // SAFETY: a grid has at most 2^46 blocks of 2^10 threads. Knowing it spares overflow checks.
        unsafe { core::hint::assert_unchecked(index < 1 << 56) };
        index
    }

    /// The number of threads in the launch.
    #[inline(always)]
    pub fn global_size(self) -> usize {
        let size = marks::size(self.block_count().wrapping_mul(self.block_size()));
        // SAFETY: as for the index, and the launch has this thread.
        unsafe { core::hint::assert_unchecked(size.wrapping_sub(1) < 1 << 56) };
        size
    }

    /// This thread's `[x, y, z]` in the launch: CUDA's `blockIdx * blockDim + threadIdx`.
    #[inline(always)]
    pub fn global_position(self) -> [usize; 3] {
        let (block, size, thread) = (self.block_idx(), self.block_dim(), self.thread_idx());
        [
            along_axis(block.x, size.x, thread.x),
            along_axis(block.y, size.y, thread.y),
            along_axis(block.z, size.z, thread.z),
        ]
    }

    /// The number of threads in the launch along x, y and z.
    #[inline(always)]
    pub fn global_extents(self) -> [usize; 3] {
        let (blocks, size) = (self.grid_dim(), self.block_dim());
        [
            along_axis(blocks.x, size.x, 0),
            along_axis(blocks.y, size.y, 0),
            along_axis(blocks.z, size.z, 0),
        ]
    }

    /// This thread's index in its warp.
    #[inline(always)]
    pub fn lane(self) -> usize {
        self.local_index() % Self::WARP_SIZE
    }

    /// This warp's index in its block.
    #[inline(always)]
    pub fn warp_index(self) -> usize {
        self.local_index() / Self::WARP_SIZE
    }

    /// The number of warps in a block. The last may be partial.
    #[inline(always)]
    pub fn warp_count(self) -> usize {
        self.block_size().div_ceil(Self::WARP_SIZE)
    }

    /// Orders this thread's memory accesses as the threads in `scope` see them, like
    /// [`core::sync::atomic::fence`]. `Relaxed` does nothing.
    #[inline(always)]
    pub fn fence(self, order: Ordering, scope: MemoryScope) {
        if !matches!(order, Ordering::Relaxed) {
            self.context.fence(order, scope);
        }
    }

    /// One turn of a loop that waits for another thread. Every such loop must call it.
    ///
    /// It lets other threads run, and ends this one if the launch has panicked.
    #[inline(always)]
    pub fn spin(self) {
        self.context.spin();
    }

    /// Whether the token of this launch has been cancelled. Always false without one.
    ///
    /// Once a thread has seen `true`, the launch counts as cancelled. The token is in host memory,
    /// so poll from one thread of each block, and no more often than every few microseconds.
    #[inline(always)]
    pub fn is_cancelled(self) -> bool {
        self.context.is_cancelled()
    }
}
