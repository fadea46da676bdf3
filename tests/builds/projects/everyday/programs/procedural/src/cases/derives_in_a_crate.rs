use model::Spring;

fn value(i: u32) -> u64 {
    Spring { stiffness: 0.7, rest_length: 3.0 }.force(i as f32).map_or(1, |it| it.to_bits().into())
}
