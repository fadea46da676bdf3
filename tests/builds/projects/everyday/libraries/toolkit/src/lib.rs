//! A library for kernels, with host code of its own.

use warplend::prelude::*;

pub fn twice_index(t: Thread) -> u64 {
    2 * t.global_index() as u64
}

pub fn store_square(t: Thread, cells: Cells<u64>) {
    let i = t.global_index();
    cells.set(i, i as u64);
    cells.fetch_add(i, (i * i) as u64);
}

pub fn through_shared(t: Thread, tile: Shared<[u64; 32]>, x: u64) -> u64 {
    tile.set(t.local_index(), x + 1);
    tile.get(t.local_index()) * 3
}

#[derive(Clone, Copy, Value)]
pub enum Filter {
    Off,
    Threshold(u8),
    Gain { factor: u32 },
}

impl Filter {
    pub fn apply(self, x: u32) -> u64 {
        match self {
            Self::Off => x.into(),
            Self::Threshold(least) => x.max(least.into()).into(),
            Self::Gain { factor } => (x * factor).into(),
        }
    }
}

#[kernel]
pub fn filtered(t: Thread, filter: Filter, out: Disjoint<u64>) {
    out.each(t).for_each(|(i, out)| *out = filter.apply(i as u32));
}

/// Makes a kernel in the caller's crate.
#[macro_export]
macro_rules! tabulate {
    ($name:ident, $function:path) => {
        #[warplend::kernel]
        fn $name(t: warplend::prelude::Thread, out: warplend::prelude::Disjoint<u64>) {
            for (i, out) in out.each(t) {
                *out = $function(i as u32) + $crate::twice_index(t);
            }
        }
    };
}

pub fn default_stream() -> warplend::Result<Stream> {
    Device::auto()?.stream()
}
