use rand::prelude::*;

fn value(i: u32) -> u64 {
    StdRng::seed_from_u64(i.into()).next_u64()
}
