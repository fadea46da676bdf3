//! Macros for wrapping instructions that only some GPUs have.

/// The body, where the kernel's `arch` has the instruction.
///
/// For an older GPU it is a call that cannot be linked, which makes a build error that names the
/// architecture. The host only type-checks kernels with an `arch`; any other kernel panics here.
macro_rules! needs {
    ($arch:literal, $body:expr) => {{
        #[cfg(all(target_arch = "nvptx64", warplend_sm = $arch))]
        {
            $body
        }
        #[cfg(all(target_arch = "nvptx64", not(warplend_sm = $arch)))]
        {
            unsafe extern "C" {
                #[link_name = concat!("warplend_needs_arch_", $arch)]
                safe fn unavailable() -> !;
            }
            unavailable()
        }
        #[cfg(not(target_arch = "nvptx64"))]
        {
            panic!(concat!("this operation needs a GPU and `#[kernel(arch = \"", $arch, "\")]`"))
        }
    }};
}

/// Expands `$body` for each 16-bit format, with `$name!()` as the format's name in PTX.
macro_rules! by_format {
    ($format:ty, |$name:ident| $body:expr) => {
        if <$format as $crate::hardware::float16::sealed::Format>::IS_BF16 {
            macro_rules! $name {
                () => {
                    "bf16"
                };
            }
            $body
        } else {
            macro_rules! $name {
                () => {
                    "f16"
                };
            }
            $body
        }
    };
}

/// Inline PTX that all lanes of a warp must execute together.
///
/// LLVM may clone inline assembly into the arms of a branch, but not a convergent call, so one
/// comes first. It costs nothing in the machine code.
macro_rules! converged_asm {
    ($($arguments:tt)*) => {{
        $crate::sys::active_mask();
        core::arch::asm!($($arguments)*)
    }};
}
