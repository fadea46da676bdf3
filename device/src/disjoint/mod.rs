//! Outputs in which each thread owns its elements, and the ways to divide them.
//!
//! The division depends only on the parameter's type, the extents that the host passes and the shape
//! of the launch. No thread can choose another, so no two threads ever get the same element. Under
//! any shape, every element belongs to exactly one thread.

mod linear;
mod planes;
mod rows;
mod tiles;
mod volume;

use core::marker::PhantomData;

use crate::Pod;
use crate::abi::{Frame, Param, Word, read_buffer, read_value};
use crate::sys::marks;
use crate::thread::Launch;

pub use linear::Chunk;
pub use planes::Site;
pub use rows::Row;
pub(crate) use sealed::Kind;
pub use tiles::Tile;

/// A buffer in which each thread gets `&mut` access to its own elements.
///
/// This is the usual output of a kernel. Many threads cannot share one `&mut [T]`, so this type
/// deals the elements out, as rayon's `par_iter_mut` does. Each element goes to exactly one thread,
/// however many threads the launch has. If a thread must choose where it writes, use
/// [`Cells`](crate::Cells) instead.
///
/// The *form* `F` says how the elements are dealt out, and what the host passes. A matrix is stored
/// row by row.
///
/// | Form | Choose it for | The host passes |
/// |---|---|---|
/// | [`Each`], the default | independent elements | `&mut buffer` |
/// | [`Wide`] | the same, several at a time | `&mut buffer` |
/// | [`Grid`] | the cells of a matrix or an image | `(&mut buffer, width)` |
/// | [`Tiles`] | rectangles on which a block works together | `(&mut buffer, width)` |
/// | [`Rows`], [`WarpRows`] | rows that a block or a warp shares | `(&mut buffer, width)` |
/// | [`Volume`] | the cells of a 3-D array | `(&mut buffer, [width, height, depth])` |
/// | [`Planes`] | several arrays in one buffer | the same as for one of them |
///
/// Extents that do not make the buffer's length fail the launch with `ErrorKind::InvalidInput`.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn squares(t: Thread, y: Disjoint<usize>) {
///     for (i, y) in y.each(t) {
///         *y = i * i;
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut y = [0; 5];
/// squares(&stream, y.len(), &mut y)?.wait()?;
/// assert_eq!(y, [0, 1, 4, 9, 16]);
///
/// // With fewer threads than elements, each takes several turns of its loop.
/// let mut y = [0; 5];
/// squares(&stream, Launch::new(1, 2), &mut y)?.wait()?;
/// assert_eq!(y, [0, 1, 4, 9, 16]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// `each` is a loop that starts at the thread's index and steps by the number of threads. The
/// elements need no other bounds check, and no lock or atomic operation. If the launch has a thread
/// for each element of every `Disjoint`, it runs a variant of the kernel with no loop.
///
/// Neighbouring threads get neighbouring elements, so the GPU merges a warp's accesses into a few
/// wide ones. That is called *coalescing*, and memory is much slower without it.
pub struct Disjoint<'k, T: Pod, F: Form = Each> {
    data: *mut T,
    len: usize,
    width: usize,
    height: usize,
    depth: usize,
    marker: PhantomData<(Launch<'k>, F)>,
}

/// Consecutive threads own consecutive elements, and go round again if there are more.
///
/// This is the default form. [`Disjoint`] has an example.
pub enum Each {}

/// As [`Each`], in chunks of `N` elements that are read and written 16 bytes at a time.
///
/// Choose it for a kernel that does little but move memory. `each` gives a [`Chunk`] and the index
/// of its first element, and [`SliceExt::chunk`](crate::SliceExt::chunk) reads an input to match.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn double(t: Thread, x: &[f32], y: Disjoint<f32, Wide<4>>) {
///     for (start, mut y) in y.each(t) {
///         y.set(x.chunk::<4>(start).map(|x| 2.0 * x));
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut y = [0.0; 5];
/// double(&stream, y.len().div_ceil(4), &[1.0, 2.0, 3.0, 4.0, 5.0], &mut y)?.wait()?;
/// assert_eq!(y, [2.0, 4.0, 6.0, 8.0, 10.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// `get` and `set` test the chunk's length and alignment, and then take one instruction for every
/// 16 bytes. So choose an `N` that makes a multiple of 16 bytes. A short last chunk is moved
/// element by element, and so is each chunk of a view that starts at an unaligned element.
pub enum Wide<const N: usize = 4> {}

