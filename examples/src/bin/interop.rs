//! Takes four numbers through warplend, cudarc, cuBLAS and a kernel from nvcc in turn.
//!
//! It shows `warplend::raw`, which shares streams and buffers with other CUDA libraries, and
//! `#[foreign]`, which launches their PTX. The result is downloaded into an ndarray.
//!
//! Run it with `cargo run --release --bin interop`. It needs a GPU, and cuBLAS on the library path.

use std::error::Error;
use std::ffi::{c_int, c_void};

use cudarc::driver::{CudaContext, DevicePtr, result};
use warplend::ErrorKind;
use warplend::prelude::*;
use warplend::raw::{self, Access};

const LEN: usize = 4;

// These are the functions of cuBLAS that the program calls. Each returns a status.
type Create = unsafe extern "C" fn(handle: *mut *mut c_void) -> c_int;
type SetStream = unsafe extern "C" fn(handle: *mut c_void, stream: *mut c_void) -> c_int;
type Scale = unsafe extern "C" fn(
    handle: *mut c_void,
    len: c_int,
    factor: *const f32,
    address: u64,
    stride: c_int,
) -> c_int;
const SUCCESS: c_int = 0;

#[kernel]
fn increment(t: Thread, x: Disjoint<f32>) {
    for (_, x) in x.each(t) {
        *x += 1.0;
    }
}

/// nvcc compiled this kernel from `examples/cuda/negate.cu`.
///
/// # Safety
/// `x` has at least `n` elements.
#[warplend::foreign(ptx = include_str!("../../cuda/negate.ptx"))]
unsafe fn negate(n: u32, x: *mut f32);

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::auto()?;
    let Some(ordinal) = device.info().ordinal else {
        println!("this example needs a GPU");
        return Ok(());
    };

    // cudarc's stream and buffer become warplend's.
    let their_stream = CudaContext::new(ordinal)?.new_stream()?;
    let their_buffer = their_stream.clone_htod(&[1f32; LEN])?;
    let address = their_buffer.device_ptr(&their_stream).0;
    let raw_stream = their_stream.cu_stream().cast();
    // SAFETY: the stream is of the primary context, and its owner comes along.
    let adopted = unsafe { raw::adopt_stream(&device, raw_stream, their_stream.clone())? };
    // SAFETY: the same holds for the buffer, which has `LEN` elements.
    let mut x = unsafe { raw::adopt_buffer::<f32>(&adopted, address, LEN, their_buffer)? };

    // The work alternates between two streams. The buffers that it touches keep it in order.
    let ours = device.stream()?;
    increment(&ours, LEN, &mut x)?;

    // SAFETY: these are cuBLAS's signatures, and its work writes `x` alone, on that stream.
    unsafe {
        let library = libloading::Library::new("libcublas.so.13")
            .or_else(|_| libloading::Library::new("libcublas.so.12"))?;
        let create = library.get::<Create>("cublasCreate_v2")?;
        let set_stream = library.get::<SetStream>("cublasSetStream_v2")?;
        let scale = library.get::<Scale>("cublasSscal_v2")?;
        // warplend cannot see what another library touches, so the call declares it.
        raw::with_cuda(&adopted, &[(&x.handle(), Access::Write)], |cuda| {
            let mut blas = std::ptr::null_mut();
            assert_eq!(create(&mut blas), SUCCESS);
            assert_eq!(set_stream(blas, cuda.stream), SUCCESS);
            assert_eq!(scale(blas, LEN as c_int, &10.0, address, 1), SUCCESS);
            Ok(())
        })?;
        // The library must stay loaded, since its work may not have run yet.
        std::mem::forget(library);
    }
    increment(&ours, LEN, &mut x)?;

    // warplend's stream and buffers go to cudarc, for a copy.
    let mut y = ours.zeros::<f32>(LEN)?;
    let (from, to) = (x.handle(), y.handle());
    let bytes = LEN * size_of::<f32>();
    // SAFETY: the copy is on that stream, between these buffers, and each has that many bytes.
    unsafe {
        raw::with_cuda(&ours, &[(&from, Access::Read), (&to, Access::Overwrite)], |cuda| {
            result::memcpy_dtod_async(to.address(), from.address(), bytes, cuda.stream.cast())
                .map_err(|error| warplend::Error::new(ErrorKind::Driver, error.to_string()))
        })?;
    }

    // SAFETY: `y` has `LEN` elements.
    unsafe { negate(&adopted, LEN, LEN as u32, &mut y)? };

    let mut array = ndarray::Array2::zeros((2, 2));
    ours.download(&y, &mut array)?.wait()?;
    assert_eq!(array, ndarray::Array2::from_elem((2, 2), -21.0));
    println!("-((1 + 1) * 10 + 1) = {}", array[[1, 1]]);
    Ok(())
}
