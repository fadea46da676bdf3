//! Replays a recorded program as a CUDA graph.

use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::{
    self, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as THREAD_LOCAL,
};
use warplend_device::abi::{Header, LaunchState};

use super::Cuda;
use crate::Result;
use crate::backend::{Address, Program, RawStream, Refusal, Step};

/// Calls its function on a driver's handle when it is dropped.
struct Owned<T>(usize, unsafe fn(*mut T) -> sys::CUresult);

impl<T> Owned<T> {
    fn raw(&self) -> *mut T {
        self.0 as _
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The driver keeps what is still running alive.
        unsafe { (self.1)(self.raw()) };
    }
}

/// Queues a program's steps on a stream, which may be capturing.
struct Walk<'a> {
    cuda: &'a Cuda,
    state: Address,
    token: Option<Address>,
    is_capturing: bool,
    next_tag: u32,
}

impl Cuda {
    /// # Safety
    /// As for `Backend::submit`. Replays of one program do not overlap.
    pub(super) unsafe fn replay(
        &self,
        stream: RawStream,
        program: &Program,
        slot: Address,
        token: Option<Address>,
    ) -> Result<(), Refusal> {
        let (builtins, state) = (self.builtins()?, program.state);
        let is_capturing =
            self.has_loops || !program.steps.iter().any(|step| matches!(step, Step::While { .. }));
        let mut walk = Walk { cuda: self, state, token, is_capturing, next_tag: 0 };
        let instance = &program.instances[usize::from(token.is_some())];
        // SAFETY: the caller promises the program's memory, of which the state is a part.
        unsafe {
            if instance.get().is_none() {
                self.launch_builtin(stream, builtins.prepare, 1, [state])?;
            }
            // Before the gate, so that a failure here leaves no mark of a cancellation behind.
            if is_capturing && instance.get().is_none() {
                let _ = instance.set(Box::new(walk.instantiate(&program.steps)?));
            }
            if let Some(token) = token {
                self.gate(stream, state, token)?;
            }
            let graph =
                instance.get().and_then(|it| it.downcast_ref::<Owned<sys::CUgraphExec_st>>());
            let queued = match graph {
                Some(graph) => {
                    cuda!(cuGraphLaunch(graph.raw(), stream.cuda())).map_err(Refusal::from)
                }
                None => walk.queue(stream, &program.steps).map_err(Refusal::halfway),
            };
            // Also after an error, since it clears the state for the next replay.
            let finished = self.launch_builtin(stream, builtins.finish, 1, [state, slot]);
            queued.and(finished.map_err(Refusal::halfway))
        }
    }
}

