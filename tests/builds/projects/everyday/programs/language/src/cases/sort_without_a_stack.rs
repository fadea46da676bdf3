fn value(i: u32) -> u64 {
    let mut numbers: [u32; 40] = std::array::from_fn(|j| (j as u32 * 7 + i * 3) % 41);
    let len = 1 + i as usize % 40;
    numbers[..len].sort_unstable();
    numbers[len / 2].into()
}
