//! Cause: host's processor
//! Chain: fill, value, cycles

fn cycles() -> u64 {
    unsafe { std::arch::x86_64::_rdtsc() } // The culprit of host_intrinsics.
}

fn value(i: u32) -> u64 {
    cycles() + u64::from(i)
}
