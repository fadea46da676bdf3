//! Loads PTX, once for each GPU. A module that can be used is never unloaded.

use std::ffi::CStr;
use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use warplend_device::abi::{Coverage, Facts, LaunchState, Report, Start};

use super::gpu::Gpu;
use super::sys::{self, Handle};
use crate::backend::{DeviceInfo, Kernel, Resources, Variant};
use crate::error::{Error, ErrorKind, Result};
use crate::switches::is_switched_on;
use crate::sync::lock;

// The hand-written PTX knows these.
const _: () = {
    assert!(offset_of!(LaunchState, skip) == 4);
    assert!(offset_of!(LaunchState, token) == 8);
    assert!(offset_of!(LaunchState, report) == 16);
    assert!(offset_of!(LaunchState, ticket) == 32);
    assert!(offset_of!(Report, interrupted) == 4);
    assert!(size_of::<Report>() == 512);
    assert!(Report::SKIPPED == 2);
};

/// The functions of `builtins.ptx` and `condition.ptx`.
pub struct Builtins {
    pub gate: Handle,
    pub prepare: Handle,
    pub finish: Handle,
    pub fill: Handle,
    /// The error is `Unsupported`, and tells why the driver cannot run a graph's loop.
    pub condition: Result<Handle>,
}

#[derive(Clone, Copy)]
pub struct Function {
    pub handle: Handle,
    pub resources: Resources,
    /// Where each parameter starts, if the kernel is cooperative.
    pub offsets: &'static [usize],
}

/// A kernel's functions, by the ordinal of their GPU.
pub type Loaded = OnceLock<Box<[[OnceLock<Function>; Variant::COUNT]]>>;

/// The rest of the first line that starts with `prefix`.
fn directive<'a>(ptx: &'a str, prefix: &str) -> Option<&'a str> {
    ptx.lines().find_map(|line| line.trim_start().strip_prefix(prefix)).map(str::trim)
}

/// Where each parameter of the entry point starts. The compiler declares them all as arrays of bytes.
fn parameter_offsets(ptx: &str) -> Option<Vec<usize>> {
    let list = ptx.split_once(".entry ")?.1.split(['(', ')']).nth(1)?;
    let mut end = 0usize;
    let place = |declaration: &str| {
        let (align, array) =
            declaration.trim().strip_prefix(".param .align ")?.split_once(" .b8 ")?;
        let start = end.next_multiple_of(align.parse().ok()?);
        end = start + array.split(['[', ']']).nth(1)?.parse::<usize>().ok()?;
        Some(start)
    };
    list.split(',').map(place).collect()
}

