use attributes::Default;

#[derive(Default)]
struct Seed(u64);

fn value(i: u32) -> u64 {
    Seed::default().0 + u64::from(i)
}
