use std::num::Wrapping;

use num_complex::Complex;
use warplend::prelude::*;

#[kernel]
fn apply<S: Copy + 'static, F>(t: Thread, state: S, f: F, out: Disjoint<f32>)
where
    F: Fn(S, u32) -> f32 + Copy + 'static,
{
    for (i, out) in out.each(t) {
        *out = f(state, i as u32);
    }
}

pub fn run() {
    let state = ([Complex::new(1.0f32, 2.0); 2], Wrapping(250u8));
    let turn = Complex::new(0.0, 1.0);
    let f = closure!(|(z, count): ([Complex<f32>; 2], Wrapping<u8>), i: u32| {
        (z[1] * turn).re + f32::from((count + Wrapping(i as u8)).0)
    });
    let ending = check::compare!(apply, |i| f(state, i), value = state, value = f);
    assert_eq!(ending, check::Ending::Returned);
}
