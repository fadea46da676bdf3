//! Finds the PTX of an open kernel's instance, which only the crate that launches it can compile.
//!
//! The linker does the finding, so an instance that nothing has compiled fails the build.

use std::ffi::CStr;
use std::hint::black_box;
use std::sync::OnceLock;

use warplend_device::abi::cpu::{self, Batch};
use warplend_device::abi::{Frame, Open, Word};

use crate::backend::{Kernel, Spec};

/// The host's side of an instance.
///
/// # Safety
/// `run_packed` reads `WORDS` words, and `SPEC` describes the kernel that it runs.
pub unsafe trait OpenKernel: Open {
    /// The kernel's attribute and signature, for the macro that compiles the instance.
    const DECLARATION: &'static str;
    const WORDS: usize;
    /// It lacks the name, the symbol and the PTX.
    const SPEC: Spec;

    /// # Safety
    /// `words` holds all the arguments, one after another.
    unsafe fn run_packed(words: *const Word, frame: &mut Frame<'_>);
}

/// What the crate that launches an instance defines for it.
pub struct CompiledInstance {
    name: &'static str,
    symbol: &'static CStr,
    ptx: &'static str,
    kernel: OnceLock<Kernel>,
}

impl CompiledInstance {
    pub const fn new(name: &'static str, symbol: &'static CStr, ptx: &'static str) -> Self {
        Self { name, symbol, ptx, kernel: OnceLock::new() }
    }
}

#[inline]
pub fn open_kernel<K: OpenKernel>() -> &'static Kernel {
    const {
        assert!(
            K::WORDS <= cpu::MOST_WORDS,
            "the parameters of a kernel can take up to 4096 bytes; pass large data as `&[T]` or `&T`"
        );
    }
    let &CompiledInstance { name, symbol, ptx, ref kernel } = compiled::<K>();
    kernel.get_or_init(|| Kernel::new(Spec { name, symbol, ptx: Some(ptx), ..K::SPEC }))
}

/// # Safety
/// The batch's launch was made for `K`.
pub unsafe fn open_cpu_entry<K: OpenKernel>(batch: &Batch<'_>) {
    // SAFETY: the caller promises the kernel, and so its words.
    unsafe {
        cpu::run_counted(
            batch,
            K::WORDS,
            #[inline(always)]
            |words, frame| K::run_packed(words, frame),
        )
    }
}

/// Nothing calls it. The compiler reads its IR, and its symbol is different for each instance.
fn describe<K: OpenKernel>() {
    black_box(K::DECLARATION);
    black_box(K::NUMBERS);
}

/// The compiler knows this name up to the version. The rest is for the linker's error.
macro_rules! link_name {
    () => {
        concat!(
            "{0}_warplend_",
            env!("CARGO_PKG_VERSION_MAJOR"),
            "_",
            env!("CARGO_PKG_VERSION_MINOR"),
            "_kernel_is_not_compiled__put_the_macro_warplend_instances_in_the_crate_that_launches_it"
        )
    };
}

/// Only assembly can make one symbol from another. That of a naked function is finished before
/// LLVM can rename anything.
///
/// A shared library may have undefined symbols, but no hidden ones.
// SAFETY: it jumps to a function of the same signature, which only warplend's macros define.
#[unsafe(naked)]
extern "C" fn compiled<K: OpenKernel>() -> &'static CompiledInstance {
    core::arch::naked_asm!(
        #[cfg(all(unix, not(target_vendor = "apple")))]
        concat!(".hidden ", link_name!()),
        #[cfg(target_arch = "x86_64")]
        concat!("jmp ", link_name!()),
        #[cfg(target_arch = "riscv64")]
        concat!("tail ", link_name!()),
        #[cfg(not(any(target_arch = "x86_64", target_arch = "riscv64")))]
        concat!("b ", link_name!()),
        sym describe::<K>,
    )
}

/// What an open kernel can take by value. The rest is checked for each instance.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel by value",
    note = "a value or a closure is `Copy + 'static`; add these bounds"
)]
pub trait MayBeOpenValue: Copy + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Copy + 'static> MayBeOpenValue for T {}

pub const fn require_open_value<T: MayBeOpenValue>() {}
