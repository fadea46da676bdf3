//! The kernels have the same tokens, at the same place. Only their modules tell them apart.

macro_rules! lattice {
    ($module:ident, $neighbours:expr) => {
        mod $module {
            use warplend::prelude::*;

            pub const NEIGHBOURS: u32 = $neighbours;

            #[kernel]
            pub fn links(t: Thread, out: Disjoint<u32>) {
                out.each(t).for_each(|(i, out)| *out = i as u32 * NEIGHBOURS);
            }
        }
    };
}
lattice!(square, 4);
lattice!(hexagonal, 6);

pub fn run() {
    assert_eq!(check::compare!(square::links, |i| i * 4), check::Ending::Returned);
    assert_eq!(check::compare!(hexagonal::links, |i| i * 6), check::Ending::Returned);
}
