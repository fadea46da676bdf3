use tables::{CUBES, PATH, SEED};

fn value(i: u32) -> u64 {
    let i = i as usize;
    CUBES[i % CUBES.len()] + PATH + u64::from(SEED.as_bytes()[i % SEED.len()])
}
