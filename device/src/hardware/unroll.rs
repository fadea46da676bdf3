//! Loop unrolling on request.

/// Runs the body for each index in `0..COUNT`, with no loop left in the GPU's code.
///
/// An array stays in registers only if every index into it is a constant, and the compiler
/// unrolls only short loops by itself. `COUNT` is a constant of at most 64; nest calls for more.
///
/// ```
/// # use warplend_device::unroll;
/// let mut squares = [0; 16];
/// unroll!(16, |i| squares[i] = i * i);
/// assert_eq!(squares[15], 225);
/// ```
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
