//! Finds the driver without panicking, and turns its results into errors.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};

use crate::{Error, ErrorKind, Result};

const OLDEST: c_int = 12000;
const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;

#[derive(Clone, Copy)]
pub struct Driver {
    /// The newest CUDA that it supports.
    pub version: (u32, u32),
    pub devices: usize,
}

pub fn driver() -> Result<Driver, &'static str> {
    static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
    DRIVER.get_or_init(probe).as_ref().copied().map_err(String::as_str)
}

/// cudarc panics on a missing library or symbol, so these are looked up by hand.
fn probe() -> Result<Driver, String> {
    // SAFETY: loading the CUDA driver is sound, and each call has the signature of `cuda.h`.
    unsafe {
        if !sys::is_culib_present() {
            return Err("no CUDA driver (libcuda) was found; install NVIDIA's driver".to_owned());
        }
        let library = sys::culib();
        let broken = |_| {
            "the libcuda that was found is not a whole driver; remove it from the library path"
                .to_owned()
        };
        let ask = |name: &str| {
            let mut answer = 0;
            let status = library
                .get::<unsafe extern "C" fn(*mut c_int) -> c_int>(name)
                .map_err(broken)?(&mut answer);
            Ok::<_, String>(if status == 0 { answer } else { 0 })
        };
        let no_device = "the CUDA driver sees no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES";
        match library.get::<unsafe extern "C" fn(u32) -> c_int>("cuInit").map_err(broken)?(0) {
            0 => {}
            STUB_LIBRARY => return Err("the libcuda that was found is the toolkit's stub; take its `stubs` folder off the library path".to_owned()),
            NO_DEVICE => return Err(no_device.to_owned()),
            status => return Err(format!("the CUDA driver does not start (error {status}); check `nvidia-smi`")),
        }
        let number = ask("cuDriverGetVersion")?;
        let version = (number as u32 / 1000, number as u32 % 1000 / 10);
        if number < OLDEST {
            return Err(format!(
                "the driver supports CUDA {}.{}, and warplend needs 12.0; update it to version 525 or later",
                version.0, version.1
            ));
        }
        match ask("cuDeviceGetCount")? {
            0 => Err(no_device.to_owned()),
            devices => Ok(Driver { version, devices: devices as usize }),
        }
    }
}

#[inline]
pub fn check(status: CUresult, call: &str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(error(status, call)) }
}

#[cold]
fn error(status: CUresult, call: &str) -> Error {
    let mut text = std::ptr::null();
    // SAFETY: the driver gives a static string, or leaves the pointer null.
    let text = unsafe {
        sys::cuGetErrorString(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    let (text, code) = (text.to_string_lossy(), status as u32);
    match code {
        2 => Error::new(
            ErrorKind::OutOfMemory,
            format!("the driver has no memory left for {call}; free some, or call `Device::trim`"),
        ),
        214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 => Error::new(
            ErrorKind::Fault,
            format!(
                "the GPU has faulted: {text} (CUDA error {code}). This is permanent until the process ends; look for the cause in `unsafe` kernels with compute-sanitizer"
            ),
        ),
        // It may be retried, and so never reach the caller.
        _ => {
            Error::deferred(ErrorKind::Driver, format!("{call} failed: {text} (CUDA error {code})"))
        }
    }
}

/// Calls the driver. It must stand in an `unsafe` block.
macro_rules! cuda {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::driver::check(cudarc::driver::sys::$name($($argument),*), stringify!($name))
    };
}

/// Calls the driver, and gives what it writes through its first parameter.
macro_rules! cuda_get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut result = std::mem::zeroed();
        cuda!($name(&mut result $(, $argument)*)).map(|()| result)
    }};
}
