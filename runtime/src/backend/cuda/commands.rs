//! Turns launches, copies and fills into the driver's commands, for a stream or for a graph.

use std::ffi::c_void;

use warplend_device::abi::Header;

use super::gpu::Gpu;
use super::module::Function;
use super::sys::{self, Handle};
use crate::backend::{Address, KernelCall, RawStream, Step, Transfer};
use crate::error::Result;

/// Larger parameters fill the driver's queue sooner.
const USUAL_PARAMETER_BYTES: usize = 2048;

pub struct KernelCommand {
    pub function: Handle,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub parameters: *const c_void,
    pub parameter_bytes: usize,
    pub is_cooperative: bool,
    /// Where each parameter starts, if it is cooperative.
    pub offsets: &'static [usize],
    /// It may start while the kernel before it is ending. Only graphs have such.
    pub is_chained: bool,
}

impl KernelCommand {
    /// Calls `launch` with the list that passes the parameters as one block.
    #[inline]
    pub fn with_extra<R>(&self, launch: impl FnOnce(*const usize) -> R) -> R {
        const END: usize = 0;
        const BUFFER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        let size = (&raw const self.parameter_bytes).expose_provenance();
        let extra = [BUFFER, self.parameters.expose_provenance(), BUFFER_SIZE, size, END];
        launch(if self.parameter_bytes == 0 { std::ptr::null() } else { extra.as_ptr() })
    }
}

impl From<Transfer> for sys::Memcpy3d {
    fn from(Transfer { to, from, bytes, rows }: Transfer) -> Self {
        // One row has no pitch, and so may be longer than the largest.
        let end =
            |(address, pitch)| sys::MemcpyEnd::unified(address, if rows == 1 { 0 } else { pitch });
        Self { from: end(from), to: end(to), row_bytes: bytes, rows, depth: 1 }
    }
}

/// Runs commands one after another.
///
/// Each unsafe method needs the promises of `Backend::submit` for the memory that it is given.
pub trait Sink {
    fn gpu(&self) -> &'static Gpu;

    unsafe fn kernel(&mut self, command: &KernelCommand) -> Result<()>;

    unsafe fn copy(&mut self, transfer: Transfer) -> Result<()>;

    unsafe fn set_bytes(&mut self, to: Address, value: u8, bytes: usize) -> Result<()>;

    /// Launches one of the runtime's own kernels, which takes these words.
    unsafe fn builtin<const N: usize>(
        &mut self,
        function: Handle,
        threads: usize,
        words: [usize; N],
    ) -> Result<()> {
        // SAFETY: the caller promises the words.
        unsafe {
            self.kernel(&KernelCommand {
                function,
                blocks: [threads.div_ceil(256) as u32, 1, 1],
                threads: [threads.min(256) as u32, 1, 1],
                shared_bytes: 0,
                parameters: words.as_ptr().cast(),
                parameter_bytes: size_of_val(&words),
                is_cooperative: false,
                offsets: &[],
                is_chained: false,
            })
        }
    }

    #[inline(always)]
    unsafe fn launch(
        &mut self,
        call: &mut KernelCall,
        header: Header,
        is_chained: bool,
    ) -> Result<()> {
        let variant = if is_chained { call.chained() } else { call.variant };
        let Function { handle: function, offsets, .. } =
            *self.gpu().function(call.kernel, variant)?;
        let spec = &call.kernel.spec;
        // SAFETY: the words start with room for the header, and the caller promises the rest. The
        // driver copies them before it returns.
        unsafe {
            if !spec.foreign {
                call.words.as_mut_ptr().cast::<Header>().write(header);
            }
            self.kernel(&KernelCommand {
                function,
                blocks: call.blocks,
                threads: call.threads,
                shared_bytes: call.shared_bytes as u32,
                parameters: call.words.as_ptr().cast(),
                parameter_bytes: call.bytes,
                is_cooperative: spec.cooperative,
                offsets,
                is_chained,
            })
        }
    }

