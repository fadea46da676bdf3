use warplend::prelude::*;

#[kernel]
fn call<F: Fn() -> u32 + Copy + 'static>(f: F, out: Cells<u32>) {
    out.set(0, f());
}

fn launch(f: impl Fn() -> u32 + Copy + 'static) {
    call(&Device::cpu().stream().unwrap(), 1, f, &mut [0]).unwrap();
}

fn copied(table: &[u32]) {
    let first = table[0];
    launch(closure!(|| 1 + first));
}

fn main() {
    copied(&[1]);
}
