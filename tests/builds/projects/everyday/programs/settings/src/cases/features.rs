//! One is forwarded by a default feature, and the others by `--features` or not at all.

use physics::{DIMENSIONS, Real};

fn value(i: u32) -> u64 {
    let third = f64::from(i as Real / 3.0).to_bits();
    let own = if cfg!(feature = "precise") { 1000 } else { 2000 };
    third + own + 100 * DIMENSIONS as u64 + physics::limit(i.into())
}
