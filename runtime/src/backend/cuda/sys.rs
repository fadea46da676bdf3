//! The part of `cuda.h` that the back end uses.
//!
//! It is declared here, and not taken from cudarc, because that crate's features for the versions of
//! CUDA exclude each other, and the choice must stay the user's. Enums are plain numbers, since a newer
//! driver may give values that are unknown today.

#![allow(non_snake_case, reason = "these are the driver's names")]

use std::ffi::{c_char, c_int, c_void};

use libloading::Library;

/// Zero is success.
pub type Status = u32;
/// A context, stream, event, module, function, graph or node; or an address on the device.
pub type Handle = usize;

pub const OUT_OF_MEMORY: Status = 2;
pub const STUB_LIBRARY: Status = 34;
pub const NO_DEVICE: Status = 100;
pub const NOT_READY: Status = 600;
pub const PEER_ALREADY_ENABLED: Status = 704;
pub const TOO_MANY_PEERS: Status = 711;
pub const NOT_SUPPORTED: Status = 801;

pub const DEVICE_MAX_PITCH: u32 = 11;
pub const DEVICE_MULTIPROCESSORS: u32 = 16;
pub const DEVICE_THREADS_PER_MULTIPROCESSOR: u32 = 39;
pub const DEVICE_CAPABILITY_MAJOR: u32 = 75;
pub const DEVICE_CAPABILITY_MINOR: u32 = 76;
pub const DEVICE_SHARED_BYTES_OPTIN: u32 = 97;
pub const DEVICE_HAS_MEMORY_POOLS: u32 = 115;

pub const FUNCTION_MAX_THREADS: u32 = 0;
pub const FUNCTION_SHARED_BYTES: u32 = 1;
pub const FUNCTION_LOCAL_BYTES: u32 = 3;
pub const FUNCTION_REGISTERS: u32 = 4;
pub const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: u32 = 8;

pub const JIT_ERROR_LOG: u32 = 5;
pub const JIT_ERROR_LOG_BYTES: u32 = 6;
pub const LIMIT_STACK_BYTES: u32 = 0;
pub const HOST_ALLOC_DEVICE_MAP: u32 = 2;
pub const STREAM_NON_BLOCKING: u32 = 1;
pub const EVENT_DISABLE_TIMING: u32 = 2;

#[repr(C)]
pub struct LaunchAttribute {
    id: u32,
    pub value: AttributeValue,
}

#[repr(C, align(8))]
pub struct AttributeValue([u32; 16]);

impl LaunchAttribute {
    pub const COOPERATIVE: u32 = 2;
    const CLUSTER_SIDES: u32 = 4;

    fn new(id: u32, words: &[u32]) -> Self {
        let mut value = [0; 16];
        value[..words.len()].copy_from_slice(words);
        Self { id, value: AttributeValue(value) }
    }

    pub fn cooperative() -> Self {
        Self::new(Self::COOPERATIVE, &[1])
    }

    pub fn cluster(sides: [u32; 3]) -> Self {
        Self::new(Self::CLUSTER_SIDES, &sides)
    }
}

#[repr(C)]
pub struct LaunchConfig<'a> {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attribute: &'a LaunchAttribute,
    /// One, or zero to leave it out.
    pub attributes: u32,
}

#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    /// A pointer to each. One of this and `extra` is null.
    pub parameters: *const *const c_void,
    pub extra: *const usize,
}

#[repr(C)]
pub struct MemsetNode {
    pub to: Handle,
    pub pitch: usize,
    pub value: u32,
    pub element_bytes: u32,
    pub width: usize,
    pub height: usize,
}

#[repr(C)]
pub struct Memcpy3d {
    pub from: MemcpyEnd,
    pub to: MemcpyEnd,
    pub row_bytes: usize,
    pub rows: usize,
    pub depth: usize,
}

#[repr(C)]
#[derive(Default)]
pub struct MemcpyEnd {
    corner_and_level: [usize; 4],
    memory_type: u32,
    host: usize,
    address: Handle,
    array: Handle,
    reserved: usize,
    pitch: usize,
    height: usize,
}

impl MemcpyEnd {
    /// Memory of any kind, which the driver knows by its address.
    pub fn unified(address: Handle, pitch: usize) -> Self {
        const UNIFIED: u32 = 4;
        Self { memory_type: UNIFIED, address, pitch, ..Self::default() }
    }
}

/// `CUgraphNodeParams`, for a loop.
#[repr(C)]
pub struct WhileNode {
    node_type: [u32; 4],
    condition: u64,
    condition_type: u32,
    bodies: u32,
    /// The driver sets this.
    pub body: *const Handle,
    context: Handle,
    reserved: [u64; 26],
}

impl WhileNode {
    pub fn new(condition: u64, context: Handle) -> Self {
        const CONDITIONAL: u32 = 13;
        const WHILE: u32 = 1;
        Self {
            node_type: [CONDITIONAL, 0, 0, 0],
            condition,
            condition_type: WHILE,
            bodies: 1,
            body: std::ptr::null(),
            context,
            reserved: [0; 26],
        }
    }
}

