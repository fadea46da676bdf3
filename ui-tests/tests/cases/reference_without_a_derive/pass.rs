use warplend::prelude::*;

mod outside {
    #[derive(Clone, Copy)]
    pub struct Setup(pub f32, pub [Option<char>; 2]);
}

#[kernel]
pub fn k(_setup: outside::Setup) {}

fn main() {}
