//! What the test programs share.

use std::process::{Command, Output};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use warplend::prelude::*;
use warplend::{Error, ErrorKind, Result};

/// The device that `WARPLEND_DEVICE` names.
pub fn device() -> Device {
    Device::auto().unwrap()
}

/// A new stream on [`device`].
pub fn stream() -> Stream {
    device().stream().unwrap()
}

/// The same hardware, with statistics and limits that no other test changes.
pub fn own_device() -> Device {
    device().separate().unwrap()
}

/// A stream on the GPU, for a test that is ignored without one.
pub fn gpu() -> Stream {
    assert!(device().is_gpu(), "this test needs a GPU: {}", device().why_cpu().unwrap_or_default());
    stream()
}

/// `large` on a GPU. It is `small` on the CPU, where tests are unoptimised, and with
/// `WARPLEND_TEST_SMALL`, for the slower sanitizers.
pub fn scaled(small: usize, large: usize) -> usize {
    if device().is_gpu() && std::env::var_os("WARPLEND_TEST_SMALL").is_none() {
        large
    } else {
        small
    }
}

/// # Safety
/// `flag` is the address of a `u32` that the device can read.
#[kernel(block = 1)]
unsafe fn hold(flag: usize, polls: u64) {
    for _ in 0..polls {
        // SAFETY: the caller promises the flag.
        if unsafe { AtomicU32::from_ptr(flag as *mut u32) }.load(Ordering::Relaxed) != 0 {
            return;
        }
        #[cfg(not(target_arch = "nvptx64"))]
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

/// Holds up a stream until it is dropped.
///
/// Loading another test's kernel may wait for the whole GPU, so there it also ends by itself, after
/// about a second.
pub struct Stall(&'static AtomicU32, Completion<'static>);

/// Holds up `stream`.
pub fn stall(stream: &Stream) -> Stall {
    stall_for(stream, 1 << 19)
}

/// Holds up `stream` for at most some 5 seconds on a GPU, and 15 on the CPU. So a call that wrongly
/// waits for it does return, and finds the stall over.
pub fn patient_stall(stream: &Stream) -> Stall {
    stall_for(stream, if stream.device().is_gpu() { 1 << 22 } else { 1 << 16 })
}

fn stall_for(stream: &Stream, polls: u64) -> Stall {
    static FLAGS: LazyLock<Mutex<&'static mut [u32]>> = LazyLock::new(|| {
        Mutex::new(&mut Box::leak(Box::new(device().pinned::<u32>(1 << 16).unwrap()))[..])
    });
    let flag = std::ptr::from_mut(FLAGS.lock().unwrap().split_off_first_mut().unwrap());
    // SAFETY: the flag is pinned, is never freed, and is accessed only atomically.
    unsafe {
        Stall(AtomicU32::from_ptr(flag), hold(stream, 1, flag.expose_provenance(), polls).unwrap())
    }
}

impl Stall {
    /// Whether the stream is still held up.
    pub fn is_on(&self) -> bool {
        !self.1.is_done()
    }

    /// Ends the stall a little later, so that the caller can block on it.
    pub fn end_soon(self) {
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(30));
            drop(self);
        });
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.0.store(1, Ordering::Relaxed);
    }
}

/// Checks the kind of an error, and that its message has each of `parts`.
#[track_caller]
pub fn expect_error<T>(outcome: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let Err(error) = outcome else { panic!("expected an error of kind {kind:?}") };
    assert!(
        error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)),
        "expected {kind:?} with {parts:?}, but got {error:?}"
    );
    error
}

/// Runs the calling test again in a process of its own, and gives its output. In that process it
/// gives `None`.
pub fn in_child(environment: &[(&str, &str)]) -> Option<Output> {
    if std::env::var_os("WARPLEND_TEST_CHILD").is_some() {
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        std::thread::current().name().unwrap(),
        "--exact",
        "--include-ignored",
        "--nocapture",
    ]);
    let output =
        command.env("WARPLEND_TEST_CHILD", "1").envs(environment.iter().copied()).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    Some(output)
}

/// Runs the calling test's `body` in a process of its own, which is ended if it hangs.
pub fn alone(body: impl FnOnce() -> Result<()>) -> Result<()> {
    alone_within(Duration::from_secs(90), body)
}

/// As [`alone`], for a test that may take up to `limit`.
pub fn alone_within(limit: Duration, body: impl FnOnce() -> Result<()>) -> Result<()> {
    // Streams that share one of a GPU's hardware queues hold each other up. By default it has 8.
    if in_child(&[("CUDA_DEVICE_MAX_CONNECTIONS", "32")]).is_some() {
        return Ok(());
    }
    std::thread::spawn(move || {
        std::thread::sleep(limit);
        eprintln!("the test has not ended after {limit:?}");
        std::process::abort();
    });
    body()
}

/// Compiles the manual's code as tests.
macro_rules! manual {
    ($($name:ident $path:literal)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

manual! {
    readme "README.md"
    kernels "docs/kernels.md"
    generics "docs/generics.md"
    memory "docs/memory.md"
    streams "docs/streams.md"
    algorithms "docs/algorithms.md"
    solvers "docs/solvers.md"
    random "docs/random.md"
    runner "docs/runner.md"
}
