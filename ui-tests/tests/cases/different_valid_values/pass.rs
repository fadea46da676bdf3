#![forbid(unsafe_code)]
use warplend::prelude::*;

#[cfg(target_arch = "nvptx64")]
type Code = char;
#[cfg(not(target_arch = "nvptx64"))]
type Code = char;

#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(u32)]
pub enum Mode {
    Fast,
    Exact,
    Extra = 2,
}

#[derive(Arguments)]
pub struct Job<'k> {
    pub mode: Mode,
    pub x: &'k [u32],
    pub y: Cells<'k, u32>,
}

#[kernel]
pub fn alias(_: Code) {}

#[kernel]
pub fn bundled(_: Job<'_>) {}

fn main() {}
