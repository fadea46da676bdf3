//! The built-in derive of this name would compare the ages too.

#[derive(derive_more::PartialEq)]
struct Key {
    cell: u32,
    #[partial_eq(skip)]
    age: u32,
}

fn value(i: u32) -> u64 {
    if (Key { cell: i, age: 1 }) == (Key { cell: i, age: 2 }) { 111 } else { 222 }
}
