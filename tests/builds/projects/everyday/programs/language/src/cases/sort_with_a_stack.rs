use warplend::prelude::*;

fn median(i: u32) -> u64 {
    let mut values: [u32; 40] = std::array::from_fn(|j| (j as u32 * 7 + i * 3) % 41);
    let len = 1 + i as usize % 40;
    values[..len].sort_unstable();
    values[len / 2].into()
}

#[kernel(stack = 16384)]
fn medians(t: Thread, out: Disjoint<u64>) {
    out.each(t).for_each(|(i, out)| *out = median(i as u32));
}

pub fn run() {
    assert_eq!(check::compare!(medians, median), check::Ending::Returned);
}
