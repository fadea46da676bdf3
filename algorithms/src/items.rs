//! How many elements a thread holds, which depends on their size.

/// The largest power of two of elements that fit in `bytes`, from 1 to `most`.
pub(crate) const fn items_in(bytes: usize, element_bytes: usize, most: usize) -> usize {
    let mut items = most;
    while items > 1 && items * element_bytes > bytes {
        items /= 2;
    }
    items
}

pub(crate) const fn larger(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

/// Evaluates `body` with a constant from [`items_in`]. Stable Rust cannot compute a const argument
/// from a type parameter, and `if const` keeps the other instances from being compiled.
macro_rules! with_items {
    ($name:ident = $items:expr, $body:expr) => {
        with_items!($name = $items, $body, 32 16 8 4 2)
    };
    ($name:ident = $items:expr, $body:expr, $($choice:literal)*) => {
        $(if const { $items == $choice } {
            const $name: usize = $choice;
            $body
        } else)* {
            const $name: usize = 1;
            $body
        }
    };
}

pub(crate) use with_items;
