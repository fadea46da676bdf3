#[cfg(test)]
const OFFSET: u64 = 1000;
#[cfg(not(test))]
const OFFSET: u64 = 2000;

fn value(i: u32) -> u64 {
    u64::from(own_library::double(i)) + OFFSET
}
