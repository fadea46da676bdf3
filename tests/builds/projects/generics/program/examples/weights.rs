//! It has neither a closure nor an open kernel of its own.

use algorithms::{Weight, WindowArgs, stencil};
use warplend::prelude::*;

warplend::instances!();

struct Double;

impl Weight<u32> for Double {
    fn weigh(value: u32) -> u32 {
        2 * value
    }
}

fn main() -> warplend::Result<()> {
    let (x, mut out) = (WindowArgs { values: &[1, 2, 3], offset: 0 }, [0; 3]);
    stencil::<u32, Double>(&Device::auto()?.stream()?, 3, x, 1, &mut out)?.wait()?;
    println!("{out:?}");
    Ok(())
}
