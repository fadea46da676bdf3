#![forbid(unsafe_code)]
use warplend::prelude::*;

pub trait Side {
    type Field;
}

#[derive(Arguments)]
pub struct Peek<'k> {
    pub out: Cells<'k, u64>,
    pub at: <Self as Side>::Field,
}

impl Side for Peek<'_> {
    type Field = u64;
}

impl<Out> Side for PeekArgs<Out> {
    type Field = usize;
}

fn main() {}
