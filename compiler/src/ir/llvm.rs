//! Turns mended IR into PTX with the toolchain's own LLVM, since rustc reads no IR.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use libloading::Library;

use crate::child::{self, Arch};
use crate::toolchain::Llvm;
use crate::{Error, Toolchain};

type Handle = *mut c_void;

pub fn emit_ptx(toolchain: &Toolchain, arch: Arch<'_>, ir: &str) -> Result<String, Error> {
    let llvm = Llvm::of(toolchain)?;
    // SAFETY: it is LLVM.
    unsafe { emit_with(llvm.library, arch, ir) }
        .map_err(|cause| Error::new(format!("it failed; report this to warplend ({cause})")))
}

/// What it makes is left to the end of the compiler's process.
///
/// # Safety
/// `llvm` has LLVM's C interface.
unsafe fn emit_with(
    llvm: &Library,
    arch: Arch<'_>,
    ir: &str,
) -> Result<String, Box<dyn std::error::Error>> {
    const AGGRESSIVE: c_int = 3;
    const DEFAULT: c_int = 0;
    const ASSEMBLY: c_int = 0;
    let [cpu, features] = child::machine(arch).map(CString::new);
    let (cpu, features, triple) = (cpu?, features?, CString::new(child::TARGET)?);
    let (mut module, mut target, mut output) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
    let mut message: *mut c_char = ptr::null_mut();
    // SAFETY: each call has the signature that llvm-c declares, and uses only what earlier ones
    // made. The context is new, so the host's build is untouched.
    unsafe {
        macro_rules! call {
            ($name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {
                llvm.get::<unsafe extern "C" fn($($type),*) -> $result>(stringify!($name))?($($argument),*)
            };
        }
        call!(LLVMInitializeNVPTXTargetInfo() -> ());
        call!(LLVMInitializeNVPTXTarget() -> ());
        call!(LLVMInitializeNVPTXTargetMC() -> ());
        call!(LLVMInitializeNVPTXAsmPrinter() -> ());
        let context = call!(LLVMContextCreate() -> Handle);
        let text = call!(LLVMCreateMemoryBufferWithMemoryRangeCopy(ir.as_ptr() => *const u8, ir.len() => usize, c"kernel".as_ptr() => *const c_char) -> Handle);
        let has_failed = call!(LLVMParseIRInContext(context => Handle, text => Handle, &mut module => *mut Handle, &mut message => *mut *mut c_char) -> c_int)
            != 0
            || call!(LLVMGetTargetFromTriple(triple.as_ptr() => *const c_char, &mut target => *mut Handle, &mut message => *mut *mut c_char) -> c_int)
                != 0
            || {
                let machine = call!(LLVMCreateTargetMachine(
                    target => Handle, triple.as_ptr() => *const c_char, cpu.as_ptr() => *const c_char, features.as_ptr() => *const c_char,
                    AGGRESSIVE => c_int, DEFAULT => c_int, DEFAULT => c_int
                ) -> Handle);
                call!(LLVMTargetMachineEmitToMemoryBuffer(
                    machine => Handle, module => Handle, ASSEMBLY => c_int, &mut message => *mut *mut c_char, &mut output => *mut Handle
                ) -> c_int)
                    != 0
            };
        if has_failed {
            return Err(CStr::from_ptr(message).to_string_lossy().into());
        }
        let bytes = std::slice::from_raw_parts(
            call!(LLVMGetBufferStart(output => Handle) -> *const u8),
            call!(LLVMGetBufferSize(output => Handle) -> usize),
        );
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn emitted(ir: &str) -> Result<String, Error> {
        emit_ptx(&Toolchain::on_path().unwrap(), Arch("sm_90"), ir)
    }

    #[test]
    fn the_ptx_is_for_the_architecture() {
        let ir = format!("target triple = \"{}\"\ndefine void @f() {{ ret void }}", child::TARGET);
        assert!(emitted(&ir).unwrap().contains(".version 8.3\n.target sm_90"));
    }

    #[test]
    fn malformed_ir_is_an_error_with_llvms_reason() {
        assert!(emitted("nonsense").unwrap_err().message.contains("expected top-level entity"));
    }
}
