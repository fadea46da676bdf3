//! If the impl's constant is lost, the trait's default takes over.

trait Record {
    const BYTES: u64 = 111;
}

struct Named {
    id: u64,
    name: String,
}

struct Tag;

impl Record for Tag {
    const BYTES: u64 = 1000 + size_of::<Named>() as u64;
}

fn value(_: u32) -> u64 {
    Tag::BYTES + u64::from(std::mem::needs_drop::<Named>())
}
