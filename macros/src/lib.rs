//! The procedural macros of warplend. Use them through the `warplend` crate.

mod closure;
mod derive;
mod foreign;
mod kernel;
mod names;
mod param_impl;
mod param_kind;
mod wrapper;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Compiles a function for the GPU and for the CPU, and replaces it with a function that launches it.
///
/// The launch function has the same name, visibility and documentation. It takes a stream (or any
/// other `Queue`), the shape of the launch and the host's arguments, and returns a `Completion`
/// that borrows the host memory among them.
///
/// # Parameters
///
/// | The kernel takes | The host passes |
/// |---|---|
/// | `Thread`, `Shared<[T; N]>` | nothing |
/// | plain data: a `Copy` type with no reference or pointer in it | a value |
/// | `F`, where `F: Fn(..) -> R + Copy + 'static` | a [`closure!`] |
/// | `&T` | `&DeviceScalar<T>` or a `T` |
/// | `&[T]` | a reference to a device buffer, view, `Pinned`, `Vec` or slice; an owned `Vec` or `Pinned` |
/// | `Disjoint<T>`, `Disjoint<T, Wide>`, `Disjoint<T, Planes<N>>` | a `&mut` to any of those |
/// | `Disjoint<T, Form>` with a 2-D form | `(&mut buffer, width)` |
/// | `Disjoint<T, Volume>`, `Disjoint<T, Planes<N, Volume>>` | `(&mut buffer, [width, height, depth])` |
/// | `Cells<T>` | the same as for `Disjoint<T>`, or `&mut DeviceScalar<T>` |
/// | `GridReduction<T>` | `&mut DeviceScalar<T>`, or another output of one element |
/// | `Shared<[T]>` | a length |
/// | `Arena` | a number of bytes |
/// | `Name<'_>`, which derives [`Arguments`] | a `NameArgs` |
/// | `*const T`, `*mut T` (in an `unsafe fn`) | a buffer, as for `&[T]` and `Disjoint<T>` |
///
/// Warplend's own types are recognised by these names, so do not rename them.
///
/// A generic kernel is *open* unless it lists its `instances`. Any crate can launch an open kernel
/// with its own types and closures, and compiles those instances itself: see [`instances!`].
///
/// # Options
///
/// | Option | Meaning |
/// |---|---|
/// | `block = 256`, `block = [16, 16]` | The only block shape that can be launched. |
/// | `instances(T = [f32, f64], N = [4, 8])` | Compiles a generic kernel here, for every combination. Launching another is an error. |
/// | `instances((T, N) = [(f32, 8), (f64, 4)])` | The same, for chosen combinations. |
/// | `fused_math` | Allows fused products, as nvcc does. `fused_math = false` overrides the crate's setting. |
/// | `fast_math` | Allows fused and approximate float arithmetic. |
/// | `constants(nx, ny)` | Makes these parameters, which are numbers, constants for each of the first 32 sets of values. |
/// | `cooperative` | Keeps all blocks resident, which the grid barrier needs. |
/// | `stack = 4096` | The bytes of stack of each thread. Recursion needs it. |
/// | `max_threads = 256` | The largest block that can be launched. |
/// | `min_blocks = 2` | How many blocks should fit on a multiprocessor. Needs `block` or `max_threads`. |
/// | `max_registers = 64` | A cap on each thread's registers. |
/// | `unroll_threshold = 2000` | The size, in instructions, up to which loops of known length are unrolled. Small ones always are. |
/// | `optimise = false` | Leaves the code as rustc makes it. |
/// | `cluster = 2`, `cluster = [2, 2]` | The shape of a thread-block cluster. Needs `arch`. |
/// | `arch = "sm_90a"` | Compiles for that architecture only. The kernel does not run on the CPU. |
///
/// A number may be any constant integer expression, and may use the kernel's generic parameters.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(options.into(), item.into()).into()
}

