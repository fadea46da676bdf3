use warplend::prelude::*;

#[kernel]
fn call<F: Fn() -> u32 + Copy + 'static>(f: F, out: Cells<u32>) {
    out.set(0, f());
}

fn launch(f: impl Fn() -> u32 + Copy + 'static) {
    call(&Device::cpu().stream().unwrap(), 1, f, &mut [0]).unwrap();
}

fn borrowed(table: &[u32]) {
    launch(closure!(|| 1 + table[0]));
}

fn owned(table: Vec<u32>) {
    let _ = closure!(|| 1 + table[0]);
}

fn main() {
    borrowed(&[1]);
    owned(vec![1]);
}
