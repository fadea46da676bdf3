#![forbid(unsafe_code)]
use warplend::prelude::*;

#[cfg(target_arch = "nvptx64")]
type Flag = bool;
#[cfg(not(target_arch = "nvptx64"))]
type Flag = u8;

#[derive(Arguments)]
pub struct Source<'k> {
    #[cfg(target_arch = "nvptx64")]
    pub at: &'k u64,
    #[cfg(not(target_arch = "nvptx64"))]
    pub at: u64,
    pub out: Cells<'k, u64>,
}

#[kernel]
pub fn alias(_: Flag) {}

#[kernel]
pub fn kind(_: Source<'_>) {}

fn main() {}
