use std::cell::Cell;

struct Guard<'a>(&'a Cell<u64>);

impl Guard<'_> {
    fn nothing(&self) -> Option<u64> {
        None
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() + 100);
    }
}

/// Before edition 2024, the guard would live through the `else`.
pub fn seen_in_else(start: u64) -> u64 {
    let count = Cell::new(start);
    if let Some(found) = Guard(&count).nothing() { found } else { count.get() }
}
