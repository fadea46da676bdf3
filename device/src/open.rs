//! What the host's and the GPU's build of an open kernel share.

use crate::abi::{Frame, Word};

/// A type that stands for one instance of an open kernel.
///
/// # Safety
/// `run` reads as many words of each argument as `NUMBERS` says.
pub unsafe trait Open {
    /// What both builds must agree on. It starts with the words of each parameter.
    const NUMBERS: &'static [usize];

    /// # Safety
    /// Each pointer leads to the words that the host bound to that parameter.
    unsafe fn run(arguments: &[*const Word], frame: &mut Frame<'_>);
}

/// In an instance's type, a parameter that each thread builds for itself from the launch's words.
pub struct Bundled<T>(T);

// SAFETY: there is no way to make one.
unsafe impl<T> Send for Bundled<T> {}

/// Each thread gets a copy of the values that are fields of an instance's type.
pub const fn require_send<T: Send>() {}

/// What a `closure!` can capture.
#[diagnostic::on_unimplemented(
    message = "a closure for a kernel cannot capture a `{Self}`",
    label = "it is not `Copy`",
    note = "capture plain values; pass buffers to the kernel as `&[T]`, `Disjoint<T>` or `Cells<T>`"
)]
pub trait Captured {}

#[diagnostic::do_not_recommend]
impl<T: Copy> Captured for T {}

/// Makes the closure around it capture the whole variable.
#[inline(always)]
pub fn capture<T: Captured>(_: &T) {}
