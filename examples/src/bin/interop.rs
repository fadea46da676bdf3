//! Shares streams and buffers with cudarc, calls cuBLAS between two kernels, launches foreign PTX,
//! and passes an ndarray. It needs a GPU, and cuBLAS on the library path.

use std::error::Error;
use std::ffi::{c_int, c_void};

use cudarc::driver::{CudaContext, DevicePtr, result};
use warplend::prelude::*;
use warplend::raw::{self, Access};

#[kernel]
fn increment(t: Thread, x: Disjoint<f32>) {
    x.each(t).for_each(|(_, x)| *x += 1.0);
}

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
    let their_buffer = their_stream.clone_htod(&[1f32; 4])?;
    let address = their_buffer.device_ptr(&their_stream).0;
    // SAFETY: both are of the primary context, and their owners come along.
    let (stream, mut x) = unsafe {
        let stream =
            raw::adopt_stream(&device, their_stream.cu_stream().cast(), their_stream.clone())?;
        (stream.clone(), raw::adopt_buffer::<f32>(&stream, address, 4, their_buffer)?)
    };
    let other = device.stream()?;
    increment(&other, 4, &mut x)?;

    // SAFETY: these are cuBLAS's signatures, and its work writes `x` alone, on that stream.
    unsafe {
        let library = libloading::Library::new("libcublas.so.13")
            .or_else(|_| libloading::Library::new("libcublas.so.12"))?;
        let create =
            library.get::<unsafe extern "C" fn(*mut *mut c_void) -> c_int>("cublasCreate_v2")?;
        let set_stream = library
            .get::<unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int>("cublasSetStream_v2")?;
        let scale =
            library
                .get::<unsafe extern "C" fn(*mut c_void, c_int, *const f32, u64, c_int) -> c_int>(
                    "cublasSscal_v2",
                )?;
        raw::with_cuda(&stream, &[(&x.handle(), Access::Write)], |cuda| {
            let mut blas = std::ptr::null_mut();
            assert_eq!(
                [
                    create(&mut blas),
                    set_stream(blas, cuda.stream),
                    scale(blas, 4, &10.0, address, 1)
                ],
                [0; 3]
            );
            Ok(())
        })?;
        std::mem::forget(library);
    }
    increment(&other, 4, &mut x)?;

    // warplend's stream and buffer go to cudarc and to a kernel from nvcc.
    let mut y = other.zeros::<f32>(4)?;
    let (from, to) = (x.handle(), y.handle());
    // SAFETY: the copy is on that stream, between these buffers of 16 bytes. `y` has 4 elements.
    unsafe {
        raw::with_cuda(&other, &[(&from, Access::Read), (&to, Access::Overwrite)], |cuda| {
            let copied =
                result::memcpy_dtod_async(to.address(), from.address(), 16, cuda.stream.cast());
            copied.map_err(|error| {
                warplend::Error::new(warplend::ErrorKind::Driver, error.to_string())
            })
        })?;
        negate(&stream, 4, 4, &mut y)?;
    }

    let mut array = ndarray::Array2::zeros((2, 2));
    other.download(&y, &mut array)?.wait()?;
    assert_eq!(array, ndarray::Array2::from_elem((2, 2), -21.0));
    println!("-((1 + 1) * 10 + 1) = {}", array[[1, 1]]);
    Ok(())
}
