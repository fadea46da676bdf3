//! Launches a warplend kernel as the runtime does: behind a header, and with a report for a panic.

use std::mem::offset_of;

use warplend_device::abi::{self, Header, LaunchState, Report};

use crate::error::bail;
use crate::memory::set_value;
use crate::{Memory, Module, Result, Shape};

/// How a launch went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// What the kernel printed.
    pub printed: String,
    /// The first panic of any thread. The later threads still ran.
    pub panic: Option<Panic>,
}

/// A kernel's panic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Panic {
    /// With its numbers filled in.
    pub message: String,
    /// The user's file.
    pub file: String,
    /// The line in that file.
    pub line: u32,
    /// The index of the block.
    pub block: [u32; 3],
    /// The index of the thread in its block.
    pub thread: [u32; 3],
}

impl Module {
    /// Runs the one entry point of a kernel that warplend compiled.
    ///
    /// `words` are its arguments, without the header: [`Buffer::words`](crate::Buffer::words) for a
    /// buffer, and a value's bytes padded to whole words.
    pub fn launch(&self, shape: Shape, words: &[u64], memory: &mut Memory) -> Result<Outcome> {
        let entries: Vec<_> = self.entries().collect();
        let [entry] = entries[..] else {
            bail!("a kernel has one entry point, but this module has {}", entries.len());
        };
        let report = memory.buffer(&[0u8; size_of::<Report>()]);
        let mut state = [0u8; size_of::<LaunchState>()];
        set_value(&mut state[offset_of!(LaunchState, report)..][..8], report.address());
        let mut header = [0; size_of::<Header>() / 8];
        header[offset_of!(Header, state) / 8] = memory.buffer(&state).address();

        let printed = self.run(entry, shape, &[&header, words].concat(), memory)?;

        let bytes = memory.read(report);
        // SAFETY: the buffer has the size of a report, which holds only integers.
        let mut report = unsafe { bytes.as_ptr().cast::<Report>().read_unaligned() };
        let panic = (*report.status.get_mut() == Report::PANICKED).then(|| {
            let abi::Panic { message, file, line, block, thread, .. } = report.panic(&self.text);
            Panic { message, file, line, block, thread }
        });
        Ok(Outcome { printed, panic })
    }
}
