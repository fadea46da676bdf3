//! If the impl's constant is lost, the trait's default takes over.

trait Scheme {
    const STAGES: u64 = 111;
}

struct Rk4;

impl Scheme for Rk4 {
    const STAGES: u64 = own_library::RK4_STAGES;
}

fn value(_: u32) -> u64 {
    Rk4::STAGES
}
