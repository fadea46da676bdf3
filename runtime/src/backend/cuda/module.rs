//! Loads a kernel's PTX, once for each GPU.

use std::ffi::{CStr, c_void};
use std::sync::{Mutex, OnceLock};

use cudarc::driver::sys::{
    self, CUfunction_attribute as Attribute, CUjit_option as JitOption, CUlimit,
};

use super::{Cuda, driver};
use crate::backend::{Resources, Variant};
use crate::launch::Kernel;
use crate::sync::lock;
use crate::{DeviceInfo, Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub struct Function {
    handle: usize,
    pub resources: Resources,
}

impl Function {
    pub fn raw(&self) -> sys::CUfunction {
        self.handle as _
    }
}

/// A kernel's functions, by the ordinal of their GPU.
pub type Loaded = OnceLock<Box<[[OnceLock<Function>; Variant::COUNT]]>>;

/// The rest of the first line that starts with `prefix`.
fn directive<'a>(ptx: &'a str, prefix: &str) -> Option<&'a str> {
    ptx.lines().find_map(|line| line.trim_start().strip_prefix(prefix)).map(str::trim)
}

/// Refuses PTX that is too new for the GPU or its driver.
fn check_versions(name: &str, ptx: &str, info: &DeviceInfo) -> Result<()> {
    let unsupported = |message| Err(Error::new(ErrorKind::Unsupported, message));
    let ((major, minor), driver) =
        (info.compute_capability.unwrap_or_default(), info.driver_version.unwrap_or_default());
    let target =
        directive(ptx, ".target ").and_then(|rest| rest.split(',').next()).unwrap_or_default();
    let (needed, own) = (
        target.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap_or(0),
        major * 10 + minor,
    );
    if own < needed || target.ends_with('a') && own != needed {
        return unsupported(format!(
            "`{name}` is compiled for {target}, but the {} is sm_{own}; use such a GPU, or change the kernel's `arch`",
            info.name
        ));
    }
    let version = directive(ptx, ".version ").and_then(|text| text.split_once('.'));
    let (major, minor): (u32, u32) = version
        .and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()))
        .unwrap_or_default();
    // PTX 8 came with CUDA 12, and their minor versions keep in step but for one release.
    let needed = (major + 4, if major == 8 && minor > 5 { minor + 1 } else { minor });
    if driver < needed {
        return unsupported(format!(
            "`{name}` is PTX {major}.{minor}, which needs a driver for CUDA {}.{}, but this one is for {}.{}; update the driver",
            needed.0, needed.1, driver.0, driver.1
        ));
    }
    Ok(())
}

