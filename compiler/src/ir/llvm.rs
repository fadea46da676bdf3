//! Runs the toolchain's own LLVM on IR, since rustc reads none.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::Once;

use libloading::Library;

use crate::child::{self, Arch};
use crate::toolchain::Llvm;
use crate::{Error, Toolchain};

type Handle = *mut c_void;
type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Calls a function of LLVM's C interface, with the signature that its arguments state.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {
        $library.get::<unsafe extern "C" fn($($type),*) $(-> $result)?>(stringify!($name))?($($argument),*)
    };
}

/// A pipeline in the syntax of LLVM's `opt`.
#[derive(Clone, Copy)]
pub struct Passes<'a> {
    pipeline: &'a str,
    knows_target: bool,
}

impl<'a> Passes<'a> {
    pub const fn for_gpu(pipeline: &'a str) -> Self {
        Self { pipeline, knows_target: true }
    }

    pub const fn for_no_target(pipeline: &'a str) -> Self {
        Self { pipeline, knows_target: false }
    }
}

/// LLVM for one architecture. Each call has a context of its own, so threads can share it, and the
/// host's build is untouched.
pub struct Backend {
    library: &'static Library,
    machine: [String; 2],
}

impl Backend {
    pub fn new(toolchain: &Toolchain, arch: Arch<'_>) -> Result<Self, Error> {
        static REGISTER: Once = Once::new();
        let library = Llvm::of(toolchain)?.library;
        let mut outcome = Ok(());
        // SAFETY: the library is LLVM, and these functions take no arguments.
        let register = || unsafe {
            call!(library, LLVMInitializeNVPTXTargetInfo());
            call!(library, LLVMInitializeNVPTXTarget());
            call!(library, LLVMInitializeNVPTXTargetMC());
            call!(library, LLVMInitializeNVPTXAsmPrinter());
            Ok(())
        };
        REGISTER.call_once(|| outcome = register());
        reported(outcome).map(|()| Self { library, machine: child::machine(arch) })
    }

    /// The IR after these passes.
    pub fn run(&self, ir: &str, passes: &[Passes<'_>]) -> Result<String, Error> {
        reported(Work::on(self, ir).and_then(|work| {
            passes.iter().try_for_each(|&it| work.run(it))?;
            work.print()
        }))
    }

    /// Turns the IR into PTX.
    pub fn emit(&self, ir: &str) -> Result<String, Error> {
        reported(Work::on(self, ir).and_then(|work| work.emit()))
    }
}

fn reported<T>(outcome: Outcome<T>) -> Result<T, Error> {
    outcome.map_err(|cause| Error::new(format!("it failed; report this to warplend ({cause})")))
}

/// A valid module and a target machine. In all of its `unsafe` blocks, each call has the signature
/// that llvm-c declares, and uses only what earlier calls made.
struct Work {
    library: &'static Library,
    context: Handle,
    module: Handle,
    machine: Handle,
    /// The errors that LLVM has reported to the context. The box keeps their address.
    errors: Box<Errors>,
}

struct Errors {
    library: &'static Library,
    text: std::cell::RefCell<String>,
}

/// Takes a text that LLVM has allocated.
///
/// # Safety
/// `library` made it, or it is null.
unsafe fn take_message(library: &Library, message: *mut c_char) -> Outcome<String> {
    if message.is_null() {
        return Ok(String::new());
    }
    // SAFETY: the caller promises it.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        call!(library, LLVMDisposeMessage(message => *mut c_char));
        Ok(text)
    }
}

/// Without a handler, LLVM would print its remarks, and end the process on an error.
unsafe extern "C" fn note_error(diagnostic: Handle, errors: *const Errors) {
    const ERROR: c_int = 0;
    // SAFETY: LLVM passes a diagnostic, and the pointer that it was given with this function.
    let note = || unsafe {
        let Errors { library, text } = &*errors;
        if call!(library, LLVMGetDiagInfoSeverity(diagnostic => Handle) -> c_int) == ERROR {
            let message =
                call!(library, LLVMGetDiagInfoDescription(diagnostic => Handle) -> *mut c_char);
            text.borrow_mut().push_str(&take_message(library, message)?);
        }
        Outcome::Ok(())
    };
    let _ = note();
}

