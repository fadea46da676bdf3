use extensions::{Angle, Modular as _};

fn value(i: u32) -> u64 {
    Angle(i).pow(2).into()
}
