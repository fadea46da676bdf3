//! From edition 2021 on, the closure would hold just the one field.

fn value(i: u32) -> u64 {
    let pair = (i, 1u64);
    let first = move || pair.0;
    std::mem::size_of_val(&first) as u64 + u64::from(first())
}