impl Cuda {
    #[inline]
    pub fn function(&self, kernel: &'static Kernel, variant: Variant) -> Result<&'static Function> {
        match kernel.loaded.get().and_then(|all| all[self.ordinal][variant.index()].get()) {
            Some(function) => Ok(function),
            None => self.load_once(kernel, variant),
        }
    }

    #[cold]
    fn load_once(&self, kernel: &'static Kernel, variant: Variant) -> Result<&'static Function> {
        let devices = driver::driver().map_or(0, |driver| driver.devices);
        let slot = &kernel
            .loaded
            .get_or_init(|| (0..devices).map(|_| [const { OnceLock::new() }; _]).collect())
            [self.ordinal][variant.index()];
        let plainest = kernel.plainest(variant);
        if plainest != variant {
            let function = *self.function(kernel, plainest)?;
            return Ok(slot.get_or_init(|| function));
        }
        let spec = &kernel.spec;
        let no_ptx = || {
            Error::new(
                ErrorKind::Unsupported,
                format!(
                    "`{}` was built by a compiler run that makes no PTX; build it with cargo",
                    spec.name
                ),
            )
        };
        let ptx = &(kernel.module(variant).ok_or_else(no_ptx)? + "\0");
        check_versions(spec.name, ptx, &self.info)?;
        let handle = self.load(spec.name, ptx, spec.symbol)?;
        // SAFETY: queries and settings of a loaded function.
        let resources = unsafe {
            let attribute =
                |which| cuda_get!(cuFuncGetAttribute(which, handle)).map(|value| value as usize);
            let own_shared_bytes = attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let max_shared_bytes = self.info.max_shared_bytes - own_shared_bytes;
            cuda!(cuFuncSetAttribute(
                handle,
                Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                max_shared_bytes as i32
            ))?;
            Resources {
                max_threads: attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32,
                max_shared_bytes,
                registers: attribute(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32,
                local_bytes: attribute(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
                own_shared_bytes,
            }
        };
        // Without this line the driver knows the kernel's stack, and provides it.
        let for_calls = directive(ptx, "// stack ").and_then(|bytes| bytes.parse::<usize>().ok());
        if let Some(bytes) = for_calls.map(|bytes| bytes + resources.local_bytes) {
            raise_stack(bytes).map_err(|error| {
                let message = format!(
                    "cannot give each thread of `{}` {bytes} bytes of stack ({error}): the limit is under 512 KiB, and it takes device memory for every thread that the GPU can hold; state a smaller `stack`",
                    spec.name
                );
                Error::new(error.kind(), message)
            })?;
        }
        Ok(slot.get_or_init(|| Function { handle: handle as usize, resources }))
    }

    /// The module is never unloaded.
    pub(super) fn load(&self, name: &str, ptx: &str, symbol: &CStr) -> Result<sys::CUfunction> {
        let text = CStr::from_bytes_until_nul(ptx.as_bytes()).map_err(|_| {
            Error::invalid(format!("the PTX of `{name}` does not end with a NUL; add one"))
        })?;
        let mut log = [0u8; 4096];
        let mut options =
            [JitOption::CU_JIT_ERROR_LOG_BUFFER, JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void];
        self.enter()?;
        // SAFETY: the text ends with a NUL, and the log has the stated room.
        let function = unsafe {
            let module = cuda_get!(cuModuleLoadDataEx(
                text.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ));
            module.and_then(|module| cuda_get!(cuModuleGetFunction(module, symbol.as_ptr())))
        };
        function.map_err(|error| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            Error::new(
                error.kind(),
                format!("cannot load `{name}` (entry {symbol:?}): {error}\n{log}").trim_end(),
            )
        })
    }
}

/// The limit belongs to the whole context, so it only ever grows.
fn raise_stack(bytes: usize) -> Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = lock(&ONE_AT_A_TIME);
    // SAFETY: a setting of the current context.
    unsafe {
        if bytes > cuda_get!(cuCtxGetLimit(CUlimit::CU_LIMIT_STACK_SIZE))? {
            cuda!(cuCtxSetLimit(CUlimit::CU_LIMIT_STACK_SIZE, bytes))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_or_driver_older_than_the_ptx_is_an_error_with_both_versions() {
        // Giving an error uses a thread-local, which is the model checker's here.
        shuttle::check_random(compare_versions, 1);
    }

    fn compare_versions() {
        let check = |ptx, capability, driver| {
            let info = DeviceInfo {
                compute_capability: Some(capability),
                driver_version: Some(driver),
                ..crate::Device::cpu().info().clone()
            };
            check_versions("k", ptx, &info).map_err(|error| error.to_string())
        };
        let hopper = ".version 8.3\n.target sm_90a\n";
        assert_eq!(check(hopper, (9, 0), (12, 3)), Ok(()));
        assert_eq!(check(".version 8.0\n.target sm_75, debug\n", (12, 0), (13, 0)), Ok(()));
        for (capability, driver, parts) in [
            ((8, 6), (13, 0), ["sm_90a", "sm_86"]),
            ((10, 0), (13, 0), ["sm_90a", "sm_100"]),
            ((9, 0), (12, 1), ["12.3", "12.1"]),
        ] {
            let message = check(hopper, capability, driver).unwrap_err();
            assert!(parts.iter().all(|part| message.contains(part)), "{message}");
        }
    }
}
