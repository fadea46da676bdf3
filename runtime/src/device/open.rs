//! Chooses and opens devices.

use std::collections::BTreeMap;
use std::env;
use std::sync::{Mutex, OnceLock};

use super::Device;
use crate::backend::cpu::Cpu;
use crate::backend::cuda::{self, Cuda};
use crate::error::{Error, ErrorKind, Result};
use crate::switches::is_switched_on;
use crate::sync::lock;

static WHY_CPU: OnceLock<String> = OnceLock::new();

impl Device {
    /// The first GPU, or else the CPU. [`why_cpu`](Self::why_cpu) says why there was no GPU.
    ///
    /// `WARPLEND_DEVICE` set to `cpu`, `cuda` or `cuda:N` makes the choice instead, and then a
    /// missing GPU is an error.
    ///
    /// # Errors
    /// - `InvalidInput` if `WARPLEND_DEVICE` has another value, or `WARPLEND_TRACE` names a file
    ///   that cannot be written.
    /// - `Unavailable` if `WARPLEND_DEVICE` asks for a GPU that [`cuda`](Self::cuda) cannot find.
    /// - A [device error](Device#errors) if there is a GPU, but its driver fails to open it.
    pub fn auto() -> Result<Self> {
        let choice = env::var_os("WARPLEND_DEVICE").unwrap_or_default();
        let why_cpu = match &*choice.to_string_lossy() {
            "" => match Self::cuda(0) {
                Err(error) if error.kind() == ErrorKind::Unavailable => error.to_string(),
                opened => return opened,
            },
            "cpu" => "WARPLEND_DEVICE is `cpu`".to_owned(),
            "cuda" => return Self::cuda(0),
            other => {
                let ordinal = other.strip_prefix("cuda:").and_then(|number| number.parse().ok());
                return Self::cuda(ordinal.ok_or_else(|| {
                    Error::invalid(format!(
                        "WARPLEND_DEVICE is `{other}`; set it to `cpu`, `cuda` or `cuda:N`"
                    ))
                })?);
            }
        };
        WHY_CPU.get_or_init(|| why_cpu);
        Self::open_cpu(wants_checks())
    }

    /// Why [`auto`](Self::auto) chose the CPU, if this is the CPU and it did.
    pub fn why_cpu(&self) -> Option<&str> {
        WHY_CPU.get().filter(|_| !self.is_gpu()).map(String::as_str)
    }

    /// The GPU with this number.
    ///
    /// # Errors
    /// - `Unavailable` if there is no driver for CUDA 12.0 or later, no GPU has this number, or the
    ///   GPU is older than `sm_75`.
    /// - `InvalidInput` if `WARPLEND_TRACE` names a file that cannot be written.
    /// - A [device error](Device#errors) if the driver fails to open the GPU.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        static OPENED: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());
        let mut opened = lock(&OPENED);
        if let Some(device) = opened.get(&ordinal) {
            return Ok(device.clone());
        }
        let device = Self::new(Box::new(Cuda::open(ordinal)?))?;
        Ok(opened.entry(ordinal).or_insert(device).clone())
    }

    /// How many GPUs there are. Without a usable driver, none.
    pub fn cuda_count() -> usize {
        cuda::device_count()
    }

    /// The CPU. With `WARPLEND_CHECK=1` it is [`cpu_checked`](Self::cpu_checked).
    ///
    /// # Panics
    /// If `WARPLEND_TRACE` names a file that cannot be written.
    pub fn cpu() -> Self {
        Self::open_cpu(wants_checks()).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The CPU, reporting races, reads of unwritten shared memory and divergent barriers, and
    /// running streams in an adversarial order.
    ///
    /// # Panics
    /// If `WARPLEND_TRACE` names a file that cannot be written.
    pub fn cpu_checked() -> Self {
        Self::open_cpu(true).unwrap_or_else(|error| panic!("{error}"))
    }

    fn open_cpu(is_checked: bool) -> Result<Self> {
        static OPENED: [OnceLock<Result<Device>>; 2] = [const { OnceLock::new() }; 2];
        OPENED[usize::from(is_checked)]
            .get_or_init(|| Self::new(Box::new(Cpu::new(is_checked))))
            .clone()
    }
}

fn wants_checks() -> bool {
    is_switched_on("WARPLEND_CHECK")
}
