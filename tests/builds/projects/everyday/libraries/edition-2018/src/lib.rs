pub struct Pair(pub u32, pub u64);

/// From edition 2021 on, the closure would hold just the one field.
pub fn captured_bytes(pair: Pair) -> u64 {
    let first = move || pair.0;
    std::mem::size_of_val(&first) as u64 + u64::from(first())
}
