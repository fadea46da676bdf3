#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Mine(u32);

pub fn target(values: &mut [Mine]) -> impl warplend::HostTarget<'_, Mine> {
    values
}

fn main() {}
