use warplend::prelude::*;

#[kernel]
fn call<F: Fn() -> u32 + Copy + 'static>(f: F, out: Cells<u32>) {
    out.set(0, f());
}

fn launch(f: impl Fn() -> u32 + Copy + 'static) {
    call(&Device::cpu().stream().unwrap(), 1, f, &mut [0]).unwrap();
}

#[derive(Clone, Copy)]
struct Named(u32, &'static str);

#[derive(Clone, Copy)]
struct Local(u32, std::marker::PhantomData<*const ()>);

#[derive(Clone, Copy)]
#[repr(u8)]
enum Side {
    #[cfg(target_arch = "nvptx64")]
    Left,
    Right,
    #[cfg(not(target_arch = "nvptx64"))]
    Left,
}

fn allocates(len: u32) -> u32 {
    std::hint::black_box(vec![1; len as usize])[0]
}

fn one() -> u32 {
    1
}

fn main() {
    let (named, local, len) = (Named(1, "a"), Local(1, Default::default()), 3);
    let sides = [Side::Left, Side::Right];
    launch(closure!(|| named.0 + named.1.len() as u32));
    launch(closure!(|| local.0));
    launch(closure!(|| sides[0] as u32));
    launch(closure!(|| 1 + allocates(len)));
    launch(|| 1);
    launch(one);
}
