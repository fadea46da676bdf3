#[path = "../elsewhere/stencil.rs"]
mod stencil;

fn value(i: u32) -> u64 {
    stencil::WEIGHTS[i as usize % 8].into()
}
