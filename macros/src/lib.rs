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

/// Makes a function a kernel, which many threads run at once on the GPU or on the CPU.
///
/// The body says what one thread does. Each thread gets the same arguments, and learns from its
/// `Thread` which part of the work is its own. The body is ordinary Rust and can call any crate,
/// but what it reaches cannot allocate, use the operating system or have a mutable static.
///
/// The attribute compiles the body for both kinds of device, and replaces the function with one
/// that *launches* it. The program that calls the launch function is the *host*.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// /// Adds `a * x` to `y`.
/// #[kernel]
/// fn saxpy(t: Thread, a: f32, x: &[f32], y: Disjoint<f32>) {
///     for (i, y) in y.each(t) {
///         *y += a * x[i];
///     }
/// }
///
/// // A stream is a queue of work on one device: a GPU if there is one, and otherwise the CPU.
/// let stream = Device::auto()?.stream()?;
/// let x = vec![1.0; 1000];
/// let mut y = vec![2.0; 1000];
///
/// // This asks for a thread for each element. `x` and `y` stay borrowed until the wait.
/// let done = saxpy(&stream, y.len(), 3.0, &x, &mut y)?;
/// done.wait()?;
/// assert_eq!(y, [5.0; 1000]);
///
/// // A panic in the kernel, here at `x[i]`, becomes an error.
/// let error = saxpy(&stream, y.len(), 3.0, &x[..10], &mut y)?.wait().unwrap_err();
/// assert_eq!(error.kind(), warplend::ErrorKind::KernelPanic);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # The launch function
///
/// It has the kernel's name, visibility and documentation. For the kernel above it is:
///
/// ```text
/// fn saxpy<'h, 'y, Y: ?Sized>(
///     queue: &impl Queue<'h>,
///     shape: impl Into<Launch>,
///     a: f32,
///     x: impl In<'h, f32>,
///     y: &'y mut Y,
/// ) -> warplend::Result<Completion<'h>>
/// where
///     &'y mut Y: Out<'h, f32>;
/// ```
///
/// The queue is usually a `Stream`. The shape says how many threads run: a `usize`, a
/// `[width, height]`, a `[width, height, depth]` or a `Launch`. The function queues the work, and
/// returns a `Completion` that borrows the host memory among the arguments.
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
/// Most kernels need none. `Thread` explains blocks.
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
///
/// # Errors
///
/// The launch function returns an `Error` of one of these kinds if it cannot queue the work:
///
/// - `InvalidInput`, if the arguments do not fit the kernel or the device. The shape may be too
///   large, or disagree with `block`, `max_threads`, `cluster` or `cooperative`. The extents of a
///   `Disjoint` may not make its length, or the output of a `GridReduction` may not be one element.
///   The kernel may need more shared memory than a block can have, or a buffer may be another
///   device's.
/// - `Unsupported`, if the device lacks the kernel's `arch`, the GPU or its driver is too old, the
///   instance is not among those listed, or host memory is passed while a graph is recorded.
/// - `OutOfMemory`, if there is no room for a temporary, such as the device's copy of host memory.
/// - `Driver` or `Fault`, if the driver or the hardware has failed.
///
/// What goes wrong while the kernel runs is reported later, by a wait or by reading an output:
///
/// - `KernelPanic`, if a thread panicked, or an input came from a kernel that did. The message has
///   the line and the thread, and the device stays usable.
/// - `Check`, if the CPU found a race, a divergent barrier or a deadlock under `WARPLEND_CHECK=1`.
/// - `Cancelled`, if the launch was cancelled, or an input came from work that was.
/// - `Fault`, if the GPU faulted, as it can in `unsafe` code.
///
/// # Cost
///
/// At build time, the macro runs a second compiler on the kernel and all that it reaches. The
/// result is PTX, the GPU's portable assembly, which is embedded in the program. It is cached by
/// content, so an unchanged kernel is not compiled again. The very first build also compiles `core`
/// for the GPU. `cargo check`, clippy and rustdoc do none of this.
///
/// At the first launch on a GPU, the driver turns the PTX into machine code, so leave that launch
/// out of timings. It does so again when a launch of another kind needs another variant of the
/// kernel, or has new `constants`. Other launches only queue the work.
///
/// Host memory, such as the `Vec`s above, is copied to the GPU at each launch, and a `&mut` is
/// copied back afterwards. That often takes longer than the kernel. Keep data in a `DeviceBuffer`
/// between launches, and wrap an output in `write_only` if the kernel does not read it.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(options.into(), item.into()).into()
}

