use algorithms::{Weight, WindowArgs, stencil};
use warplend::prelude::*;

// A glob must not see this once the GPU's build can name it.
mod hidden {
    struct Option<const N: i32>;

    impl<const N: i32> algorithms::Weight<i32> for Option<N> {
        fn weigh(value: i32) -> i32 {
            N * <super::Offset as algorithms::Weight<i32>>::weigh(value)
        }
    }

    pub fn launch(stream: &warplend::Stream, values: &[i32], out: &mut [i32]) {
        let x = super::WindowArgs { values, offset: 1 };
        super::stencil::<i32, Option<-2>>(stream, out.len(), x, 2, out).unwrap().wait().unwrap();
    }
}

use hidden::*;

struct Offset;

impl Weight<i32> for Offset {
    fn weigh(value: i32) -> i32 {
        let sum: Option<i32> = value.checked_add(100);
        sum.unwrap_or(0)
    }
}

pub fn run() {
    let mut out = [0; 3];
    launch(&Device::auto().unwrap().stream().unwrap(), &[1, 2, 3, 4, 5], &mut out);
    assert_eq!(out, [-204, -208, -202]);
}
