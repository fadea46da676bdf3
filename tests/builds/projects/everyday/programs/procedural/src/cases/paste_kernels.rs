use warplend::prelude::*;

macro_rules! multiples {
    ($($factor:literal)*) => {
        paste::paste! {$(
            fn [<times_ $factor>](i: u32) -> u64 {
                u64::from(i) * $factor
            }

            #[kernel]
            fn [<fill_ $factor>](t: Thread, out: Disjoint<u64>) {
                out.each(t).for_each(|(i, out)| *out = [<times_ $factor>](i as u32));
            }
        )*}
    };
}
multiples!(3 5);

pub fn run() {
    assert_eq!(check::compare!(fill_3, times_3), check::Ending::Returned);
    assert_eq!(check::compare!(fill_5, times_5), check::Ending::Returned);
}
