trait Layer {
    const OFFSET: u64 = 111;

    fn depth(i: u32) -> u64;
}

struct Crust;

#[attributes::offset(500)]
impl Layer for Crust {
    fn depth(i: u32) -> u64 {
        Self::OFFSET + u64::from(i)
    }
}

fn value(i: u32) -> u64 {
    Crust::depth(i)
}