    /// Runs a copy or a fill.
    unsafe fn move_data(&mut self, step: &Step) -> Result<()> {
        let gpu = self.gpu();
        // SAFETY: the caller promises the memory.
        unsafe {
            match *step {
                Step::Copy(Transfer { to, from, bytes, rows }) if gpu.copies_row_by_row(step) => {
                    (0..rows).try_for_each(|row| {
                        self.copy(Transfer::linear(to.0 + row * to.1, from.0 + row * from.1, bytes))
                    })
                }
                Step::Copy(transfer) => self.copy(transfer),
                Step::Fill { to, ref pattern, count } => match piece_bytes(to, pattern) {
                    None => self.set_bytes(to, pattern[0], count * pattern.len()),
                    Some(size) => {
                        pattern.chunks(size).enumerate().try_for_each(|(index, piece)| {
                            let word = piece
                                .iter()
                                .rev()
                                .fold(0, |word, &byte| word << 8 | usize::from(byte));
                            let words = [to + index * size, pattern.len(), count, word, size];
                            self.builtin(gpu.builtins()?.fill, count, words)
                        })
                    }
                },
                Step::Launch(_) | Step::While { .. } => unreachable!("this step moves no data"),
            }
        }
    }
}

/// How much of a fill's pattern one kernel writes. `None` if its bytes are equal, and it needs none.
fn piece_bytes(to: Address, pattern: &[u8]) -> Option<usize> {
    let is_uniform = pattern.iter().all(|&byte| byte == pattern[0]);
    [8, 4, 1].into_iter().find(|&size| !is_uniform && (to | pattern.len()).is_multiple_of(size))
}

impl Gpu {
    /// Such rows are gigabytes apart, and so few.
    fn copies_row_by_row(&self, step: &Step) -> bool {
        matches!(step, Step::Copy(it) if it.rows > 1 && it.to.1.max(it.from.1) > self.max_pitch)
    }

    /// How many places of a stream's queue a step takes.
    #[inline]
    pub fn places_for(&self, step: &Step) -> u32 {
        match step {
            Step::Launch(call) => 1 + u32::from(call.bytes > USUAL_PARAMETER_BYTES),
            Step::Copy(transfer) if self.copies_row_by_row(step) => transfer.rows as u32,
            Step::Fill { to, pattern, .. } => {
                piece_bytes(*to, pattern).map_or(1, |size| (pattern.len() / size) as u32)
            }
            Step::Copy(_) | Step::While { .. } => 1,
        }
    }
}

#[derive(Clone, Copy)]
pub struct OnStream {
    pub gpu: &'static Gpu,
    pub stream: RawStream,
}

impl Sink for OnStream {
    #[inline]
    fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    #[inline]
    unsafe fn kernel(&mut self, command: &KernelCommand) -> Result<()> {
        let KernelCommand { function, blocks, threads, shared_bytes, .. } = *command;
        // Even with no attribute, this call is a little quicker than `cuLaunchKernel`.
        let config = sys::LaunchConfig {
            blocks,
            threads,
            shared_bytes,
            stream: self.stream.0,
            attribute: &sys::LaunchAttribute::cooperative(),
            attributes: command.is_cooperative.into(),
        };
        // SAFETY: the caller promises the parameters.
        command.with_extra(|extra| unsafe {
            call!(self.gpu.driver, cuLaunchKernelEx(&config, function, 0, extra))
        })
    }

    unsafe fn copy(&mut self, transfer: Transfer) -> Result<()> {
        let Transfer { to, from, bytes, rows } = transfer;
        // SAFETY: the caller promises the memory.
        unsafe {
            match rows {
                1 => call!(self.gpu.driver, cuMemcpyAsync(to.0, from.0, bytes, self.stream.0)),
                _ => call!(self.gpu.driver, cuMemcpy3DAsync_v2(&transfer.into(), self.stream.0)),
            }
        }
    }

    unsafe fn set_bytes(&mut self, to: Address, value: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller promises the memory.
        unsafe { call!(self.gpu.driver, cuMemsetD8Async(to, value, bytes, self.stream.0)) }
    }
}