/// `CUgraphEdgeData` that lets a kernel start while the one before it is ending.
pub const PROGRAMMATIC_EDGE: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];

#[repr(C, align(128))]
#[derive(Default)]
pub struct TensorMap(pub [u64; 16]);

// The sizes in `cuda.h`.
const _: () = {
    assert!(size_of::<LaunchAttribute>() == 72);
    assert!(size_of::<LaunchConfig<'_>>() == 56);
    assert!(size_of::<KernelNode>() == 56);
    assert!(size_of::<MemsetNode>() == 40);
    assert!(size_of::<Memcpy3d>() == 200);
    assert!(size_of::<WhileNode>() == 256);
};

macro_rules! functions {
    ($($(#[$doc:meta])* $table:ident { $($name:ident($($parameter:ty),*);)* })*) => {$(
        $(#[$doc])*
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl $table {
            /// # Safety
            /// The library is the CUDA driver.
            pub unsafe fn find(library: &'static Library) -> Result<Self, libloading::Error> {
                // SAFETY: each has the signature of `cuda.h`, and the library stays loaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    )*};
}

functions! {
    /// What every driver has, however old.
    Basics {
        cuInit(u32);
        cuDriverGetVersion(*mut c_int);
        cuDeviceGetCount(*mut c_int);
    }

    /// From CUDA 12.0.
    Functions {
        cuGetErrorString(Status, *mut *const c_char);
        cuDeviceGet(*mut c_int, c_int);
        cuDeviceGetAttribute(*mut c_int, u32, c_int);
        cuDeviceGetName(*mut u8, c_int, c_int);
        cuDeviceTotalMem_v2(*mut usize, c_int);
        cuDevicePrimaryCtxRetain(*mut Handle, c_int);
        cuCtxGetCurrent(*mut Handle);
        cuCtxSetCurrent(Handle);
        cuDeviceCanAccessPeer(*mut c_int, c_int, c_int);
        cuCtxEnablePeerAccess(Handle, u32);
        cuCtxGetLimit(*mut usize, u32);
        cuCtxSetLimit(u32, usize);

        cuMemAlloc_v2(*mut Handle, usize);
        cuMemFree_v2(Handle);
        cuMemFreeAsync(Handle, Handle);
        cuMemHostAlloc(*mut Handle, usize, u32);
        cuMemFreeHost(Handle);
        cuMemHostRegister_v2(Handle, usize, u32);
        cuMemHostUnregister(Handle);
        cuMemcpyAsync(Handle, Handle, usize, Handle);
        cuMemcpy3DAsync_v2(*const Memcpy3d, Handle);
        cuMemsetD8Async(Handle, u8, usize, Handle);
        cuTensorMapEncodeTiled(
            *mut TensorMap, u32, u32, Handle, *const u64, *const u64, *const u32, *const u32,
            u32, u32, u32, u32
        );

        cuStreamCreateWithPriority(*mut Handle, u32, c_int);
        cuStreamDestroy_v2(Handle);
        cuStreamSynchronize(Handle);
        cuStreamWaitEvent(Handle, Handle, u32);
        cuEventCreate(*mut Handle, u32);
        cuEventDestroy_v2(Handle);
        cuEventRecord(Handle, Handle);
        cuEventQuery(Handle);
        cuEventSynchronize(Handle);
        cuEventElapsedTime(*mut f32, Handle, Handle);

        cuModuleLoadDataEx(*mut Handle, *const c_char, u32, *mut u32, *mut usize);
        cuModuleGetFunction(*mut Handle, Handle, *const c_char);
        cuModuleUnload(Handle);
        cuFuncGetAttribute(*mut c_int, u32, Handle);
        cuFuncSetAttribute(Handle, u32, c_int);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Handle, c_int, usize);
        cuOccupancyMaxActiveClusters(*mut c_int, Handle, *const LaunchConfig<'_>);
        cuLaunchKernelEx(*const LaunchConfig<'_>, Handle, usize, *const usize);
        cuLaunchHostFunc(Handle, unsafe extern "C" fn(*mut c_void), *mut c_void);

        cuGraphCreate(*mut Handle, u32);
        cuGraphDestroy(Handle);
        cuGraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const KernelNode);
        cuGraphKernelNodeSetAttribute(Handle, u32, *const AttributeValue);
        cuGraphAddMemcpyNode(*mut Handle, Handle, *const Handle, usize, *const Memcpy3d, Handle);
        cuGraphAddMemsetNode(*mut Handle, Handle, *const Handle, usize, *const MemsetNode, Handle);
        cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
        cuGraphLaunch(Handle, Handle);
        cuGraphExecDestroy(Handle);
    }

    /// Loops and chained launches in graphs, from CUDA 12.4.
    NewerGraphs {
        cuGraphConditionalHandleCreate(*mut u64, Handle, Handle, u32, u32);
        cuGraphAddNode(*mut Handle, Handle, *const Handle, usize, *mut WhileNode);
        cuGraphAddDependencies_v2(Handle, *const Handle, *const Handle, *const [u8; 8], usize);
    }
}
