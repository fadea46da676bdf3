//! Builds a CUDA graph from a program's steps.
//!
//! The nodes are added one by one. Capturing a stream would be shorter, but any thread's
//! `cudaDeviceSynchronize` ends a capture with an error.

use std::ptr::null;

use warplend_device::abi::Header;

use super::commands::{KernelCommand, Sink};
use super::gpu::Gpu;
use super::sys::{self, Handle, NewerGraphs};
use crate::backend::{Address, KernelCall, Program, Step, Transfer};
use crate::error::Result;

/// A graph that is ready to be launched.
pub struct Executable {
    gpu: &'static Gpu,
    pub handle: Handle,
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The driver keeps what is still running alive.
        let _ =
            self.gpu.enter().and_then(|it| unsafe { call!(it, cuGraphExecDestroy(self.handle)) });
    }
}

/// Gives each kernel of a program its header.
pub struct Headers {
    pub state: Address,
    pub is_cancellable: bool,
    pub next_tag: u32,
}

impl Headers {
    pub fn next(&mut self) -> Header {
        let tag = self.next_tag;
        self.next_tag += 1;
        Header { state: self.state as u64, tag, cancellable: self.is_cancellable.into() }
    }
}

/// The error is `Unsupported` if the program has a loop, and the driver cannot run one.
///
/// # Safety
/// The promises of `Backend::submit` hold whenever the result is launched.
pub unsafe fn build(
    gpu: &'static Gpu,
    program: &Program,
    mut headers: Headers,
) -> Result<Executable> {
    let driver = gpu.enter()?;
    // SAFETY: the graph is ours, and the executable does not need it.
    unsafe {
        let graph = get!(driver, cuGraphCreate(0))?;
        let added = Chain { gpu, graph, last: None }.add(&program.steps, &mut headers);
        let handle = added.and_then(|()| get!(driver, cuGraphInstantiateWithFlags(graph, 0)));
        let _ = call!(driver, cuGraphDestroy(graph));
        Ok(Executable { gpu, handle: handle? })
    }
}

/// A graph in which each node follows the one before.
struct Chain {
    gpu: &'static Gpu,
    graph: Handle,
    last: Option<Handle>,
}

/// The methods need the promises of `build`.
impl Chain {
    unsafe fn add(&mut self, steps: &[Step], headers: &mut Headers) -> Result<()> {
        let mut follows_launch = false;
        for step in steps {
            // SAFETY: the caller promises what the steps name.
            unsafe {
                match step {
                    Step::Launch(call) => {
                        let is_chained = follows_launch && self.can_chain(call)?;
                        self.launch(&mut call.clone(), headers.next(), is_chained)?;
                    }
                    Step::While { condition, body } => self.add_loop(*condition, body, headers)?,
                    other => self.move_data(other)?,
                }
            }
            follows_launch = matches!(step, Step::Launch(_));
        }
        Ok(())
    }

    fn can_chain(&self, call: &KernelCall) -> Result<bool> {
        if !self.gpu.can_chain(call.kernel) {
            return Ok(false);
        }
        let function = self.gpu.function(call.kernel, call.chained())?;
        Ok(function.resources.max_threads >= call.threads.iter().product())
    }

    fn newer_graphs(&self) -> Result<&'static NewerGraphs> {
        let driver = self.gpu.driver;
        driver.newer_graphs.as_ref().ok_or_else(|| driver.error(sys::NOT_SUPPORTED, "a loop"))
    }

    unsafe fn add_loop(
        &mut self,
        condition: Address,
        body: &[Step],
        headers: &mut Headers,
    ) -> Result<()> {
        let Self { gpu, graph, .. } = *self;
        let newer = self.newer_graphs()?;
        let test = gpu.builtins()?.condition.clone()?;
        // SAFETY: the kernel takes these words, and the driver gives the node one body.
        unsafe {
            let handle: u64 = get!(gpu.driver, cuGraphConditionalHandleCreate(graph, gpu.context, 0, 0) in newer)?;
            let words = [handle as usize, condition, headers.state, headers.is_cancellable.into()];
            self.builtin(test, 1, words)?;
            let mut node = sys::WhileNode::new(handle, gpu.context);
            self.append(|after, count| {
                get!(gpu.driver, cuGraphAddNode(graph, after, count, &mut node) in newer)
            })?;
            let mut inside = Self { gpu, graph: *node.body, last: None };
            inside.add(body, headers)?;
            inside.builtin(test, 1, words)
        }
    }

    /// `add` makes a node, from a pointer to those that it follows and their number.
    fn append(
        &mut self,
        add: impl FnOnce(*const Handle, usize) -> Result<Handle>,
    ) -> Result<Handle> {
        let after = self.last.as_ref().map_or(null(), std::ptr::from_ref);
        let node = add(after, self.last.is_some().into())?;
        self.last = Some(node);
        Ok(node)
    }
}

impl Sink for Chain {
    fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    unsafe fn kernel(&mut self, command: &KernelCommand) -> Result<()> {
        let Self { gpu, graph, .. } = *self;
        let KernelCommand { function, blocks, threads, shared_bytes, .. } = *command;
        // A chained kernel gets another kind of edge, below.
        let overlapped = self.last.take_if(|_| command.is_chained);
        let each: Vec<_> =
            command.offsets.iter().map(|&at| command.parameters.wrapping_byte_add(at)).collect();
        // SAFETY: the caller promises the parameters, and the nodes are this graph's.
        unsafe {
            let node = command.with_extra(|block| {
                // The driver refuses to make a node cooperative whose parameters are one block.
                let (parameters, extra) =
                    if command.is_cooperative { (each.as_ptr(), null()) } else { (null(), block) };
                let node =
                    sys::KernelNode { function, blocks, threads, shared_bytes, parameters, extra };
                self.append(|after, count| {
                    get!(gpu.driver, cuGraphAddKernelNode(graph, after, count, &node))
                })
            })?;
            if command.is_cooperative {
                let id = sys::LaunchAttribute::COOPERATIVE;
                let value = sys::LaunchAttribute::cooperative().value;
                call!(gpu.driver, cuGraphKernelNodeSetAttribute(node, id, &value))?;
            }
            if let Some(before) = overlapped {
                let edge = &sys::PROGRAMMATIC_EDGE;
                let newer = self.newer_graphs()?;
                call!(gpu.driver, cuGraphAddDependencies_v2(graph, &before, &node, edge, 1) in newer)?;
            }
        }
        Ok(())
    }

    unsafe fn copy(&mut self, transfer: Transfer) -> Result<()> {
        let Self { gpu, graph, .. } = *self;
        let copy = transfer.into();
        // SAFETY: the caller promises the memory.
        self.append(|after, count| unsafe {
            get!(gpu.driver, cuGraphAddMemcpyNode(graph, after, count, &copy, gpu.context))
        })
        .map(drop)
    }

    unsafe fn set_bytes(&mut self, to: Address, value: u8, bytes: usize) -> Result<()> {
        let Self { gpu, graph, .. } = *self;
        let value = value.into();
        let set =
            sys::MemsetNode { to, pitch: 0, value, element_bytes: 1, width: bytes, height: 1 };
        // SAFETY: the caller promises the memory.
        self.append(|after, count| unsafe {
            get!(gpu.driver, cuGraphAddMemsetNode(graph, after, count, &set, gpu.context))
        })
        .map(drop)
    }
}
