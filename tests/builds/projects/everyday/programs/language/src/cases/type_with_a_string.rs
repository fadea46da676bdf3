struct Model {
    name: String,
}

impl Model {
    const STEPS: u32 = 4;

    fn rate(x: u32) -> u64 {
        (x * Self::STEPS).into()
    }
}

fn value(i: u32) -> u64 {
    Model::rate(i)
}
