use warplend::prelude::*;

#[derive(Clone, Copy, Value)]
pub struct Options {
    pub scale: f32,
}

#[kernel]
pub fn k(_options: Options) {}

fn main() {}
