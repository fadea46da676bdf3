use warplend::prelude::*;

#[kernel]
fn call<F: Fn() -> u32 + Copy + 'static>(f: F, out: Cells<u32>) {
    out.set(0, f());
}

fn launch(f: impl Fn() -> u32 + Copy + 'static) {
    call(&Device::cpu().stream().unwrap(), 1, f, &mut [0]).unwrap();
}

fn one() -> u32 {
    1
}

fn main() {
    launch(closure!(|| 1 + one()));
}
