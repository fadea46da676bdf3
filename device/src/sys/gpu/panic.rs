//! Records a panic and ends its thread. A `trap` would end the whole CUDA context.
//!
//! Formatting takes 50 registers or more from every thread of a kernel. So the compiler patches
//! `core` to send constant messages and bounds checks straight to `warplend_fail`, and only a
//! message with arguments comes to the handler.

use core::fmt::{self, Write};
use core::panic::{Location, PanicInfo};
use core::sync::atomic::Ordering::Relaxed;

use super::{Context, exit, header, state};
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
    record(header(), message, a, b, c, location)
}

#[cold]
#[inline(never)]
fn record(
    header: Header,
    message: &str,
    a: usize,
    b: usize,
    c: usize,
    location: &Location<'_>,
) -> ! {
    let report = claim(header, location);
    report.numbers = [a, b, c];
    report.message_len = copy(message.as_bytes(), &mut report.message);
    exit()
}

/// Fills in all of the report but its message. Only the first thread to panic returns.
#[inline(always)]
fn claim(header: Header, location: &Location<'_>) -> &'static mut Report {
    // SAFETY: the state and its report outlive the launch, and one thread alone wins the swap.
    let report = unsafe {
        if state!(header, failed).update(Update::Swap, 1u32, Relaxed, MemoryScope::Device) != 0 {
            exit();
        }
        &mut *state!(header, report).load::<u64, *mut Report>(8)
    };
    let (context, file) = (Context::new(None, false), location.file().as_bytes());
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
    let (len, mut index) = (from.len().min(to.len()) as u32, 0);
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