/// The methods need the promises of `replay`.
impl Walk<'_> {
    unsafe fn instantiate(&mut self, steps: &[Step]) -> Result<Owned<sys::CUgraphExec_st>> {
        let stream = self.cuda.private_stream;
        self.preload(steps)?;
        // SAFETY: the private stream is used under the device's lock, and capture always ends.
        unsafe {
            cuda!(cuStreamBeginCapture_v2(stream.cuda(), THREAD_LOCAL))?;
            let queued = self.queue(stream, steps);
            let mut graph = ptr::null_mut();
            let ended = cuda!(cuStreamEndCapture(stream.cuda(), &mut graph));
            let graph = Owned(graph as usize, sys::cuGraphDestroy);
            queued.and(ended)?;
            Ok(Owned(
                cuda_get!(cuGraphInstantiateWithFlags(graph.raw(), 0))? as usize,
                sys::cuGraphExecDestroy,
            ))
        }
    }

    /// Whether step `index` is a launch that may start while the launch before it is ending.
    fn is_chained(&self, steps: &[Step], index: usize) -> Result<bool> {
        let is_able = self.is_capturing
            && self.cuda.has_loops
            && self.cuda.info.compute_capability >= Some((9, 0));
        let (true, [.., Step::Launch(_), Step::Launch(call)]) = (is_able, &steps[..=index]) else {
            return Ok(false);
        };
        if call.kernel.spec.foreign || call.kernel.spec.cooperative {
            return Ok(false);
        }
        let function = self.cuda.function(call.kernel, call.chained())?;
        Ok(function.resources.max_threads >= call.threads.iter().product())
    }

    /// Nothing may be loaded during a capture.
    fn preload(&self, steps: &[Step]) -> Result<()> {
        steps.iter().enumerate().try_for_each(|(index, step)| match step {
            Step::While { body, .. } => self.preload(body),
            _ => self.is_chained(steps, index).map(drop),
        })
    }

    unsafe fn queue(&mut self, stream: RawStream, steps: &[Step]) -> Result<()> {
        // SAFETY: the caller promises what the steps name.
        steps.iter().enumerate().try_for_each(|(index, step)| unsafe {
            match step {
                Step::Launch(call) => {
                    let header = Header {
                        state: self.state as u64,
                        tag: self.next_tag,
                        cancellable: self.token.is_some().into(),
                    };
                    self.next_tag += 1;
                    self.cuda.launch(
                        stream,
                        &mut call.clone(),
                        header,
                        self.is_chained(steps, index)?,
                    )
                }
                Step::While { condition, body } if self.is_capturing => {
                    self.capture_loop(stream, *condition, body)
                }
                Step::While { condition, body } => self.drive_loop(stream, *condition, body),
                other => self.cuda.move_data(stream, other),
            }
        })
    }

    unsafe fn capture_loop(
        &mut self,
        stream: RawStream,
        condition: Address,
        body: &[Step],
    ) -> Result<()> {
        let cuda = self.cuda;
        // SAFETY: the stream is capturing, and the driver's arrays are used before it changes them.
        unsafe {
            let frontier = || {
                let (mut status, mut graph, mut nodes, mut count) =
                    (std::mem::zeroed(), ptr::null_mut(), ptr::null(), 0);
                cuda!(cuStreamGetCaptureInfo_v2(
                    stream.cuda(),
                    &mut status,
                    ptr::null_mut(),
                    &mut graph,
                    &mut nodes,
                    &mut count
                ))
                .map(|()| (graph, nodes, count))
            };
            let handle =
                cuda_get!(cuGraphConditionalHandleCreate(frontier()?.0, cuda.context as _, 0, 0))?;
            let words = [handle as usize, condition, self.state, self.token.is_some().into()];
            cuda.launch_builtin(stream, cuda.builtins()?.condition, 1, words)?;

            let mut parameters: sys::CUgraphNodeParams = std::mem::zeroed();
            parameters.type_ = sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL;
            let type_ = sys::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE;
            parameters.__bindgen_anon_1.conditional = sys::CUDA_CONDITIONAL_NODE_PARAMS {
                handle,
                type_,
                size: 1,
                phGraph_out: ptr::null_mut(),
                ctx: cuda.context as _,
            };
            let (graph, nodes, count) = frontier()?;
            let mut node = cuda_get!(cuGraphAddNode(graph, nodes, count, &mut parameters))?;
            let replace =
                sys::CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES
                    as u32;
            cuda!(cuStreamUpdateCaptureDependencies(stream.cuda(), &mut node, 1, replace))?;

            let inner = Owned(
                cuda_get!(cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?
                    as usize,
                sys::cuStreamDestroy_v2,
            );
            let mut inside = *parameters.__bindgen_anon_1.conditional.phGraph_out;
            cuda!(cuStreamBeginCaptureToGraph(
                inner.raw(),
                inside,
                ptr::null(),
                ptr::null(),
                0,
                THREAD_LOCAL
            ))?;
            let queued = self.queue(RawStream(inner.0), body).and_then(|()| {
                cuda.launch_builtin(RawStream(inner.0), cuda.builtins()?.condition, 1, words)
            });
            queued.and(cuda!(cuStreamEndCapture(inner.raw(), &mut inside)))
        }
    }

    /// For drivers with no conditional nodes. It blocks until the loop ends.
    unsafe fn drive_loop(
        &mut self,
        stream: RawStream,
        condition: Address,
        body: &[Step],
    ) -> Result<()> {
        let (first_tag, report) = (self.next_tag, self.state + Program::STATE_BYTES / 2);
        // SAFETY: each read is waited for, and the token outlives the replay.
        unsafe {
            let read = |address: Address| {
                // If the wait fails, the copy may still arrive, so the word is then leaked.
                let word = Box::into_raw(Box::new(0u32));
                cuda!(cuMemcpyAsync(
                    word.expose_provenance() as _,
                    address as _,
                    4,
                    stream.cuda()
                ))?;
                cuda!(cuStreamSynchronize(stream.cuda())).map(|()| *Box::from_raw(word))
            };
            let token = self.token.map(|token| AtomicU32::from_ptr(token as *mut u32));
            while read(condition)? != 0 && read(report)? == 0 {
                if token.is_some_and(|token| token.load(Ordering::Relaxed) != 0) {
                    for flag in [report + 4, self.state + offset_of!(LaunchState, skip)] {
                        cuda!(cuMemsetD32Async(flag as _, 1, 1, stream.cuda()))?;
                    }
                    break;
                }
                self.next_tag = first_tag;
                self.queue(stream, body)?;
            }
        }
        self.next_tag = first_tag + super::slots::kernels_of(body).len() as u32;
        Ok(())
    }
}
