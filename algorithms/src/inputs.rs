//! Several buffers, and their index, as the one input of a map.

use std::marker::PhantomData;

use warplend::prelude::*;
use warplend::{Result, View};

use crate::elements::{Elements, First, check_lengths};
use crate::items::larger;

/// What gives a closure one `Item` for each index. The trait is sealed.
///
/// | Input | Item |
/// |---|---|
/// | `&x`, a buffer or view | its element |
/// | `(&x, &y)` or `(&x, &y, &z)`, of equal lengths | a tuple of their elements |
/// | [`first(&count, ..)`](crate::first) of one of those | the same |
/// | [`enumerate(..)`](enumerate) of any input | `(usize, Item)` |
#[diagnostic::on_unimplemented(
    message = "an algorithm cannot read items of `{Item}` from a `{Self}`",
    label = "pass `&x`, `(&x, &y)` or `(&x, &y, &z)`, where each is a device buffer or view",
    note = "`first(&count, ..)` can go around that, and `enumerate(..)` around either"
)]
pub trait Inputs<Item>: Source<Item> {}

#[diagnostic::do_not_recommend]
impl<Item, X: Source<Item>> Inputs<Item> for X {}

/// An input with its indices. See [`enumerate`].
#[derive(Clone, Copy, Debug)]
pub struct Enumerate<X>(X);

/// Pairs each item of an [input](Inputs) with its index, as `Iterator::enumerate` does.
pub fn enumerate<X>(inputs: X) -> Enumerate<X> {
    Enumerate(inputs)
}

/// How a kernel makes an item from up to three columns. One that is not used repeats the first.
pub(crate) trait Join: 'static {
    type A: Pod;
    type B: Pod;
    type C: Pod;
    type Item;
    const COLUMNS: usize;
    const WIDEST: usize =
        larger(size_of::<Self::A>(), larger(size_of::<Self::B>(), size_of::<Self::C>()));

    fn item(index: usize, a: Self::A, b: Self::B, c: Self::C) -> Self::Item;
}

/// The item is the index alone.
pub(crate) struct Index;
pub(crate) struct One<A>(PhantomData<A>);
pub(crate) struct Two<A, B>(PhantomData<(A, B)>);
pub(crate) struct Three<A, B, C>(PhantomData<(A, B, C)>);
pub(crate) struct Indexed<J>(PhantomData<J>);

impl Join for Index {
    type A = u8;
    type B = u8;
    type C = u8;
    type Item = usize;
    const COLUMNS: usize = 0;

    #[inline(always)]
    fn item(index: usize, _: u8, _: u8, _: u8) -> usize {
        index
    }
}

impl<A: Pod> Join for One<A> {
    type A = A;
    type B = A;
    type C = A;
    type Item = A;
    const COLUMNS: usize = 1;

    #[inline(always)]
    fn item(_: usize, a: A, _: A, _: A) -> A {
        a
    }
}

impl<A: Pod, B: Pod> Join for Two<A, B> {
    type A = A;
    type B = B;
    type C = A;
    type Item = (A, B);
    const COLUMNS: usize = 2;

    #[inline(always)]
    fn item(_: usize, a: A, b: B, _: A) -> (A, B) {
        (a, b)
    }
}

impl<A: Pod, B: Pod, C: Pod> Join for Three<A, B, C> {
    type A = A;
    type B = B;
    type C = C;
    type Item = (A, B, C);
    const COLUMNS: usize = 3;

    #[inline(always)]
    fn item(_: usize, a: A, b: B, c: C) -> (A, B, C) {
        (a, b, c)
    }
}

impl<J: Join> Join for Indexed<J> {
    type A = J::A;
    type B = J::B;
    type C = J::C;
    type Item = (usize, J::Item);
    const COLUMNS: usize = J::COLUMNS;

    #[inline(always)]
    fn item(index: usize, a: J::A, b: J::B, c: J::C) -> Self::Item {
        (index, J::item(index, a, b, c))
    }
}

/// Columns of equal length, and the count of those rows that take part.
pub(crate) struct Columns<'a, A, B, C> {
    pub a: View<'a, A>,
    pub b: View<'a, B>,
    pub c: View<'a, C>,
    pub count: Option<View<'a, u32>>,
}

pub(crate) type ColumnsOf<'a, J> = Columns<'a, <J as Join>::A, <J as Join>::B, <J as Join>::C>;

pub(crate) trait Source<Item> {
    type Join: Join<Item = Item>;

    fn columns(&self) -> Result<ColumnsOf<'_, Self::Join>>;
}

impl<T: Pod, X: Elements<T>> Source<T> for X {
    type Join = One<T>;

    fn columns(&self) -> Result<Columns<'_, T, T, T>> {
        let (a, count) = self.parts();
        Ok(Columns { a, b: a, c: a, count })
    }
}

impl<A: Pod, B: Pod, X, Y> Source<(A, B)> for (&X, &Y)
where
    X: DeviceSlice<Element = A>,
    Y: DeviceSlice<Element = B>,
{
    type Join = Two<A, B>;

    fn columns(&self) -> Result<Columns<'_, A, B, A>> {
        let (a, b) = (self.0.as_view(), self.1.as_view());
        check_lengths(("x.0", a.len()), ("x.1", b.len()))?;
        Ok(Columns { a, b, c: a, count: None })
    }
}

impl<A: Pod, B: Pod, C: Pod, X, Y, Z> Source<(A, B, C)> for (&X, &Y, &Z)
where
    X: DeviceSlice<Element = A>,
    Y: DeviceSlice<Element = B>,
    Z: DeviceSlice<Element = C>,
{
    type Join = Three<A, B, C>;

    fn columns(&self) -> Result<Columns<'_, A, B, C>> {
        let (a, b, c) = (self.0.as_view(), self.1.as_view(), self.2.as_view());
        check_lengths(("x.0", a.len()), ("x.1", b.len()))?;
        check_lengths(("x.0", a.len()), ("x.2", c.len()))?;
        Ok(Columns { a, b, c, count: None })
    }
}

macro_rules! first_of_tuple {
    ($($element:ident $slice:ident),*) => {
        impl<$($element,)* $($slice),*> Source<($($element),*)> for First<'_, ($($slice),*)>
        where
            ($($slice),*): Source<($($element),*)>,
        {
            type Join = <($($slice),*) as Source<($($element),*)>>::Join;

            fn columns(&self) -> Result<ColumnsOf<'_, Self::Join>> {
                Ok(Columns { count: Some(self.count.as_view()), ..self.elements.columns()? })
            }
        }
    };
}

first_of_tuple!(A X, B Y);
first_of_tuple!(A X, B Y, C Z);

impl<Item, X: Source<Item>> Source<(usize, Item)> for Enumerate<X> {
    type Join = Indexed<X::Join>;

    fn columns(&self) -> Result<ColumnsOf<'_, Self::Join>> {
        self.0.columns()
    }
}

/// In a kernel: the item at `index`.
#[inline(always)]
pub(crate) fn item_at<J: Join>(a: &[J::A], b: &[J::B], c: &[J::C], index: usize) -> J::Item {
    let a = if J::COLUMNS > 0 { a[index] } else { Zeroable::zeroed() };
    let b = if J::COLUMNS > 1 { b[index] } else { Zeroable::zeroed() };
    let c = if J::COLUMNS > 2 { c[index] } else { Zeroable::zeroed() };
    J::item(index, a, b, c)
}
