//! The driver's own objects, for baselines that have nothing around its calls.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys;
use warplend::KernelInfo;

use super::{Context, Result, check_status};

/// The GPU's primary context, which warplend uses too.
#[derive(Clone, Copy)]
pub struct RawContext(usize);

impl RawContext {
    /// It also becomes current on this thread.
    pub fn of(context: &Context) -> Result<Self> {
        let mut current = null_mut();
        // SAFETY: only reads the context that `foreign` makes current.
        context.foreign([], |_, []| unsafe { sys::cuCtxGetCurrent(&mut current) } as _)?;
        let raw = Self(current as usize);
        raw.enter().map(|()| raw)
    }

    /// Makes it current on this thread.
    pub fn enter(self) -> Result<()> {
        // SAFETY: warplend keeps the primary context for as long as the process runs.
        check_status(unsafe { sys::cuCtxSetCurrent(self.0 as _) } as _)
    }
}

/// A stream that warplend knows nothing of.
pub struct RawStream(usize);

impl RawStream {
    pub fn new(context: RawContext) -> Result<Self> {
        context.enter()?;
        let mut stream = null_mut();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as _;
        // SAFETY: only creates a stream, in the current context.
        check_status(unsafe { sys::cuStreamCreate(&mut stream, flags) } as _)?;
        Ok(Self(stream as usize))
    }

    pub fn handle(&self) -> sys::CUstream {
        self.0 as _
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        check_status(unsafe { sys::cuStreamSynchronize(self.handle()) } as _)
    }

    /// # Safety
    /// `to` has room for the values, and nothing changes either side until the copy has ended.
    pub unsafe fn upload(&self, from: &[f32], to: u64) -> Result<()> {
        let bytes = size_of_val(from);
        // SAFETY: the caller promises both sides.
        check_status(unsafe {
            sys::cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), bytes, self.handle())
        } as _)
    }

    /// # Safety
    /// `from` has as many values as `to`, and nothing uses `to` until the copy has ended.
    pub unsafe fn download(&self, from: u64, to: &mut [f32]) -> Result<()> {
        let bytes = size_of_val(to);
        // SAFETY: the caller promises both sides.
        check_status(unsafe {
            sys::cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, bytes, self.handle())
        } as _)
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        // After an error, its work may still use memory that is about to be freed.
        _ = self.synchronize();
        // SAFETY: nothing else has the stream.
        unsafe { sys::cuStreamDestroy_v2(self.handle()) };
    }
}

/// A kernel's parameter of 16 bytes: its header, or the address and length of a slice.
pub type Parameter = [u64; 2];

/// A kernel needs its header only to report a panic.
pub const NO_HEADER: Parameter = [0, 0];

/// The PTX and the shape of one of warplend's launches, along one axis. It is never unloaded.
#[derive(Clone, Copy)]
pub struct RawKernel {
    function: usize,
    blocks: u32,
    threads: u32,
}

impl RawKernel {
    pub fn load(context: RawContext, launch: &KernelInfo) -> Result<Self> {
        Self::load_ptx(context, launch, launch.ptx)
    }

    /// The same for [`launch_chained`](Self::launch_chained), which needs `sm_90`.
    pub fn load_chained(context: RawContext, launch: &KernelInfo) -> Result<Self> {
        let ptx = chained(launch.ptx).ok_or("the kernel's PTX has an unexpected form")?;
        Self::load_ptx(context, launch, &ptx)
    }

    fn load_ptx(context: RawContext, launch: &KernelInfo, ptx: &str) -> Result<Self> {
        context.enter()?;
        let entry = ptx.split_once(".entry ").and_then(|(_, rest)| rest.split_once('('));
        let symbol = CString::new(entry.ok_or("the kernel's PTX has no entry point")?.0)?;
        let ptx = CString::new(ptx)?;
        let mut module = null_mut();
        let mut function = null_mut();
        // SAFETY: the context is current, and both strings end with a NUL.
        unsafe {
            check_status(sys::cuModuleLoadData(&mut module, ptx.as_ptr().cast()) as _)?;
            check_status(sys::cuModuleGetFunction(&mut function, module, symbol.as_ptr()) as _)?;
        }
        Ok(Self {
            function: function as usize,
            blocks: launch.blocks[0],
            threads: launch.threads[0],
        })
    }