/// Threads own the cells of a matrix: their x runs along its rows, and their y down its columns.
///
/// Choose it for an image or a matrix whose cells are independent, but depend on their position.
/// The host passes `(&mut buffer, width)`, and launches `[width, height]` threads.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn label(t: Thread, matrix: Disjoint<usize, Grid>) {
///     for ([row, column], cell) in matrix.each(t) {
///         *cell = 10 * row + column;
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let (width, height) = (3, 2);
/// let mut matrix = vec![0; width * height];
/// label(&stream, [width, height], (&mut matrix, width))?.wait()?;
/// assert_eq!(matrix, [0, 1, 2, 10, 11, 12]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// The row and the column come from the thread's position, with no division. A launch along x alone
/// still covers the matrix, but each thread then walks down a whole column, and threads beyond the
/// width have nothing to do.
pub enum Grid {}

/// Blocks own tiles of a matrix, `H` high and `W` wide: their x runs across, and their y down.
///
/// Choose it when the threads of a block first fetch data together, as for a transpose or a matrix
/// product. All of them get the same [`Tile`]s, so the loop may hold barriers. The host passes
/// `(&mut buffer, width)`, and launches a block for each tile.
///
/// # Examples
///
/// This transposes a matrix. Each tile passes through a [`Shared2d`](crate::Shared2d), so that both
/// the reads and the writes run along rows.
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel(block = [16, 16])]
/// fn transpose(t: Thread, x: &[u32], y: Disjoint<u32, Tiles<16, 16>>, copy: Shared<[u32; 272]>) {
///     let copy = copy.as_2d(16, 17);
///     let (x_height, x_width) = (y.width(), y.height());
///     let (down, across) = (t.local_index() / 16, t.local_index() % 16);
///     for ([top, left], mut tile) in y.tiles(t) {
///         if left + down < x_height && top + across < x_width {
///             copy.set(down, across, x[(left + down) * x_width + top + across]);
///         }
///         t.sync_block();
///         for ([row, column], y) in tile.each() {
///             *y = copy.get(column, row);
///         }
///         // All have read this tile before any thread starts on the next.
///         t.sync_block();
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut y = [0; 6];
/// transpose(&stream, [2, 3], &[1, 2, 3, 4, 5, 6], (&mut y, 2))?.wait()?;
/// assert_eq!(y, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// Each cell is tested against the edges of the matrix, and found by a division by `W`, which is a
/// shift if `W` is a power of two. With a block for each tile and a thread for each of its cells,
/// neither loop is left in the GPU's code.
pub enum Tiles<const H: usize, const W: usize> {}

