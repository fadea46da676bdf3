use own_library::Particle;

fn value(i: u32) -> u64 {
    let mut particle = Particle::moving(i as f32);
    particle.advance(0.3);
    particle.position.to_bits().into()
}
