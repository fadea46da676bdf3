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
/// The host passes a `&mut` buffer. For the forms [`Grid`], [`Tiles`], [`Rows`] and [`WarpRows`] it
/// passes `(&mut buffer, width)`, for a row-major matrix, and for [`Volume`]
/// `(&mut buffer, [width, height, depth])`.
pub struct Disjoint<'k, T: Pod, F: Form = Each> {
    data: *mut T,
    len: usize,
    width: usize,
    height: usize,
    depth: usize,
    marker: PhantomData<(Launch<'k>, F)>,
}

/// Consecutive threads own consecutive elements, and go round again if there are more.
pub enum Each {}

/// As [`Each`], in chunks of `N` elements that are read and written 16 bytes at a time.
pub enum Wide<const N: usize = 4> {}

/// Threads own the cells of a matrix: their x runs along its rows, and their y down its columns.
pub enum Grid {}

/// Blocks own tiles of a matrix, `H` high and `W` wide: their x runs across, and their y down.
pub enum Tiles<const H: usize, const W: usize> {}

/// Blocks own the rows of a matrix.
pub enum Rows {}

/// Warps own the rows of a matrix.
pub enum WarpRows {}

/// Threads own the cells of a 3-D array, each axis of the launch running along the same of the array.
///
/// The cell at `[x, y, z]` has the index `(z * height + y) * width + x`.
pub enum Volume {}

/// A structure of arrays: `N` planes, one after the other, in which a thread owns the same places.
///
/// `F` divides one plane, and is [`Each`], [`Grid`] or [`Volume`]. The host passes the whole buffer,
/// with what `F` needs to know of one plane.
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
    let (mut is_done, stops) = (false, marks::is_covered());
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
