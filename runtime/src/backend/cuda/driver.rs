//! Finds the driver without panicking, and turns its results into errors.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use libloading::Library;

use super::sys::{self, Basics, Functions, NewerGraphs, Status};
use crate::error::{Error, ErrorKind, Result};

const OLDEST: (u32, u32) = (12, 0);
const NAMES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };

pub struct Driver {
    /// The newest CUDA that it supports.
    pub version: (u32, u32),
    pub devices: usize,
    pub functions: Functions,
    pub newer_graphs: Option<NewerGraphs>,
}

pub fn driver() -> Result<&'static Driver, &'static str> {
    static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
    DRIVER.get_or_init(probe).as_ref().map_err(String::as_str)
}

fn probe() -> Result<Driver, String> {
    let no_device = "the CUDA driver sees no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES";
    let broken =
        |_| "the libcuda that was found is not a whole driver; remove it from the library path";
    // SAFETY: loading the CUDA driver is sound, and so are these queries.
    unsafe {
        let library = NAMES.iter().find_map(|&name| Library::new(name).ok());
        let library =
            library.ok_or("no CUDA driver (libcuda) was found; install NVIDIA's driver")?;
        let library = &*Box::leak(Box::new(library));
        let basics = Basics::find(library).map_err(broken)?;
        match (basics.cuInit)(0) {
            0 => {}
            sys::STUB_LIBRARY => return Err("the libcuda that was found is the toolkit's stub; take its `stubs` folder off the library path".to_owned()),
            sys::NO_DEVICE => return Err(no_device.to_owned()),
            status => return Err(format!("the CUDA driver does not start (error {status}); check `nvidia-smi`")),
        }
        let ask = |query: unsafe extern "C" fn(*mut c_int) -> Status| {
            let mut answer = 0;
            if query(&mut answer) == 0 { answer as u32 } else { 0 }
        };
        let number = ask(basics.cuDriverGetVersion);
        let version = (number / 1000, number % 1000 / 10);
        if version < OLDEST {
            return Err(format!(
                "the driver supports CUDA {}.{}, and warplend needs 12.0; update it to version 525 or later",
                version.0, version.1
            ));
        }
        let devices = ask(basics.cuDeviceGetCount) as usize;
        if devices == 0 {
            return Err(no_device.to_owned());
        }
        let newer_graphs = (version >= (12, 4)).then(|| NewerGraphs::find(library));
        Ok(Driver {
            version,
            devices,
            functions: Functions::find(library).map_err(broken)?,
            newer_graphs: newer_graphs.transpose().map_err(broken)?,
        })
    }
}

impl Driver {
    #[inline]
    pub fn check(&self, status: Status, call: &str) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.error(status, call)) }
    }

    #[cold]
    pub fn error(&self, status: Status, call: &str) -> Error {
        let mut text = std::ptr::null();
        // SAFETY: the driver gives a static string, or leaves the pointer null.
        let text = unsafe {
            (self.functions.cuGetErrorString)(status, &mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        describe(status, &text.to_string_lossy(), call)
    }
}

/// What to do about a status, if it has ended the context for good.
fn remedy_for_fault(status: Status) -> Option<&'static str> {
    Some(match status {
        700 | 710 | 714..=719 | 721 => {
            "look for the cause in `unsafe` kernels with compute-sanitizer"
        }
        226 => {
            "look for a bad access to another GPU's memory, or for failing hardware in `nvidia-smi -q`"
        }
        214 | 220 => "check the hardware with `nvidia-smi -q`",
        702 => {
            "a kernel ran for longer than the display's watchdog allows, so split it into shorter launches, or use a GPU that drives no display"
        }
        810 => "the MPS server has ended this client, so see its log",
        911 => "a device outside CUDA that shares data with it has failed, so check that device",
        _ => return None,
    })
}

fn describe(status: Status, text: &str, call: &str) -> Error {
    if let Some(remedy) = remedy_for_fault(status) {
        let message = format!(
            "the GPU has faulted: {text} (CUDA error {status}). This is permanent until the process ends; {remedy}"
        );
        return Error::new(ErrorKind::Fault, message);
    }
    if status == sys::OUT_OF_MEMORY {
        let message =
            format!("the driver has no memory left for {call}; free some, or call `Device::trim`");
        return Error::new(ErrorKind::OutOfMemory, message);
    }
    let kind =
        if status == sys::NOT_SUPPORTED { ErrorKind::Unsupported } else { ErrorKind::Driver };
    // It may be retried, and so never reach the caller.
    Error::deferred(kind, format!("{call} failed: {text} (CUDA error {status})"))
}

/// Calls a function of a driver, or of one of its other tables. It must stand in an `unsafe` block.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?) in $table:expr) => {
        $driver.check(($table.$name)($($argument),*), stringify!($name))
    };
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        call!($driver, $name($($argument),*) in $driver.functions)
    };
}

/// As `call`, and it gives what the function writes through its first parameter.
macro_rules! get {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?) $(in $table:expr)?) => {{
        let mut result = Default::default();
        call!($driver, $name(&mut result $(, $argument)*) $(in $table)?).map(|()| result)
    }};
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::modelled::in_model;

    #[test]
    fn only_codes_that_end_the_context_are_faults() {
        in_model(|| {
            for status in [214, 700, 702, 719, 810, 911] {
                assert_eq!(describe(status, "", "").kind(), ErrorKind::Fault, "{status}");
            }
            for status in [1, 701, 720, 809] {
                assert_eq!(describe(status, "", "").kind(), ErrorKind::Driver, "{status}");
            }
        });
    }

    #[test]
    fn a_time_out_blames_the_display_and_no_kernel_of_the_users() {
        in_model(|| {
            let message = describe(702, "", "").to_string();
            assert!(message.contains("watchdog"), "{message}");
            assert!(!message.contains("unsafe"), "{message}");
        });
    }

    #[test]
    fn a_code_of_a_future_driver_is_given_as_its_number() {
        in_model(|| {
            let message = describe(123_456, "unknown error", "cuInit").to_string();
            assert_eq!(message, "cuInit failed: unknown error (CUDA error 123456)");
        });
    }
}
