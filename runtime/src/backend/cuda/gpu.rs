//! What all devices on one GPU share. It lasts as long as the process, since loaded kernels do.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};

use super::driver::{Driver, driver};
use super::module::Builtins;
use super::sys::{self, Handle};
use crate::backend::{DeviceInfo, Kernel};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

pub struct Gpu {
    pub driver: &'static Driver,
    pub info: DeviceInfo,
    pub ordinal: usize,
    /// The primary context, which other libraries share.
    pub context: Handle,
    /// The largest distance between the rows of one strided copy.
    pub max_pitch: usize,
    pub can_free_on_streams: bool,
    pub(super) builtins: OnceLock<Builtins>,
    /// The kernels of which any variant has been loaded.
    pub(super) kernels: Mutex<Vec<&'static Kernel>>,
    /// Whether any of them prints.
    pub(super) prints: AtomicBool,
    /// The GPUs that it has asked for direct access to.
    peers: Mutex<Vec<usize>>,
}

impl Gpu {
    pub fn get(ordinal: usize) -> Result<&'static Self> {
        static OPENED: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());
        let mut opened = lock(&OPENED);
        if let Some(gpu) = opened.get(&ordinal) {
            return Ok(gpu);
        }
        let gpu = Self::open(ordinal)?;
        // Loading later would wait for whatever the GPU runs by then.
        gpu.builtins()?;
        Ok(opened.entry(ordinal).or_insert(Box::leak(Box::new(gpu))))
    }

    fn open(ordinal: usize) -> Result<Self> {
        let unavailable = |message: String| Error::new(ErrorKind::Unavailable, message);
        let driver = driver().map_err(|why| unavailable(why.to_owned()))?;
        if ordinal >= driver.devices {
            return Err(unavailable(format!(
                "there is no GPU {ordinal}: the driver sees {}, numbered from 0",
                driver.devices
            )));
        }
        // SAFETY: plain queries of a device that exists. The name's buffer has the stated room.
        unsafe {
            let device = get!(driver, cuDeviceGet(ordinal as i32))?;
            let attribute =
                |which| get!(driver, cuDeviceGetAttribute(which, device)).map(|it: i32| it as u32);
            let mut name = [0; 256];
            call!(driver, cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
            let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
            let major = attribute(sys::DEVICE_CAPABILITY_MAJOR)?;
            let minor = attribute(sys::DEVICE_CAPABILITY_MINOR)?;
            if (major, minor) < (7, 5) {
                return Err(unavailable(format!(
                    "the {name} is sm_{major}{minor}, and warplend needs sm_75; use a newer GPU, or the CPU"
                )));
            }
            let info = DeviceInfo {
                name: name.into_owned(),
                ordinal: Some(ordinal),
                compute_capability: Some((major, minor)),
                driver_version: Some(driver.version),
                multiprocessors: attribute(sys::DEVICE_MULTIPROCESSORS)?,
                threads_per_multiprocessor: attribute(sys::DEVICE_THREADS_PER_MULTIPROCESSOR)?,
                max_shared_bytes: attribute(sys::DEVICE_SHARED_BYTES_OPTIN)? as usize,
                memory_bytes: get!(driver, cuDeviceTotalMem_v2(device))?,
            };
            Ok(Self {
                driver,
                info,
                ordinal,
                max_pitch: attribute(sys::DEVICE_MAX_PITCH)? as usize,
                can_free_on_streams: attribute(sys::DEVICE_HAS_MEMORY_POOLS)? != 0,
                context: get!(driver, cuDevicePrimaryCtxRetain(device))?,
                builtins: OnceLock::new(),
                kernels: Mutex::default(),
                prints: AtomicBool::new(false),
                peers: Mutex::default(),
            })
        }
    }

    /// Maps `peer`'s memory into this GPU, if the two have a link.
    pub fn reach_peer(&self, peer: &Self) -> Result<()> {
        if peer.ordinal == self.ordinal || lock(&self.peers).contains(&peer.ordinal) {
            return Ok(());
        }
        let driver = self.enter()?;
        // SAFETY: both devices exist, and their contexts are retained for good.
        unsafe {
            let own = get!(driver, cuDeviceGet(self.ordinal as i32))?;
            let other = get!(driver, cuDeviceGet(peer.ordinal as i32))?;
            let is_linked: i32 = get!(driver, cuDeviceCanAccessPeer(own, other))?;
            if is_linked != 0 {
                match (driver.functions.cuCtxEnablePeerAccess)(peer.context, 0) {
                    sys::PEER_ALREADY_ENABLED | sys::TOO_MANY_PEERS => {}
                    status => driver.check(status, "cuCtxEnablePeerAccess")?,
                }
            }
        }
        lock(&self.peers).push(peer.ordinal);
        Ok(())
    }

    /// Makes the context current on this thread, and gives the driver to call in it.
    #[inline]
    pub fn enter(&self) -> Result<&'static Driver> {
        // SAFETY: the context is retained for good.
        unsafe {
            let current: Handle = get!(self.driver, cuCtxGetCurrent())?;
            if current != self.context {
                call!(self.driver, cuCtxSetCurrent(self.context))?;
            }
        }
        Ok(self.driver)
    }
}
