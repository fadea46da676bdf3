//! Queues launches, copies and fills.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr;

use cudarc::driver::sys::{self, CUlaunchAttributeID as Attribute, CUmemorytype};
use warplend_device::abi::{Header, LaunchState, Report};

use super::Cuda;
use crate::Result;
use crate::backend::{Address, KernelCall, RawStream, Step, Transfer};

// The hand-written PTX knows these.
const _: () = assert!(
    offset_of!(LaunchState, skip) == 4
        && offset_of!(LaunchState, token) == 8
        && offset_of!(LaunchState, report) == 16
        && offset_of!(LaunchState, ticket) == 32
        && offset_of!(Report, interrupted) == 4
        && size_of::<Report>() == 512
        && Report::SKIPPED == 2
);

/// The functions of `builtins.ptx` and `condition.ptx`.
pub struct Builtins {
    pub gate: usize,
    pub prepare: usize,
    pub finish: usize,
    pub fill: usize,
    pub condition: usize,
}

impl Cuda {
    pub(super) fn builtins(&self) -> Result<&Builtins> {
        if let Some(builtins) = self.builtins.get() {
            return Ok(builtins);
        }
        let load = |symbol| {
            self.load("the runtime's kernels", concat!(include_str!("builtins.ptx"), "\0"), symbol)
                .map(|it| it as usize)
        };
        let condition = || {
            self.load(
                "a graph's loop",
                concat!(include_str!("condition.ptx"), "\0"),
                c"warplend_condition",
            )
        };
        let builtins = Builtins {
            gate: load(c"warplend_gate")?,
            prepare: load(c"warplend_prepare")?,
            finish: load(c"warplend_finish")?,
            fill: load(c"warplend_fill")?,
            condition: if self.has_loops { condition()? as usize } else { 0 },
        };
        Ok(self.builtins.get_or_init(|| builtins))
    }

    /// # Safety
    /// The words are what the function takes.
    pub(super) unsafe fn launch_builtin<const N: usize>(
        &self,
        stream: RawStream,
        function: usize,
        threads: usize,
        mut words: [usize; N],
    ) -> Result<()> {
        let mut pointers = words.each_mut().map(|word| ptr::from_mut(word).cast::<c_void>());
        let (blocks, threads) = (threads.div_ceil(256) as u32, threads.min(256) as u32);
        // SAFETY: the caller promises the words.
        unsafe {
            cuda!(cuLaunchKernel(
                function as _,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                stream.cuda(),
                pointers.as_mut_ptr(),
                ptr::null_mut()
            ))
        }
    }

    /// # Safety
    /// The state and the token outlive the work queued after this.
    pub(super) unsafe fn gate(
        &self,
        stream: RawStream,
        state: Address,
        token: Address,
    ) -> Result<()> {
        // SAFETY: the caller promises both.
        unsafe { self.launch_builtin(stream, self.builtins()?.gate, 1, [state, token]) }
    }

    /// # Safety
    /// As for `Backend::submit`.
    #[inline]
    pub(super) unsafe fn launch(
        &self,
        stream: RawStream,
        call: &mut KernelCall,
        header: Header,
        is_chained: bool,
    ) -> Result<()> {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        let (function, spec) = (
            self.function(call.kernel, if is_chained { call.chained() } else { call.variant })?
                .raw(),
            &call.kernel.spec,
        );
        if !spec.foreign {
            // SAFETY: the words start with room for it.
            unsafe { call.words.as_mut_ptr().cast::<Header>().write(header) };
        }
        let mut extra = [
            BUFFER_POINTER as _,
            call.words.as_mut_ptr().cast(),
            BUFFER_SIZE as _,
            (&raw mut call.bytes).cast::<c_void>(),
            ptr::null_mut(),
        ];
        let extra = if call.bytes == 0 { ptr::null_mut() } else { extra.as_mut_ptr() };
        let ([x, y, z], [width, height, depth], shared) =
            (call.blocks, call.threads, call.shared_bytes as u32);
        // SAFETY: the caller promises the arguments, which the driver copies before it returns.
        unsafe {
            if !spec.cooperative && !is_chained {
                return cuda!(cuLaunchKernel(
                    function,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared,
                    stream.cuda(),
                    ptr::null_mut(),
                    extra
                ));
            }
            let mut attribute: sys::CUlaunchAttribute = std::mem::zeroed();
            match is_chained {
                true => {
                    (attribute.id, attribute.value.programmaticStreamSerializationAllowed) =
                        (Attribute::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 1)
                }
                false => {
                    (attribute.id, attribute.value.cooperative) =
                        (Attribute::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 1)
                }
            }
            let config = sys::CUlaunchConfig {
                gridDimX: x,
                gridDimY: y,
                gridDimZ: z,
                blockDimX: width,
                blockDimY: height,
                blockDimZ: depth,
                sharedMemBytes: shared,
                hStream: stream.cuda(),
                attrs: &mut attribute,
                numAttrs: 1,
            };
            cuda!(cuLaunchKernelEx(&config, function, ptr::null_mut(), extra))
        }
    }

    /// Queues a copy or a fill.
    ///
    /// # Safety
    /// As for `Backend::submit`.
    pub(super) unsafe fn move_data(&self, stream: RawStream, step: &Step) -> Result<()> {
        // SAFETY: the caller promises the memory.
        unsafe {
            match *step {
                Step::Copy(Transfer { to, from, bytes, rows: 1 }) => {
                    cuda!(cuMemcpyAsync(to.0 as _, from.0 as _, bytes, stream.cuda()))
                }
                Step::Copy(Transfer { to, from, bytes, rows }) => {
                    let unified = CUmemorytype::CU_MEMORYTYPE_UNIFIED;
                    let copy = sys::CUDA_MEMCPY2D {
                        srcXInBytes: 0,
                        srcY: 0,
                        srcMemoryType: unified,
                        srcHost: ptr::null(),
                        srcDevice: from.0 as _,
                        srcArray: ptr::null_mut(),
                        srcPitch: from.1,
                        dstXInBytes: 0,
                        dstY: 0,
                        dstMemoryType: unified,
                        dstHost: ptr::null_mut(),
                        dstDevice: to.0 as _,
                        dstArray: ptr::null_mut(),
                        dstPitch: to.1,
                        WidthInBytes: bytes,
                        Height: rows,
                    };
                    cuda!(cuMemcpy2DAsync_v2(&copy, stream.cuda()))
                }
                Step::Fill { to, ref pattern, count }
                    if pattern.iter().all(|&byte| byte == pattern[0]) =>
                {
                    cuda!(cuMemsetD8Async(
                        to as _,
                        pattern[0],
                        count * pattern.len(),
                        stream.cuda()
                    ))
                }
                Step::Fill { to, ref pattern, count } => {
                    let size = [8, 4, 1]
                        .into_iter()
                        .find(|&size| (to | pattern.len()).is_multiple_of(size))
                        .unwrap_or(1);
                    pattern.chunks(size).enumerate().try_for_each(|(index, piece)| {
                        let word =
                            piece.iter().rev().fold(0, |word, &byte| word << 8 | usize::from(byte));
                        self.launch_builtin(
                            stream,
                            self.builtins()?.fill,
                            count,
                            [to + index * size, pattern.len(), count, word, size],
                        )
                    })
                }
                Step::Launch(_) | Step::While { .. } => unreachable!("this step moves no data"),
            }
        }
    }
}