    /// # Safety
    /// The context is current, and these are the kernel's parameters, with which it cannot panic.
    /// Its buffers are as long as those that were inspected, and no other stream uses them.
    #[inline]
    pub unsafe fn launch<const N: usize>(
        &self,
        stream: sys::CUstream,
        mut parameters: [Parameter; N],
    ) -> i32 {
        let mut pointers = parameters.each_mut().map(|it| it.as_mut_ptr().cast::<c_void>());
        let Self { function, blocks, threads } = *self;
        let pointers = pointers.as_mut_ptr();
        // SAFETY: the caller promises it.
        unsafe {
            sys::cuLaunchKernel(
                function as _,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                stream,
                pointers,
                null_mut(),
            ) as _
        }
    }

    /// A launch that may start while the one before it is ending.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), and the kernel is from [`load_chained`](Self::load_chained).
    pub unsafe fn launch_chained<const N: usize>(
        &self,
        stream: sys::CUstream,
        mut parameters: [Parameter; N],
    ) -> i32 {
        let mut pointers = parameters.each_mut().map(|it| it.as_mut_ptr().cast::<c_void>());
        // SAFETY: all zeros are the attribute that the driver ignores.
        let mut attribute: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
        attribute.id =
            sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        attribute.value.programmaticStreamSerializationAllowed = 1;
        let config = sys::CUlaunchConfig {
            gridDimX: self.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: self.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: stream,
            attrs: &mut attribute,
            numAttrs: 1,
        };
        // SAFETY: the caller promises it.
        unsafe {
            sys::cuLaunchKernelEx(&config, self.function as _, pointers.as_mut_ptr(), null_mut())
                as _
        }
    }
}

/// Makes a module's kernel wait for the launch before it, and then let the next one start.
fn chained(ptx: &str) -> Option<String> {
    let (_, module) = ptx.split_at(ptx.find(".address_size")?);
    let entry = module.find(".entry")?;
    let (head, body) = module.split_at(entry + module[entry..].find('{')? + 1);
    let start = "griddepcontrol.wait;\ngriddepcontrol.launch_dependents;";
    Some(format!(".version 8.0\n.target sm_90\n{head}\n{start}{body}"))
}

/// An executable graph.
pub struct RawGraph(sys::CUgraphExec);

impl RawGraph {
    /// Captures what `queue` puts on the stream. It gives a status.
    pub fn capture(stream: &RawStream, queue: impl FnOnce() -> i32) -> Result<Self> {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        let mut graph = null_mut();
        let mut executable = null_mut();
        // SAFETY: the capture is ended whatever `queue` gives, and nothing else has the graph.
        unsafe {
            check_status(sys::cuStreamBeginCapture_v2(stream.handle(), mode) as _)?;
            let queued = queue();
            let ended = sys::cuStreamEndCapture(stream.handle(), &mut graph);
            check_status(queued).and(check_status(ended as _))?;
            let instantiated = sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0);
            sys::cuGraphDestroy(graph);
            check_status(instantiated as _)?;
        }
        Ok(Self(executable))
    }

    /// Replays it, and waits for that.
    ///
    /// # Safety
    /// What its launches were promised still holds.
    pub unsafe fn run(&self, stream: &RawStream) -> Result<()> {
        // SAFETY: the caller promises it.
        check_status(unsafe { sys::cuGraphLaunch(self.0, stream.handle()) } as _)?;
        stream.synchronize()
    }
}

impl Drop for RawGraph {
    fn drop(&mut self) {
        // SAFETY: nothing else has the graph.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}
