//! Runs launches, copies and loops on the CPU.

use std::sync::atomic::{AtomicU32, Ordering};

use warplend_device::abi::cpu::{self, Failure, Grid, Workers};

use crate::backend::{
    Address, HEADER_WORDS, KernelCall, Step, Transfer, cancelled_error, panic_error,
};
use crate::error::{Error, ErrorKind, Result};
use crate::helpers;

pub struct Machine {
    pub is_checked: bool,
    /// Keeps all work on the calling thread.
    pub is_serial: bool,
    pub token: Option<Address>,
}

impl Workers for Machine {
    fn run(&self, copies: usize, job: &(dyn Fn() + Sync)) {
        helpers::fan_out(if self.is_serial { 1 } else { copies }, job);
    }
}

impl Machine {
    fn token(&self) -> Option<&AtomicU32> {
        // SAFETY: a token outlives the work that it was given to.
        self.token.map(|address| unsafe { AtomicU32::from_ptr(address as *mut u32) })
    }

    fn check_token(&self, has_started: bool) -> Result<()> {
        let is_cancelled = self.token().is_some_and(|flag| flag.load(Ordering::Relaxed) != 0);
        if is_cancelled { Err(cancelled_error(has_started)) } else { Ok(()) }
    }

    /// # Safety
    /// As for `Backend::submit`.
    pub unsafe fn run(&self, steps: &[Step]) -> Result<()> {
        self.check_token(false)?;
        // SAFETY: the caller promises it.
        unsafe { self.run_all(steps) }
    }

    unsafe fn run_all(&self, steps: &[Step]) -> Result<()> {
        // SAFETY: the caller promises all the memory that the steps name.
        steps.iter().try_for_each(|step| unsafe {
            match *step {
                Step::Launch(ref call) => return self.launch(call),
                Step::Copy(Transfer { to, from, bytes, rows }) => {
                    for row in 0..rows {
                        std::ptr::copy(
                            (from.0 + row * from.1) as *const u8,
                            (to.0 + row * to.1) as *mut u8,
                            bytes,
                        );
                    }
                }
                Step::Fill { to, ref pattern, count } => fill(
                    std::slice::from_raw_parts_mut(to as *mut u8, count * pattern.len()),
                    pattern,
                ),
                Step::While { condition, ref body } => {
                    while (condition as *const u32).read() != 0 {
                        self.check_token(true)?;
                        self.run_all(body)?;
                    }
                }
            }
            Ok(())
        })
    }

    unsafe fn launch(&self, call: &KernelCall) -> Result<()> {
        let spec = &call.kernel.spec;
        let grid = Grid {
            entry: spec.cpu.expect("`resources` refuses other kernels"),
            words: &call.words[HEADER_WORDS..],
            blocks: call.blocks,
            threads: call.threads,
            shared_bytes: call.shared_bytes,
            owners_of_one: call.owners_of_one,
            cooperative: spec.cooperative,
            stack_bytes: spec.stack_bytes,
            check: self.is_checked,
            token: self.token(),
        };
        // SAFETY: the caller promises that the words fit the kernel.
        unsafe { cpu::execute(&grid, self) }.map_err(|failure| match failure {
            Failure::Panic(panic) => panic_error(spec.name, &panic),
            Failure::Check(finding) => {
                Error::deferred(ErrorKind::Check, format!("in kernel `{}`: {finding}", spec.name))
            }
            Failure::Cancelled => cancelled_error(true),
            Failure::Resources(cause) => Error::deferred(ErrorKind::OutOfMemory, cause),
        })
    }
}

/// Doubles what has been written, so that a short pattern costs few copies.
fn fill(bytes: &mut [u8], pattern: &[u8]) {
    bytes[..pattern.len()].copy_from_slice(pattern);
    let mut done = pattern.len();
    while done < bytes.len() {
        let more = done.min(bytes.len() - done).min(pattern.len() << 14);
        bytes.copy_within(..more, done);
        done += more;
    }
}
