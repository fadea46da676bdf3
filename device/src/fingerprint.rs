//! Numbers that sum up a parameter's type. The host's and the GPU's build each work them out, and
//! a kernel builds only if they agree.

/// A type that can be passed by value. Only `unsafe` code and `derive(Value)` can implement it.
///
/// # Safety
/// The type holds no reference and no pointer into the host's memory.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel by value",
    note = "add `#[derive(Clone, Copy, Value)]` to a struct or enum of plain values; pass buffers as `&[T]`, `Disjoint<T>` or `Cells<T>`"
)]
pub unsafe trait ByValue {
    /// Sums up which bytes are valid, and what they mean.
    #[doc(hidden)]
    const FINGERPRINT: usize;
}

// SAFETY: these are plain bytes.
#[diagnostic::do_not_recommend]
unsafe impl<T: bytemuck::NoUninit + Send> ByValue for T {
    const FINGERPRINT: usize = plain::<T>();
}

/// What is known of a type that a kernel takes by value. An inherent constant takes precedence over
/// that of [`Unknown`], if its bound holds.
pub struct Leaf<T>(T);

impl<T: ByValue> Leaf<T> {
    pub const FINGERPRINT: usize = T::FINGERPRINT;
    pub const IS_VALUE: bool = true;
}

impl<T: bytemuck::Pod> Leaf<T> {
    pub const IS_POD: bool = true;
}

pub trait Unknown {
    const FINGERPRINT: usize = 0;
    const IS_VALUE: bool = false;
    const IS_POD: bool = false;
}

impl<T> Unknown for Leaf<T> {}

/// Mixes a description and some numbers into one number.
pub const fn fingerprint(description: &str, numbers: &[usize]) -> usize {
    /// A step of SplitMix64.
    const fn mix(state: u64, input: u64) -> u64 {
        let state = (state ^ input).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ state >> 31
    }
    let mut state = mix(0, description.len() as u64);
    let mut bytes = description.as_bytes();
    while let [first, rest @ ..] = bytes {
        state = mix(state, *first as u64);
        bytes = rest;
    }
    let mut numbers = numbers;
    while let [first, rest @ ..] = numbers {
        state = mix(state, *first as u64);
        numbers = rest;
    }
    state as usize
}

/// Sums up a type's size and alignment, which is all that matters of a `Pod`.
pub const fn extent<T>() -> usize {
    fingerprint("extent", &[size_of::<T>(), align_of::<T>()])
}

/// Sums up an enum's discriminant.
pub const fn discriminant(value: i128) -> usize {
    fingerprint("discriminant", &[value as usize, (value >> 64) as usize])
}

/// Sums up a type whose definition no derive has seen, such as `bool`.
const fn plain<T>() -> usize {
    let invalid = if size_of::<T>() == 1 { invalid_bytes::<T>() } else { 0 };
    fingerprint("plain", &[extent::<T>(), size_of::<Option<T>>(), invalid])
}

/// Counts the values that a type of one byte lacks. The compiler keeps the other variants of an
/// enum around it in those, so that enum grows only when they run out.
const fn invalid_bytes<T>() -> usize {
    #[rustfmt::skip]
    #[expect(dead_code, reason = "only its size is used")]
    enum SixteenMore<T> { Inner(T), A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P }

    // The long steps keep the recursion within the compiler's limit.
    if size_of::<SixteenMore<T>>() == 1 {
        16 + invalid_bytes::<SixteenMore<T>>()
    } else if size_of::<Option<T>>() == 1 {
        1 + invalid_bytes::<Option<T>>()
    } else {
        0
    }
}
