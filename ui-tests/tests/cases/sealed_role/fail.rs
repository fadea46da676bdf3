#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Mine(u32);

// A download would write through a shared reference.
impl<'h> warplend::HostTarget<'h, Mine> for &'h [Mine] {
    type Returned = ();
}

fn main() {}
