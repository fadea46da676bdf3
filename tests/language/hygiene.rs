//! Nothing that the user has in scope changes what the macros' output means.

use warplend::Result;
use warplend_tests::stream;

mod methods {
    #![forbid(unsafe_code)]
    use warplend::prelude::*;

    /// Method lookup tries `&self` before `&mut self`, and an array before its slice.
    #[expect(dead_code, reason = "generated code must not call these")]
    trait Impostor {
        fn value<X>(&self, _: X) {}
        fn scalar<X>(&self, _: X) {}
        fn input<X>(&self, _: X) {}
        fn output<X>(&self, _: X) {}
        fn output_rows<X>(&self, _: X, _: usize) {}
        fn cells<X>(&self, _: X) {}
        fn shared<X>(&self, _: usize) {}
        fn arena(&self, _: usize) {}
        fn as_ptr<X>(&self) -> *const X {
            std::ptr::null()
        }
    }

    impl<T> Impostor for T {}

    #[derive(Arguments)]
    pub struct Terms<'k> {
        pub value: u32,
        pub slice: &'k [u32],
    }

    #[kernel(block = 1)]
    pub fn gather(
        t: Thread,
        terms: Terms<'_>,
        value: u32,
        scalar: &u32,
        slice: &[u32],
        shared: Shared<[u32]>,
        arena: Arena,
        line: Disjoint<u32>,
        grid: Disjoint<u32, Grid>,
        cells: Cells<[u32; 7]>,
    ) {
        line.each(t).for_each(|(_, it)| *it = 8);
        grid.each(t).for_each(|(_, it)| *it = 9);
        let sizes = [shared.len() as u32, arena.len() as u32];
        cells.set(0, [terms.value, terms.slice[0], value, *scalar, slice[0], sizes[0], sizes[1]]);
    }
}

#[test]
fn a_blanket_trait_takes_the_place_of_no_generated_call() -> Result<()> {
    let (mut line, mut grid, mut cells) = ([0], [0], [[0; 7]]);
    let terms = methods::TermsArgs { value: 1, slice: &[2] };
    methods::gather(&stream(), 1, terms, 3, 4, &[5], 6, 7, &mut line, (&mut grid, 1), &mut cells)?
        .wait()?;
    assert_eq!((cells, line, grid), ([[1, 2, 3, 4, 5, 6, 7]], [8], [9]));
    Ok(())
}

#[allow(dead_code, non_camel_case_types, non_upper_case_globals, reason = "these are the traps")]
mod names {
    use warplend::prelude::*;

    type usize = u8;
    type u32 = u8;
    type isize = u8;
    const q: f64 = 1.6e-19;
    const arg2: u8 = 0;
    static shape: u8 = 0;

    /// The launch function's type parameter for `out`, and the twin's, would have this name.
    pub type Out = u16;

    macro_rules! out_type {
        () => {
            Out
        };
    }

    #[derive(Clone, Copy, Value)]
    pub enum Sign {
        Minus = -1,
        Plus = 1,
    }

    #[derive(Arguments)]
    pub struct Job<'k> {
        pub out: Cells<'k, out_type!()>,
        pub step: i16,
        pub room: Arena<'k>,
    }

    #[kernel(block = 1)]
    pub fn apply(job: Job<'_>, (sign,): (Sign,), room: Shared<[u8]>, out: Cells<out_type!()>) {
        job.out.set(0, (job.step * sign as i16) as Out);
        out.set(0, (job.room.len() + room.len()) as out_type!());
    }
}

#[test]
fn the_users_types_constants_and_macros_keep_their_meaning() -> Result<()> {
    let (mut product, mut bytes) = ([0], [0]);
    let job = names::JobArgs { out: &mut product, step: -7, room: 300 };
    names::apply(&stream(), 1, job, (names::Sign::Minus,), 400, &mut bytes)?.wait()?;
    assert_eq!((product, bytes), ([7], [700]));
    Ok(())
}

mod own_type {
    use warplend::prelude::*;

    pub trait Precision {
        type Real;
    }

    #[derive(Clone, Copy, Value)]
    pub struct Pair<T>(pub T, pub Option<T>);

    #[derive(Clone, Copy, Value)]
    #[repr(u8)]
    pub enum Offset {
        None = 3,
        By(Pair<bool>) = 200,
    }

    #[derive(Arguments)]
    pub struct Fill<'k> {
        pub out: Cells<'k, f64>,
        pub value: <Self as Precision>::Real,
        pub offset: Pair<Offset>,
    }

    impl Precision for Fill<'_> {
        type Real = f64;
    }

    #[kernel]
    pub fn fill(fill: Fill<'_>) {
        let is_offset =
            matches!(fill.offset, Pair(Offset::None, Some(Offset::By(Pair(true, None)))));
        fill.out.set(0, fill.value + f64::from(is_offset));
    }
}

#[test]
fn self_in_a_field_means_the_struct_and_not_its_twin() -> Result<()> {
    use own_type::{FillArgs, Offset, Pair, fill};
    let mut out = [0.0];
    let offset = Pair(Offset::None, Some(Offset::By(Pair(true, None))));
    let arguments = FillArgs { out: &mut out, value: 0.5, offset };
    fill(&stream(), warplend::Launch::new(1, 1), arguments)?.wait()?;
    assert_eq!(out, [1.5]);
    Ok(())
}
