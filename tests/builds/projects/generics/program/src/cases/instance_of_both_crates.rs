use algorithms::{Negate, WindowArgs, negated, stencil};
use warplend::prelude::*;

pub fn run() {
    let stream = Device::auto().unwrap().stream().unwrap();
    assert_eq!(negated(&stream, &[1, 2]).unwrap(), [-1, -2]);

    let (x, mut out) = (WindowArgs { values: &[1, 2], offset: 1 }, [0; 2]);
    stencil::<i32, Negate>(&stream, 2, x, 1, &mut out).unwrap().wait().unwrap();
    assert_eq!(out, [-2, -1]);
}