impl Work {
    fn on(backend: &Backend, ir: &str) -> Outcome<Self> {
        const AGGRESSIVE: c_int = 3;
        const DEFAULT: c_int = 0;
        const RETURN_STATUS: c_int = 2;
        type Handler = unsafe extern "C" fn(Handle, *const Errors);
        let library = backend.library;
        let [cpu, features] = backend.machine.clone().map(CString::new);
        let cpu = cpu?;
        let features = features?;
        let triple = CString::new(child::TARGET)?;
        let mut target = ptr::null_mut();
        let mut message = ptr::null_mut();
        // SAFETY: as the type says. The parser takes the buffer, and the errors outlive the context.
        unsafe {
            let context = call!(library, LLVMContextCreate() -> Handle);
            let errors = Box::new(Errors { library, text: Default::default() });
            let mut work = Self {
                library,
                context,
                module: ptr::null_mut(),
                machine: ptr::null_mut(),
                errors,
            };
            call!(library, LLVMContextSetDiagnosticHandler(context => Handle, note_error => Handler, &*work.errors => *const Errors));
            let text = call!(library, LLVMCreateMemoryBufferWithMemoryRangeCopy(ir.as_ptr() => *const u8, ir.len() => usize, c"kernel".as_ptr() => *const c_char) -> Handle);
            let has_failed = call!(library, LLVMParseIRInContext(context => Handle, text => Handle, &mut work.module => *mut Handle, &mut message => *mut *mut c_char) -> c_int)
                != 0
                || call!(library, LLVMGetTargetFromTriple(triple.as_ptr() => *const c_char, &mut target => *mut Handle, &mut message => *mut *mut c_char) -> c_int)
                    != 0
                || call!(library, LLVMVerifyModule(work.module => Handle, RETURN_STATUS => c_int, &mut message => *mut *mut c_char) -> c_int)
                    != 0;
            let message = take_message(library, message)?;
            if has_failed {
                return Err(message.into());
            }
            work.machine = call!(library, LLVMCreateTargetMachine(
                target => Handle, triple.as_ptr() => *const c_char, cpu.as_ptr() => *const c_char, features.as_ptr() => *const c_char,
                AGGRESSIVE => c_int, DEFAULT => c_int, DEFAULT => c_int
            ) -> Handle);
            Ok(work)
        }
    }

    fn run(&self, passes: Passes<'_>) -> Outcome<()> {
        let library = self.library;
        let pipeline = CString::new(passes.pipeline)?;
        let machine = if passes.knows_target { self.machine } else { ptr::null_mut() };
        // SAFETY: as the type says. The machine may be null.
        unsafe {
            let options = call!(library, LLVMCreatePassBuilderOptions() -> Handle);
            let error = call!(library, LLVMRunPasses(self.module => Handle, pipeline.as_ptr() => *const c_char, machine => Handle, options => Handle) -> Handle);
            call!(library, LLVMDisposePassBuilderOptions(options => Handle));
            if error.is_null() {
                return Ok(());
            }
            let message = call!(library, LLVMGetErrorMessage(error => Handle) -> *mut c_char);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            call!(library, LLVMDisposeErrorMessage(message => *mut c_char));
            Err(text.into())
        }
    }

    fn print(&self) -> Outcome<String> {
        // SAFETY: as the type says.
        let text = unsafe {
            take_message(
                self.library,
                call!(self.library, LLVMPrintModuleToString(self.module => Handle) -> *mut c_char),
            )
        };
        self.unless_reported(text?)
    }

    fn emit(&self) -> Outcome<String> {
        const ASSEMBLY: c_int = 0;
        let library = self.library;
        let mut output = ptr::null_mut();
        let mut message = ptr::null_mut();
        // SAFETY: as the type says. The bytes are copied before their buffer is freed.
        unsafe {
            let status = call!(library, LLVMTargetMachineEmitToMemoryBuffer(
                self.machine => Handle, self.module => Handle, ASSEMBLY => c_int, &mut message => *mut *mut c_char, &mut output => *mut Handle
            ) -> c_int);
            if status != 0 {
                return Err(take_message(library, message)?.into());
            }
            let bytes = std::slice::from_raw_parts(
                call!(library, LLVMGetBufferStart(output => Handle) -> *const u8),
                call!(library, LLVMGetBufferSize(output => Handle) -> usize),
            );
            let ptx = String::from_utf8_lossy(bytes).into_owned();
            call!(library, LLVMDisposeMemoryBuffer(output => Handle));
            self.unless_reported(ptx)
        }
    }

    fn unless_reported(&self, text: String) -> Outcome<String> {
        let errors = self.errors.text.take();
        if errors.is_empty() { Ok(text) } else { Err(errors.into()) }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        // SAFETY: as the type says. The context frees its module, and a null machine is ignored.
        let free = || unsafe {
            call!(self.library, LLVMContextDispose(self.context => Handle));
            call!(self.library, LLVMDisposeTargetMachine(self.machine => Handle));
            Outcome::Ok(())
        };
        let _ = free();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn emitted(ir: &str) -> Result<String, Error> {
        Backend::new(&Toolchain::on_path().unwrap(), Arch("sm_90"))?.emit(ir)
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
