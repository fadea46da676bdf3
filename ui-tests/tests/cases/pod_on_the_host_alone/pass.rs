#![forbid(unsafe_code)]
use warplend::prelude::*;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Place {
    #[cfg(target_arch = "nvptx64")]
    pub at: u64,
    #[cfg(not(target_arch = "nvptx64"))]
    pub at: u64,
}

#[kernel]
pub fn k(places: Cells<Place>) {
    places.set(0, places.get(1));
}

fn main() {}
