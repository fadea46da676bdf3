//! Chain: fill, value, has_gpu

fn has_gpu() -> bool {
    warplend::Device::cuda(0).is_ok() // The culprit of host_interface_of_warplend.
}

fn value(i: u32) -> u64 {
    u64::from(has_gpu()) + u64::from(i)
}
