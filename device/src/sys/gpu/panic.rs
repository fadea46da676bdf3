//! Records a panic and ends its thread. A `trap` would end the whole CUDA context.
//!
//! Formatting takes 50 registers or more from every thread of a kernel. So the compiler patches
//! `core` to send constant messages and bounds checks straight to `warplend_fail`, and only a
//! message with arguments comes to the handler.

use core::fmt::{self, Write};
use core::mem::offset_of;
use core::panic::{Location, PanicInfo};
use core::sync::atomic::Ordering::Relaxed;

use super::{Context, Place, exit, header, state};
use crate::MemoryScope;
use crate::abi::{Header, Report};
use crate::atomic::Update;

/// Panics with a message in which each `abi::NUMBER` stands for one of `numbers`.
#[inline(always)]
#[track_caller]
pub fn fail(message: &str, [a, b, c]: [usize; 3]) -> ! {
    warplend_fail(message, a, b, c, Location::caller())
}

#[unsafe(no_mangle)]
fn warplend_fail(message: &str, a: usize, b: usize, c: usize, location: &Location<'_>) -> ! {
    let Header { state, tag, .. } = header();
    warplend_record(state, tag, message, a, b, c, location)
}

/// The optimiser knows this function and the next by their names and arguments.
#[cold]
#[inline(never)]
#[unsafe(no_mangle)]
fn warplend_record(
    state: u64,
    tag: u32,
    message: &str,
    a: usize,
    b: usize,
    c: usize,
    location: &Location<'_>,
) -> ! {
    let report = claim(Header { state, tag, cancellable: 0 }, location);
    report.numbers = [a, b, c];
    report.message_len = copy(message.as_bytes(), &mut report.message);
    exit()
}

/// A special register. LLVM would keep the kernel's own first reading of it for as long as it could panic.
macro_rules! read_again {
    ($register:literal) => {{
        let value: u32;
        // SAFETY: only reads the register.
        unsafe { core::arch::asm!(concat!("mov.u32 {}, %", $register, ";"), out(reg32) value, options(nomem, nostack)) };
        value
    }};
}

/// Panics with constant texts, which the host looks up by their numbers. It is inlined at each
/// panic, and writes single words: a pair would tie two of the working code's registers together.
#[cold]
#[unsafe(no_mangle)]
fn warplend_record_numbers(
    state: u64,
    tag: u32,
    message: u32,
    len: usize,
    a: usize,
    b: usize,
    c: usize,
    place: u32,
) -> ! {
    let report =
        Place::Global(core::ptr::from_mut(win(Header { state, tag, cancellable: 0 })).cast());
    macro_rules! store {
        ($field:ident: $($word:expr),+) => {
            let mut at = offset_of!(Report, $field);
            // SAFETY: each field has room for its words, and this thread alone writes the report.
            $(let word = $word as u32; unsafe { report.add(at).store::<u32, u32>(word, 4) }; at += 4;)+
            let _ = at;
        };
    }
    store!(status: Report::PANICKED);
    store!(tag: tag);
    store!(texts: message, place);
    store!(message_len: len);
    store!(numbers: a, a >> 32, b, b >> 32, c, c >> 32);
    store!(block: read_again!("ctaid.x"), read_again!("ctaid.y"), read_again!("ctaid.z"));
    store!(thread: read_again!("tid.x"), read_again!("tid.y"), read_again!("tid.z"));
    exit()
}

/// The launch's report. Only the first thread to panic returns.
#[inline(always)]
fn win(header: Header) -> &'static mut Report {
    // SAFETY: the state and its report outlive the launch, and one thread alone wins the swap.
    unsafe {
        if state!(header, failed).update(Update::Swap, 1u32, Relaxed, MemoryScope::Device) != 0 {
            exit();
        }
        &mut *state!(header, report).load::<u64, *mut Report>(8)
    }
}

/// Fills in all of the report but its message. Only the first thread to panic returns.
#[inline(always)]
fn claim(header: Header, location: &Location<'_>) -> &'static mut Report {
    let report = win(header);
    let context = Context::new(None, false);
    let file = location.file().as_bytes();
    *report.status.get_mut() = Report::PANICKED;
    (report.tag, report.line, report.column) = (header.tag, location.line(), location.column());
    (report.block, report.thread) = (context.block_idx(), context.thread_idx());
    let end = file.get(file.len().saturating_sub(report.file.len())..).unwrap_or_default();
    report.file_len = copy(end, &mut report.file);
    report
}

/// Gives the number of bytes that fitted.
#[inline(always)]
fn copy(from: &[u8], to: &mut [u8]) -> u32 {
    let len = from.len().min(to.len()) as u32;
    let mut index = 0;
    while index < len {
        // SAFETY: in bounds of both. The opaque step keeps the loop from being unrolled, which
        // would cost registers.
        unsafe {
            *to.get_unchecked_mut(index as usize) = *from.get_unchecked(index as usize);
            core::arch::asm!(".pragma \"nounroll\"; add.u32 {0}, {0}, 1;", inout(reg32) index, options(nomem, nostack));
        }
    }
    len
}

impl Write for Report {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.message.get_mut(self.message_len as usize..).unwrap_or_default();
        self.message_len += copy(text.as_bytes(), room);
        Ok(())
    }
}

#[panic_handler]
#[inline(never)]
fn panic(info: &PanicInfo<'_>) -> ! {
    let report = claim(header(), info.location().unwrap_or(Location::caller()));
    let _ = write!(report, "{}", info.message());
    exit()
}