/// Blocks own the rows of a matrix.
///
/// Choose it when a long row needs a result from all of its elements, such as their sum. All
/// threads of a block get the same [`Row`]s, and each gets a share of the elements. The host passes
/// `(&mut buffer, width)`, and launches a block for each row. For short rows, use [`WarpRows`].
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn normalise(t: Thread, matrix: Disjoint<f32, Rows>) {
///     for (_, mut row) in matrix.rows(t) {
///         let own: f32 = row.each().map(|(_, x)| *x).sum();
///         let sum = t.block_reduce(own, |a, b| a + b);
///         row.each().for_each(|(_, x)| *x /= sum);
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut matrix = [1.0, 3.0, 5.0, 5.0];
/// // Two blocks of 64 threads, and rows of two elements.
/// normalise(&stream, Launch::new(2, 64), (&mut matrix, 2))?.wait()?;
/// assert_eq!(matrix, [0.25, 0.75, 0.5, 0.5]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// Neighbouring threads get neighbouring elements of the row, so their accesses coalesce. Threads
/// beyond the row's width have no element, and a matrix of few rows keeps only as many blocks busy.
pub enum Rows {}

/// Warps own the rows of a matrix.
///
/// This is [`Rows`] for many short rows: the 32 threads of a warp share each [`Row`]. The host
/// passes `(&mut buffer, width)`, and launches 32 threads for each row.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn subtract_least(t: Thread, matrix: Disjoint<u32, WarpRows>) {
///     for (_, mut row) in matrix.rows(t) {
///         let own = row.each().fold(u32::MAX, |least, (_, x)| least.min(*x));
///         let least = t.warp_reduce(own, u32::min);
///         row.each().for_each(|(_, x)| *x -= least);
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut matrix = [5, 3, 4, 10, 20, 30];
/// subtract_least(&stream, 2 * Thread::WARP_SIZE, (&mut matrix, 3))?.wait()?;
/// assert_eq!(matrix, [2, 0, 1, 0, 10, 20]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// A warp combines values in registers, with none of the barriers that a block needs. In a row of
/// fewer than 32 elements, some lanes have none.
pub enum WarpRows {}

/// Threads own the cells of a 3-D array, whose axes are those of the launch.
///
/// This is [`Grid`] for three dimensions. The cell at `[x, y, z]` has the index
/// `(z * height + y) * width + x`. The host passes `(&mut buffer, [width, height, depth])`, and
/// launches as many threads along each axis.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn label(t: Thread, field: Disjoint<usize, warplend::Volume>) {
///     for ([x, y, z], cell) in field.each(t) {
///         *cell = 100 * z + 10 * y + x;
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let extents = [2, 2, 2];
/// let mut field = [0; 8];
/// label(&stream, extents, (&mut field, extents))?.wait()?;
/// assert_eq!(field, [0, 1, 10, 11, 100, 101, 110, 111]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// The coordinates come from the thread's position, with no division. Accesses coalesce along x, so
/// a volume that is only a few cells wide is slow.
pub enum Volume {}

/// A structure of arrays: `N` planes, one after the other, in which a thread owns the same places.
///
/// Choose it when each point has several values, such as the colours of a pixel. A *plane* is the
/// array of one of those values, and a [`Site`] is one point's element in each plane.
///
/// `F` divides one plane, and is [`Each`], [`Grid`] or [`Volume`]. The host passes the whole
/// buffer, with what `F` needs to know of one plane, and launches a thread for each site.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn advance(t: Thread, particles: Disjoint<f32, warplend::Planes<2>>) {
///     for (_, mut site) in particles.each(t) {
///         let [position, velocity] = site.get();
///         site[0] = position + velocity;
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// // Three positions, and then three velocities.
/// let mut particles = [1.0, 2.0, 3.0, 0.5, 0.5, -1.0];
/// advance(&stream, 3, &mut particles)?.wait()?;
/// assert_eq!(particles[..3], [1.5, 2.5, 2.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Panics
///
/// `site[plane]` panics unless `plane` is below `N`.
///
/// # Cost
///
/// Each plane is one access, which coalesces with those of the neighbouring threads. Unlike the
/// fields of an array of structs, a plane that the kernel does not use is never fetched. A constant
/// `plane` needs no bounds check.
pub struct Planes<const N: usize, F = Each>(PhantomData<F>);

/// A way to divide a [`Disjoint`] among the threads. The trait is sealed.
#[expect(private_bounds, reason = "a public supertrait would lend its constants to generic code")]
pub trait Form: sealed::Form {}

mod sealed {
    pub(crate) trait Form {
        const KIND: Kind;
        const PLANES: usize = 1;
        /// The number of extents that the host passes in a launch's words.
        const EXTENTS: usize = match Self::KIND {
            Kind::Chunks(_) => 0,
            Kind::Volume => 3,
            _ => 2,
        };
    }

    /// A form, as a value.
    #[derive(Clone, Copy)]
    pub(crate) enum Kind {
        Chunks(usize),
        Grid,
        Tiles([usize; 2]),
        Rows,
        WarpRows,
        Volume,
    }
}

macro_rules! forms {
    ($([$($parameters:tt)*] $form:ty = $kind:expr;)*) => {$(
        impl<$($parameters)*> Form for $form {}
        impl<$($parameters)*> sealed::Form for $form {
            const KIND: Kind = $kind;
        }
    )*};
}

forms! {
    [] Each = Kind::Chunks(1);
    [const N: usize] Wide<N> = Kind::Chunks(N);
    [] Grid = Kind::Grid;
    [const H: usize, const W: usize] Tiles<H, W> = Kind::Tiles([H, W]);
    [] Rows = Kind::Rows;
    [] WarpRows = Kind::WarpRows;
    [] Volume = Kind::Volume;
}

macro_rules! planes {
    ($($form:ty),*) => {$(
        impl<const N: usize> Form for Planes<N, $form> {}
        impl<const N: usize> sealed::Form for Planes<N, $form> {
            const KIND: Kind = <$form>::KIND;
            const PLANES: usize = {
                assert!(N > 0, "`Planes` holds at least one plane");
                N
            };
        }
    )*};
}

planes!(Each, Grid, Volume);

impl<T: Pod, F: Form> Disjoint<'_, T, F> {
    /// The number of elements in the whole buffer.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the whole buffer is empty.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of columns: the width that the host passed, or else the length of a plane.
    ///
    /// Every form but [`Planes`] has one plane.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    /// The number of a [`Volume`]'s cells along z, and otherwise 1.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Lends the same elements for one pass, so that another can follow.
    #[inline(always)]
    pub fn by_ref(&mut self) -> Disjoint<'_, T, F> {
        Disjoint { marker: PhantomData, ..*self }
    }
}

