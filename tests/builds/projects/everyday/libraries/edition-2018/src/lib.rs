pub struct Pair(pub u32, pub u64);

/// From edition 2021 on, the closure would hold just the one field.
pub fn captured_bytes(pair: Pair) -> u64 {
    let first = move || pair.0;
    std::mem::size_of_val(&first) as u64 + u64::from(first())
}

impl Pair {
    pub fn gen(&self) -> u64 {
        self.1 + u64::from(self.0)
    }
}

#[macro_export]
macro_rules! draw {
    ($pair:expr) => {
        $pair.gen()
    };
}

/// From edition 2021 on, the items of an array would be values.
#[macro_export]
macro_rules! bytes_of_items {
    ($array:expr) => {
        $array.into_iter().map(|item| std::mem::size_of_val(&item) as u64).sum::<u64>()
    };
}

/// From edition 2024 on, the temporaries of `$option` would be gone before `$other`.
#[macro_export]
macro_rules! get_or {
    ($option:expr, $other:expr) => {
        if let Some(found) = $option { found } else { $other }
    };
}

/// This is judged for the host, although the crate mentions `asm!` and `arch::x86`.
pub const LANES: u64 = if cfg!(target_arch = "x86_64") { 4 } else { 1 };
