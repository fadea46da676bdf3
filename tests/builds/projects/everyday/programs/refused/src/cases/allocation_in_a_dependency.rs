//! Cause: allocates memory
//! Chain: fill, value, smoothed, sample_points

fn value(i: u32) -> u64 {
    physics::mesh::smoothed(i as usize) as u64
}
