//! This may also work.
//!
//! Chain: fill, value, low_sum

#[cfg(target_arch = "x86_64")]
fn low_sum(a: i32, b: i32) -> i32 {
    use std::arch::x86_64::*; // The culprit of intrinsics_with_a_fallback.
    let lanes = unsafe { _mm_add_epi32(_mm_set1_epi32(a), _mm_set1_epi32(b)) }; // The culprit of intrinsics_with_a_fallback.
    unsafe { std::mem::transmute::<_, [i32; 4]>(lanes)[0] }
}

#[cfg(not(target_arch = "x86_64"))]
fn low_sum(a: i32, b: i32) -> i32 {
    a + b
}

fn value(i: u32) -> u64 {
    low_sum(i as i32, 4) as u64
}
