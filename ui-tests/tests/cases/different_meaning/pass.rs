#![forbid(unsafe_code)]
use warplend::prelude::*;

#[cfg(any())]
type Flag = bool;
#[cfg(not(any()))]
type Flag = u8;

#[derive(Arguments)]
pub struct Source<'k> {
    #[cfg(any())]
    pub at: &'k u64,
    #[cfg(not(any()))]
    pub at: u64,
    pub out: Cells<'k, u64>,
}

#[kernel]
pub fn alias(_: Flag) {}

#[kernel]
pub fn kind(_: Source<'_>) {}

fn main() {}
