#[attributes::widened]
struct Counter(u8);

fn value(i: u32) -> u64 {
    Counter((i * 100) as _).0.into()
}
