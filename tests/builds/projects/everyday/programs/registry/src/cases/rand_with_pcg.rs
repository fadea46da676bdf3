use rand::{Rng, SeedableRng};

fn value(i: u32) -> u64 {
    let mut generator = rand_pcg::Pcg64::seed_from_u64(i.into());
    generator.random::<f64>().to_bits() ^ generator.random_range(0..1000u64)
}