/// Makes a closure that a kernel can take, as in `closure!(|a, b| a + scale * b)`.
///
/// Use it to write a kernel once and let each caller supply the operation. A plain closure will not
/// do, since the GPU's build must be able to find the closure's text.
///
/// The result is an ordinary `move` closure, which the host can call too. Its types are inferred,
/// also in generic code. The kernel takes it as a type parameter `F: Fn(..) -> R + Copy + 'static`.
///
/// It captures whole variables, by copy. Each must be plain data or another `closure!`, with no
/// reference or pointer in it. Its body can do all that a kernel's can, and a panic in it is the
/// kernel's panic.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn apply<F: Fn(f32) -> f32 + Copy + 'static>(t: Thread, x: Disjoint<f32>, f: F) {
///     for (_, x) in x.each(t) {
///         *x = f(*x);
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut x = [1.0, 5.0, 9.0];
/// let limit = 4.0;
/// apply(&stream, x.len(), &mut x, closure!(|x: f32| x.min(limit)))?.wait()?;
/// assert_eq!(x, [1.0, 4.0, 4.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// The kernel is compiled for each closure, so the call is direct and can be inlined. The captured
/// values are passed with each launch, and new values compile nothing.
///
/// A crate that holds a `closure!` is compiled once more in each build, without optimisation, to
/// learn the types. In a generic function the closure is another type in each instance, and each of
/// those compiles the kernel again.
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
/// Use it to launch existing CUDA C++ on warplend's buffers and streams. It takes the kernel as
/// PTX, the GPU's portable assembly, which `nvcc --ptx` writes.
///
/// It goes on an `unsafe fn` with no body. `ptx = include_str!("k.ptx")` is the text, and
/// `entry = "name"` the entry point, unless that is the function's name.
///
/// Parameters are values, and `*const T`, `*mut T` or `&T`, for which the host passes buffers. An
/// `Arena` is no parameter of the PTX: it sizes its dynamic shared memory. With the option
/// `rust_cuda` and the feature `rust-cuda`, values are `cust_core::DeviceCopy`, and `&[T]` and
/// `&mut [T]` are passed as a pointer and a length, as the Rust-CUDA project does.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[warplend::foreign(ptx = "
/// .version 7.8
/// .target sm_75
/// .address_size 64
/// .visible .entry store(.param .u32 number, .param .u64 output) {
///     .reg .b32 %r1;
///     .reg .b64 %rd1;
///     ld.param.u32 %r1, [number];
///     ld.param.u64 %rd1, [output];
///     st.u32 [%rd1], %r1;
///     ret;
/// }")]
/// unsafe fn store(number: u32, output: *mut u32);
///
/// let device = Device::auto()?;
/// let stream = device.stream()?;
/// let mut output = [0];
/// // SAFETY: the parameters are those of the PTX, whose one thread writes one element.
/// let launched = unsafe { store(&stream, Launch::new(1, 1), 7, &mut output) };
/// let outcome = launched.and_then(Completion::wait);
/// if device.info().ordinal.is_some() {
///     outcome?;
///     assert_eq!(output, [7]);
/// } else {
///     assert_eq!(outcome.unwrap_err().kind(), warplend::ErrorKind::Unsupported);
/// }
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Safety
///
/// Nothing checks the PTX, so the launch function is `unsafe`. Its caller promises that the
/// declared parameters are those of the entry point, that the kernel stays inside its buffers under
/// this shape, and that it writes only to those which are declared `mut`.
///
/// # Errors
///
/// The launch function has the errors of a [`kernel`]'s. On the CPU, which cannot run PTX, it gives
/// `Unsupported`.
///
/// # Cost
///
/// The build only embeds the text. The driver compiles it at the first launch, which is therefore
/// where a mistake in it shows.
#[proc_macro_attribute]
pub fn foreign(options: TokenStream, item: TokenStream) -> TokenStream {
    foreign::expand(options.into(), item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Vouches that a `Copy` struct or enum is plain data, which a kernel can take by value.
///
/// Use it for settings and other small arguments that are the same for all threads. For the
/// elements of a buffer, derive [`Pod`] instead.
///
/// A kernel's own parameter needs no derive, but the build is quicker with one. The type of a field
/// of [`Arguments`] does need it.
///
/// It may have padding. Each field must itself be a value, so it cannot hide a reference or a heap
/// pointer. A `Pod` type is a value already, and does not derive this.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[derive(Clone, Copy, Value)]
/// enum Edit {
///     Negate,
///     Clamp { low: i32, high: i32 },
/// }
///
/// #[kernel]
/// fn edit_all(t: Thread, edit: Edit, x: Disjoint<i32>) {
///     for (_, x) in x.each(t) {
///         *x = match edit {
///             Edit::Negate => -*x,
///             Edit::Clamp { low, high } => (*x).max(low).min(high),
///         };
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut x = [-5, 1, 5];
/// edit_all(&stream, x.len(), Edit::Clamp { low: 0, high: 2 }, &mut x)?.wait()?;
/// assert_eq!(x, [0, 1, 2]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// The value travels with the launch, and needs no buffer. All of a kernel's parameters must fit in
/// 4 KiB, so pass a large table as a slice. The host's and the GPU's layouts of the type are
/// compared at build time.
#[proc_macro_derive(Value)]
pub fn derive_value(input: TokenStream) -> TokenStream {
    derive::value::expand(&parse_macro_input!(input)).into()
}

/// Lets a struct of buffers and values be one parameter of a kernel.
///
/// Use it for arguments that belong together, such as the arrays of a sparse matrix. The struct can
/// have methods, and several kernels can share it.
///
/// The struct has one lifetime parameter, and its fields are anything that a safe kernel can take.
/// For `struct Csr<'k>`, a kernel takes `Csr<'_>` and the host passes a `CsrArgs`. That struct is
/// made here, with the same visibility and field names; each field holds what the host would pass
/// for such a parameter. `#[warplend(host = Name)]` on the struct gives it another name.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[derive(Arguments)]
/// struct Table<'k> {
///     entries: &'k [u32],
///     default: u32,
/// }
///
/// #[kernel]
/// fn look_up(t: Thread, table: Table<'_>, keys: Disjoint<u32>) {
///     for (_, key) in keys.each(t) {
///         *key = table.entries.get(*key as usize).copied().unwrap_or(table.default);
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let entries = stream.buffer_from(vec![10, 20, 30])?;
/// let mut keys = [2, 0, 7];
/// look_up(&stream, keys.len(), TableArgs { entries: &entries, default: 99 }, &mut keys)?.wait()?;
/// assert_eq!(keys, [30, 10, 99]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// The fields are passed as separate parameters would be, and each thread builds the struct from
/// them. The struct itself takes no buffer and no copy.
#[proc_macro_derive(Arguments, attributes(warplend))]
pub fn derive_arguments(input: TokenStream) -> TokenStream {
    derive::arguments::expand(&parse_macro_input!(input)).into()
}

/// Lets a struct be an element of a buffer, by deriving `bytemuck::Pod`.
///
/// `Pod` stands for plain old data: any bytes make a valid value, so the type can be copied between
/// devices as bytes. This is bytemuck's own derive, but with no need to depend on bytemuck.
///
/// The type must be `Copy`, `Zeroable` and `#[repr(C)]` or `#[repr(transparent)]`, with no padding
/// and only `Pod` fields. That rules out `bool` and enums. A type that is only passed by value can
/// have those, and derives [`Value`] instead.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[repr(C)]
/// struct Particle {
///     position: f32,
///     velocity: f32,
/// }
///
/// #[kernel]
/// fn advance(t: Thread, time: f32, particles: Disjoint<Particle>) {
///     for (_, particle) in particles.each(t) {
///         particle.position += time * particle.velocity;
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut particles = [Particle { position: 1.0, velocity: 4.0 }; 100];
/// advance(&stream, particles.len(), 0.5, &mut particles)?.wait()?;
/// assert_eq!(particles[99].position, 3.0);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
///
/// The derive adds no code. The GPU fetches memory in runs of consecutive bytes, so a kernel that
/// uses few fields of a large struct wastes most of each run. A buffer for each field, or `Planes`,
/// avoids that. An element with `#[repr(C, align(16))]` can be moved 16 bytes at a time.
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