/// Refuses PTX that is too new for the GPU or its driver.
fn check_versions(name: &str, ptx: &str, info: &DeviceInfo) -> Result<()> {
    let unsupported = |message| Err(Error::new(ErrorKind::Unsupported, message));
    let (major, minor) = info.compute_capability.unwrap_or_default();
    let driver = info.driver_version.unwrap_or_default();
    let target =
        directive(ptx, ".target ").and_then(|rest| rest.split(',').next()).unwrap_or_default();
    let needed = target.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap_or(0);
    let own = major * 10 + minor;
    let is_other_family = target.ends_with('f') && major != needed / 10;
    if own < needed || target.ends_with('a') && own != needed || is_other_family {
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

impl Gpu {
    pub fn builtins(&self) -> Result<&Builtins> {
        if let Some(builtins) = self.builtins.get() {
            return Ok(builtins);
        }
        let ptx = concat!(include_str!("builtins.ptx"), "\0");
        let symbols = [c"warplend_gate", c"warplend_prepare", c"warplend_finish", c"warplend_fill"];
        let [gate, prepare, finish, fill] = self.load("the runtime's kernels", ptx, symbols, Ok)?;
        let condition = self
            .load_condition()
            .map_err(|error| Error::deferred(ErrorKind::Unsupported, error.to_string()));
        Ok(self.builtins.get_or_init(|| Builtins { gate, prepare, finish, fill, condition }))
    }

    fn load_condition(&self) -> Result<Handle> {
        if self.driver.newer_graphs.is_none() || is_switched_on("WARPLEND_HOST_LOOPS") {
            return Err(self.driver.error(sys::NOT_SUPPORTED, "a loop"));
        }
        let ptx = concat!(include_str!("condition.ptx"), "\0");
        self.load("a graph's loop", ptx, [c"warplend_condition"], |[function]| Ok(function))
    }

    /// Whether a graph may start this kernel while the one before it is ending.
    pub fn can_chain(&self, kernel: &Kernel) -> bool {
        self.driver.newer_graphs.is_some()
            && self.info.compute_capability >= Some((9, 0))
            && !kernel.spec.foreign
            && !kernel.spec.cooperative
    }

    #[inline]
    pub fn function(&self, kernel: &'static Kernel, variant: Variant) -> Result<&'static Function> {
        match kernel.loaded.get().and_then(|all| all[self.ordinal][variant.index()].get()) {
            Some(function) => Ok(function),
            None => self.load_once(kernel, variant),
        }
    }

    pub fn load_all_variants(&self) -> Result<()> {
        let kernels = lock(&self.kernels).clone();
        for kernel in kernels {
            for variant in all_variants() {
                if variant.start != Start::Chained || self.can_chain(kernel) {
                    self.function(kernel, variant)?;
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn load_once(&self, kernel: &'static Kernel, variant: Variant) -> Result<&'static Function> {
        let none = |_| [const { OnceLock::new() }; _];
        let all = kernel.loaded.get_or_init(|| (0..self.driver.devices).map(none).collect());
        let functions = &all[self.ordinal];
        let plainest = kernel.plainest(variant);
        let twin = (plainest != variant).then(|| self.function(kernel, plainest)).transpose()?;
        let _loading = lock(&kernel.loading);
        let function = match twin.or(functions[variant.index()].get()) {
            Some(&function) => function,
            None => self.load_kernel(kernel, variant)?,
        };
        if functions.iter().all(|function| function.get().is_none()) {
            lock(&self.kernels).push(kernel);
        }
        Ok(functions[variant.index()].get_or_init(|| function))
    }

    fn load_kernel(&self, kernel: &Kernel, variant: Variant) -> Result<Function> {
        let name = kernel.spec.name;
        let no_ptx = || {
            let message = format!(
                "`{name}` was built by a compiler run that makes no PTX; build it with cargo"
            );
            Error::new(ErrorKind::Unsupported, message)
        };
        let ptx = &(kernel.module(variant).ok_or_else(no_ptx)? + "\0");
        check_versions(name, ptx, &self.info)?;
        self.prints.fetch_or(ptx.contains("vprintf"), Relaxed);
        let offsets =
            if kernel.spec.cooperative { parameter_offsets(ptx) } else { Some(Vec::new()) };
        let offsets = offsets.ok_or_else(|| {
            let message = format!("cannot read the parameters in the PTX of `{name}`; report this");
            Error::new(ErrorKind::Unsupported, message)
        })?;
        self.load(name, ptx, [kernel.spec.symbol], |[handle]| {
            Ok(Function {
                handle,
                resources: self.set_up(name, ptx, handle)?,
                offsets: offsets.leak(),
            })
        })
    }

    fn set_up(&self, name: &str, ptx: &str, handle: Handle) -> Result<Resources> {
        // SAFETY: queries and settings of a loaded function.
        let resources = unsafe {
            let attribute = |which| {
                get!(self.driver, cuFuncGetAttribute(which, handle)).map(|it: i32| it as usize)
            };
            let own_shared_bytes = attribute(sys::FUNCTION_SHARED_BYTES)?;
            let max_shared_bytes = self.info.max_shared_bytes - own_shared_bytes;
            let limit = sys::FUNCTION_MAX_DYNAMIC_SHARED_BYTES;
            call!(self.driver, cuFuncSetAttribute(handle, limit, max_shared_bytes as i32))?;
            Resources {
                max_threads: attribute(sys::FUNCTION_MAX_THREADS)? as u32,
                max_shared_bytes,
                registers: attribute(sys::FUNCTION_REGISTERS)? as u32,
                local_bytes: attribute(sys::FUNCTION_LOCAL_BYTES)?,
                own_shared_bytes,
            }
        };
        // Without this line the driver knows the kernel's stack, and provides it.
        let for_calls = directive(ptx, "// stack ").and_then(|bytes| bytes.parse::<usize>().ok());
        if let Some(bytes) = for_calls.map(|bytes| bytes + resources.local_bytes) {
            self.raise_stack(bytes).map_err(|error| {
                let message = format!(
                    "cannot give each thread of `{name}` {bytes} bytes of stack ({error}): the limit is under 512 KiB, and it takes device memory for every thread that the GPU can hold; state a smaller `stack`"
                );
                Error::new(error.kind(), message)
            })?;
        }
        Ok(resources)
    }

    /// Passes the functions to `accept`, and keeps the module only if that does.
    fn load<const N: usize, T>(
        &self,
        name: &str,
        ptx: &str,
        symbols: [&CStr; N],
        accept: impl FnOnce([Handle; N]) -> Result<T>,
    ) -> Result<T> {
        let text = CStr::from_bytes_until_nul(ptx.as_bytes()).map_err(|_| {
            Error::invalid(format!("the PTX of `{name}` does not end with a NUL; add one"))
        })?;
        let driver = self.enter()?;
        let mut log = [0u8; 4096];
        let mut options = [sys::JIT_ERROR_LOG, sys::JIT_ERROR_LOG_BYTES];
        let mut values = [log.as_mut_ptr().expose_provenance(), log.len() - 1];
        // SAFETY: the text ends with a NUL, and the log has the stated room.
        let module: Result<Handle> = unsafe {
            get!(
                driver,
                cuModuleLoadDataEx(text.as_ptr(), 2, options.as_mut_ptr(), values.as_mut_ptr())
            )
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let mut functions = [0; N];
        let found = functions.iter_mut().zip(symbols).try_for_each(|(function, symbol)| {
            // SAFETY: a query of a loaded module.
            let find =
                |module| unsafe { get!(driver, cuModuleGetFunction(module, symbol.as_ptr())) };
            module.clone().and_then(find).map(|found| *function = found).map_err(|error| {
                let message = format!("cannot load `{name}` (entry {symbol:?}): {error}\n{log}");
                Error::new(error.kind(), message.trim_end())
            })
        });
        let accepted = found.and_then(|()| accept(functions));
        if let (Err(_), Ok(module)) = (&accepted, module) {
            // SAFETY: none of its functions has been launched, or kept.
            let _ = unsafe { call!(driver, cuModuleUnload(module)) };
        }
        accepted
    }

    /// The limit belongs to the whole context, so it only ever grows.
    fn raise_stack(&self, bytes: usize) -> Result<()> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _guard = lock(&ONE_AT_A_TIME);
        // SAFETY: a setting of the current context.
        unsafe {
            let present: usize = get!(self.driver, cuCtxGetLimit(sys::LIMIT_STACK_BYTES))?;
            if bytes > present {
                call!(self.driver, cuCtxSetLimit(sys::LIMIT_STACK_BYTES, bytes))?;
            }
        }
        Ok(())
    }
}

fn all_variants() -> Vec<Variant> {
    let mut all = Vec::new();
    for start in [Start::Plain, Start::Cancellable, Start::Chained] {
        for coverage in [Coverage::Partial, Coverage::Outer, Coverage::Whole] {
            for flags in 0..8 {
                let [is_small, is_linear, fits_any_block] = [1, 2, 4].map(|bit| flags & bit != 0);
                let facts = Facts { coverage, is_small, is_linear };
                all.push(Variant { facts, start, fits_any_block });
            }
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Backend;
    use crate::backend::cpu::Cpu;

    #[test]
    fn a_gpu_or_driver_older_than_the_ptx_is_an_error_with_both_versions() {
        crate::sync::modelled::in_model(compare_versions);
    }

    #[test]
    fn parameters_start_at_their_alignment() {
        let ptx = ".visible .entry k(\n\t.param .align 8 .b8 k_0[16],\n\t.param .align 8 .b8 k_1[4],\n\
                   \t.param .align 64 .b8 k_2[128],\n\t.param .align 8 .b8 k_3[8]\n)\n{ call f(a, b); }";
        assert_eq!(parameter_offsets(ptx), Some(vec![0, 16, 64, 192]));
        assert_eq!(parameter_offsets(".entry k(.param .u32 k_0)"), None);
    }

    #[test]
    fn preloading_leaves_out_no_variant() {
        let mut indices: Vec<_> = all_variants().into_iter().map(Variant::index).collect();
        indices.sort_unstable();
        assert_eq!(indices, Vec::from_iter(0..Variant::COUNT));
    }

    fn compare_versions() {
        let check = |ptx, capability, driver| {
            let info = DeviceInfo {
                compute_capability: Some(capability),
                driver_version: Some(driver),
                ..Cpu::new(false).info().clone()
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
        let blackwell = ".version 8.7\n.target sm_120\n";
        assert_eq!(check(blackwell, (12, 0), (12, 8)), Ok(()));
        assert!(check(blackwell, (12, 0), (12, 6)).unwrap_err().contains("12.8"));
        let family = ".version 8.8\n.target sm_100f\n";
        assert_eq!(check(family, (10, 3), (13, 0)), Ok(()));
        assert!(check(family, (12, 0), (13, 0)).unwrap_err().contains("sm_100f"));
    }
}
