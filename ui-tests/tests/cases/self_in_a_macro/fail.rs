#![forbid(unsafe_code)]
use warplend::prelude::*;

pub trait Side {
    type Element;
}

macro_rules! element {
    () => {
        <Self as Side>::Element
    };
}

#[derive(Arguments)]
pub struct Sum<'k> {
    pub x: &'k [element!()],
}

impl Side for Sum<'_> {
    type Element = u64;
}

impl<X> Side for SumArgs<X> {
    type Element = u8;
}

fn main() {}
