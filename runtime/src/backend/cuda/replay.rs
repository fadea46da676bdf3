//! Replays a recorded program.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, Ordering};

use warplend_device::abi::{LaunchState, Report};

use super::commands::{OnStream, Sink};
use super::graph::{self, Executable, Headers};
use crate::backend::operation::kernels_of;
use crate::backend::{Address, Program, Refusal, Step, Transfer};
use crate::error::{ErrorKind, Result};

/// How a program is replayed.
pub enum Instance {
    Graph(Executable),
    /// It has a loop that the driver cannot run, so the host queues its steps one by one.
    Steps,
}

/// `slot` is the state of this replay, which gets any failure from the state of the program.
///
/// # Safety
/// As for `Backend::submit`. Replays of one program do not overlap.
pub unsafe fn replay(
    mut sink: OnStream,
    program: &Program,
    slot: Address,
    token: Option<Address>,
) -> Result<(), Refusal> {
    let builtins = sink.gpu.builtins()?;
    let state = program.state;
    let headers = || Headers { state, is_cancellable: token.is_some(), next_tag: 0 };
    let known = &program.instances[usize::from(token.is_some())];
    // SAFETY: the caller promises the program's memory, of which the state is a part.
    unsafe {
        // Before the gate, so that a failure here leaves no mark of a cancellation behind.
        let instance = match known.get() {
            Some(instance) => instance,
            None => {
                sink.builtin(builtins.prepare, 1, [state])?;
                let instance = match graph::build(sink.gpu, program, headers()) {
                    Err(error) if program.has_loops && error.kind() == ErrorKind::Unsupported => {
                        Instance::Steps
                    }
                    built => Instance::Graph(built?),
                };
                known.get_or_init(|| instance)
            }
        };
        if let Some(token) = token {
            sink.builtin(builtins.gate, 1, [state, token])?;
        }
        let queued = match instance {
            Instance::Graph(graph) => {
                call!(sink.gpu.driver, cuGraphLaunch(graph.handle, sink.stream.0))
                    .map_err(Refusal::from)
            }
            Instance::Steps => HostDriven { sink, headers: headers(), token }
                .run(&program.steps)
                .map_err(Refusal::halfway),
        };
        // Also after an error, since it clears the state for the next replay.
        let finished = sink.builtin(builtins.finish, 1, [state, slot]);
        queued.and(finished.map_err(Refusal::halfway))
    }
}

struct HostDriven {
    sink: OnStream,
    headers: Headers,
    token: Option<Address>,
}

/// The methods need the promises of `replay`.
impl HostDriven {
    unsafe fn run(&mut self, steps: &[Step]) -> Result<()> {
        // SAFETY: the caller promises what the steps name.
        steps.iter().try_for_each(|step| unsafe {
            match step {
                Step::Launch(call) => {
                    self.sink.launch(&mut call.clone(), self.headers.next(), false)
                }
                Step::While { condition, body } => self.repeat(*condition, body),
                other => self.sink.move_data(other),
            }
        })
    }

    /// It blocks until the loop ends.
    unsafe fn repeat(&mut self, condition: Address, body: &[Step]) -> Result<()> {
        let Headers { state, next_tag: first_tag, .. } = self.headers;
        let report = state + Program::STATE_BYTES / 2;
        // SAFETY: the state and the token outlive the replay.
        unsafe {
            let token = self.token.map(|token| AtomicU32::from_ptr(token as *mut u32));
            while self.read(condition)? != 0 && self.read(report)? == 0 {
                if token.is_some_and(|token| token.load(Ordering::Relaxed) != 0) {
                    self.sink.set_bytes(report + offset_of!(Report, interrupted), 1, 1)?;
                    self.sink.set_bytes(state + offset_of!(LaunchState, skip), 1, 1)?;
                    break;
                }
                self.headers.next_tag = first_tag;
                self.run(body)?;
            }
        }
        self.headers.next_tag = first_tag + kernels_of(body).len() as u32;
        Ok(())
    }

    unsafe fn read(&mut self, address: Address) -> Result<u32> {
        // If the wait fails, the copy may still arrive, so the word is then leaked.
        let word = Box::into_raw(Box::new(0u32));
        // SAFETY: the caller promises the address, and the word is freed only after the copy.
        unsafe {
            self.sink.copy(Transfer::linear(
                word.expose_provenance(),
                address,
                size_of::<u32>(),
            ))?;
            call!(self.sink.gpu.driver, cuStreamSynchronize(self.sink.stream.0))?;
            Ok(*Box::from_raw(word))
        }
    }
}