/// Makes a closure that a kernel can take, as in `closure!(|a, b| a + scale * b)`.
///
/// It is an ordinary `move` closure, which the host can call too. Its types are inferred, also in
/// generic code. The kernel takes it as a type parameter `F: Fn(..) -> R + Copy + 'static`.
///
/// It captures whole variables, by copy. Each must be plain data or another `closure!`, with no
/// reference or pointer in it. Its body can do all that a kernel's can.
#[proc_macro]
pub fn closure(tokens: TokenStream) -> TokenStream {
    closure::expand(tokens.into()).into()
}

/// Compiles the instances of open kernels that this crate launches, directly or through generic
/// functions.
///
/// Write `warplend::instances!();` once, among the crate's items. A crate that holds a
/// [`closure!`] or an open [`kernel`] does not need it. With none of the three, a program that
/// launches an open kernel does not link.
#[proc_macro]
pub fn instances(tokens: TokenStream) -> TokenStream {
    match proc_macro2::TokenStream::from(tokens).into_iter().next() {
        Some(token) => {
            let message = "`instances!()` finds the instances itself; give it no arguments";
            syn::Error::new(token.span(), message).into_compile_error().into()
        }
        None => kernel::table::items(proc_macro2::Span::call_site()).into(),
    }
}

/// Declares a kernel that another compiler made, and gives it a launch function like [`kernel`]'s.
///
/// It goes on an `unsafe fn` with no body. `ptx = include_str!("k.ptx")` is the text, and
/// `entry = "name"` the entry point, unless that is the function's name.
///
/// Parameters are values, and `*const T`, `*mut T` or `&T`, for which the host passes buffers. An
/// `Arena` is no parameter of the PTX: it sizes its dynamic shared memory. With the option
/// `rust_cuda` and the feature `rust-cuda`, values are `cust_core::DeviceCopy`, and `&[T]` and
/// `&mut [T]` are passed as a pointer and a length, as the Rust-CUDA project does.
#[proc_macro_attribute]
pub fn foreign(options: TokenStream, item: TokenStream) -> TokenStream {
    foreign::expand(options.into(), item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Vouches that a `Copy` struct or enum is plain data, which a kernel can take by value.
///
/// A kernel's own parameter needs no derive, but the build is quicker with one. The type of a field
/// of [`Arguments`] does need it.
///
/// It may have padding. Each field must itself be a value, so it cannot hide a reference or a heap
/// pointer. A `Pod` type is a value already, and does not derive this.
#[proc_macro_derive(Value)]
pub fn derive_value(input: TokenStream) -> TokenStream {
    derive::value::expand(&parse_macro_input!(input)).into()
}

/// Lets a struct of buffers and values be one parameter of a kernel.
///
/// The struct has one lifetime parameter, and its fields are anything that a safe kernel can take.
/// For `struct Csr<'k>`, a kernel takes `Csr<'_>` and the host passes a `CsrArgs`. That struct is
/// made here, with the same visibility and field names; each field holds what the host would pass
/// for such a parameter. `#[warplend(host = Name)]` on the struct gives it another name.
#[proc_macro_derive(Arguments, attributes(warplend))]
pub fn derive_arguments(input: TokenStream) -> TokenStream {
    derive::arguments::expand(&parse_macro_input!(input)).into()
}

/// Derives `bytemuck::Pod`, as bytemuck's own derive does, but with no need to depend on bytemuck.
///
/// The type must be `Copy`, `Zeroable` and `#[repr(C)]` or `#[repr(transparent)]`, with no padding
/// and only `Pod` fields. It can then be an element of a buffer.
#[proc_macro_derive(Pod, attributes(bytemuck))]
pub fn derive_pod(input: TokenStream) -> TokenStream {
    derive::bytemuck::expand("Pod", &parse_macro_input!(input)).into()
}

/// Derives `bytemuck::Zeroable`, as bytemuck's own derive does, but with no need to depend on
/// bytemuck.
#[proc_macro_derive(Zeroable, attributes(bytemuck, zeroable))]
pub fn derive_zeroable(input: TokenStream) -> TokenStream {
    derive::bytemuck::expand("Zeroable", &parse_macro_input!(input)).into()
}
