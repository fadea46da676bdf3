//! Only `core` calls `nth`, from inside `skip`.

struct Ticks(u64);

impl Iterator for Ticks {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.0 += 1;
        Some(self.0)
    }

    fn nth(&mut self, n: usize) -> Option<u64> {
        self.0 += 1000 * n as u64 + size_of::<String>() as u64;
        self.next()
    }
}

fn value(i: u32) -> u64 {
    Ticks(0).skip(i as usize).next().unwrap_or(0)
}