// SAFETY: takes an address and a length, and the extents of a matrix or a volume in one word each.
unsafe impl<'k, T: Pod, F: Form> Param<'k> for Disjoint<'k, T, F> {
    const WORDS: usize = 2 + F::EXTENTS;

    #[inline(always)]
    unsafe fn read(words: *const Word, _: &mut Frame<'k>) -> Self {
        // SAFETY: the host passes these words, and the extents times the planes make the length.
        unsafe {
            let (data, len) = read_buffer(words);
            let side = |word| marks::size(read_value(words.add(word)));
            let [width, height, depth] = match F::EXTENTS {
                0 => [len / F::PLANES, 1, 1],
                2 => [side(2), side(3), 1],
                _ => [side(2), side(3), side(4)],
            };
            Self { data, len, width, height, depth, marker: PhantomData }
        }
    }
}

/// `start`, `start + step` and so on, below `end`. The runtime keeps all three below 2^63.
///
/// `stops` says that the step is sure to pass the end, which lets the compiler drop the loop.
#[inline(always)]
fn strided(mut start: usize, step: usize, end: usize, stops: bool) -> impl Iterator<Item = usize> {
    let mut is_done = false;
    core::iter::from_fn(
        #[inline(always)]
        move || {
            let index = start;
            (!is_done && index < end).then(|| {
                (start, is_done) = (index.wrapping_add(step), stops);
                index
            })
        },
    )
}

/// Every pair of a row and a column, row by row. Each axis is a start, a step and an end.
#[inline(always)]
fn strided_2d(rows: [usize; 3], columns: [usize; 3]) -> impl Iterator<Item = [usize; 2]> {
    let (mut row, mut column) = (rows[0], columns[0]);
    let mut is_done = false;
    let stops = marks::is_covered();
    core::iter::from_fn(
        #[inline(always)]
        move || {
            if is_done || row >= rows[2] || column >= columns[2] {
                return None;
            }
            let cell = [row, column];
            column = column.wrapping_add(columns[1]);
            is_done = stops;
            if column >= columns[2] {
                (row, column) = (row.wrapping_add(rows[1]), columns[0]);
            }
            Some(cell)
        },
    )
}
