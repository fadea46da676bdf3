use warplend::prelude::*;

trait Checked {
    fn check();
}

// Both closures have one text, one line and one function's name. The macro's `i` is not its caller's.
macro_rules! checks {
    ($offset:ident: $($ty:ty),*) => {$(
        impl Checked for $ty {
            fn check() {
                let $offset: $ty = 200;
                let f = closure!(|i: u32| $offset.wrapping_add(i as _));
                let ending = check::compare!(algorithms::tabulate, f, value = f);
                assert_eq!(ending, check::Ending::Returned);
            }
        }
    )*};
}

checks!(i: u8, u64);

pub fn run() {
    u8::check();
    u64::check();
}
