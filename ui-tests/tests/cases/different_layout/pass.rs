use warplend::prelude::*;

#[derive(Clone, Copy, Value)]
pub struct Options {
    #[cfg(unix)]
    pub extra: u64,
    pub scale: f32,
}

#[kernel]
pub fn k(_options: Options) {}

fn main() {}
