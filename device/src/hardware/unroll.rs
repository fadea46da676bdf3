//! Loop unrolling on request.

/// Runs the body for each index in `0..COUNT`, with no loop left in the GPU's code.
///
/// A thread's array stays in registers only if every index into it is a constant. Otherwise it lies
/// in memory, which is much slower. Unrolling makes a loop's index a constant, but the compiler
/// unrolls only short loops by itself. Use this macro where `cargo warplend slow` shows an array
/// that is left in local memory.
///
/// `COUNT` is a constant of at most 64; nest calls for more. The body is a closure, so it cannot
/// `break`, and `return` ends only one turn.
///
/// # Examples
///
/// A kernel can call this function, and so can the host:
///
/// ```
/// use warplend::prelude::*;
///
/// fn running_sums(mut x: [u32; 16]) -> [u32; 16] {
///     unroll!(15, |i| x[i + 1] += x[i]);
///     x
/// }
///
/// assert_eq!(running_sums([2; 16])[15], 32);
/// ```
///
/// # Cost
///
/// The GPU's code holds `COUNT` copies of the body, so it is longer and takes longer to compile. A
/// large array takes many registers, and the more a thread takes, the fewer threads the GPU runs at
/// once. On the CPU this is a plain loop.
#[macro_export]
macro_rules! unroll {
    ($count:expr, |$index:pat_param| $body:expr) => {
        $crate::hardware::unrolled::<{ $count }>(
            #[inline(always)]
            |$index| $body,
        )
    };
}

#[doc(hidden)]
#[inline(always)]
pub fn unrolled<const COUNT: usize>(mut body: impl FnMut(usize)) {
    const { assert!(COUNT <= 64, "unroll! repeats at most 64 times: nest it") };
    #[cfg(target_arch = "nvptx64")]
    {
        macro_rules! repeat {
            ($($eights:literal)*) => { $(repeat!($eights: 0 1 2 3 4 5 6 7);)* };
            ($eights:literal: $($ones:literal)*) => {
                $(if const { $eights * 8 + $ones < COUNT } { body($eights * 8 + $ones) })*
            };
        }
        repeat!(0 1 2 3 4 5 6 7);
    }
    #[cfg(not(target_arch = "nvptx64"))]
    for index in 0..COUNT {
        body(index);
    }
}
