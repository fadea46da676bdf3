//! Takes one kernel from its source to its PTX, or from the cache.

mod attempt;
mod features;
mod instances;
mod lines;
mod on_host;
mod parallel;
mod search;
mod variants;
mod whole;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::cache::{self, Scratch};
use crate::child::Arch;
use crate::host::{self, Invocation};
use crate::ir::Backend;
use crate::reach::{Anchor, Library, Machine, Place, Plan, Program, Selection, Source};
use crate::sysroot::Libraries;
use crate::{Definition, Entry, Error, Module, Request, Site, ir, ptx};

pub use instances::{Compiled, Failure, compile_instances};

/// One kernel's build for the GPU.
struct Job<'a> {
    invocation: &'static Invocation,
    request: &'a Request,
    anchor: &'a Anchor,
    libraries: &'a Libraries<'a>,
    /// `None` if the kernel is not to be optimised, or there is no LLVM library to do it.
    backend: Option<Backend>,
    product: Product,
}

#[derive(Clone, Copy, PartialEq, Hash)]
enum Product {
    Ptx,
    /// PTX, with the definitions of the parameters in its comments.
    Instances,
    /// The debug information of the IR.
    Types,
}

/// Does `work` on the crate that rustc is building in this process, which is read only once.
fn with_program<T>(
    invocation: &'static Invocation,
    work: impl FnOnce(&mut Program) -> Result<T, Error>,
) -> Result<T, Error> {
    static PROGRAM: Mutex<Option<Result<Program, Error>>> = Mutex::new(None);
    let mut program = PROGRAM.lock().unwrap_or_else(PoisonError::into_inner);
    let program = program.get_or_insert_with(|| Program::new(invocation));
    let outcome = program.as_mut().map_err(|error| error.clone()).and_then(work);
    outcome.map_err(|mut error| {
        error.fails_on_host = on_host::has_errors(invocation);
        error
    })
}

/// Where the kernel `item`, whose name stands at `site`, is in its crate. There is no place if the
/// caller makes no code (check, clippy, rustdoc, an editor), and several if a macro has made equal
/// kernels that only their surroundings tell apart.
pub fn places(item: &syn::ItemFn, site: Option<&Site>) -> Result<Vec<Place>, Error> {
    match Invocation::current()? {
        Some(invocation) => with_program(invocation, |program| program.places(item, site)),
        None => Ok(Vec::new()),
    }
}

/// Compiles one kernel of the crate that rustc is building, at one of its [`places`], into one
/// module for each entry.
pub fn compile(request: &Request, place: &Place) -> Result<Vec<Module>, Error> {
    make(request, place, Product::Ptx)
}

/// What the GPU's build makes of the type probes in the request's one entry.
pub fn definitions_on_gpu(request: &Request, place: &Place) -> Result<Vec<Definition>, Error> {
    Ok(make(request, place, Product::Types)?
        .iter()
        .flat_map(|it| ir::definitions(&it.ptx))
        .collect())
}

/// What the host's build makes of the type probes that kernels emit while it [`is_describing`](crate::is_describing).
pub fn definitions_on_host() -> Result<&'static [Definition], Error> {
    on_host::definitions(invocation()?)
}

fn invocation() -> Result<&'static Invocation, Error> {
    Invocation::current()?.ok_or_else(|| Error::new("this compiler makes no code"))
}

fn make(request: &Request, place: &Place, product: Product) -> Result<Vec<Module>, Error> {
    let invocation = invocation()?;
    let mut request = request.clone();
    if request.options.fused_math.is_none() {
        request.options.fused_math = Some(host::has_fused_math(&invocation.unit)?);
    }
    with_program(invocation, |program| {
        with_job(&request, &Anchor::new(program, place, &request.entries), product, |job| {
            let (whole, entry) = job.identify(program)?;
            if !cache::is_present(&entry) {
                let (modules, compiled) = job.build_all(program)?;
                store(&entry, &modules, &compiled, &whole)?;
            }
            (0..request.entries.len()).map(|index| job.read(&entry, index, &whole)).collect()
        })
    })
}

fn with_job<T>(
    request: &Request,
    anchor: &Anchor,
    product: Product,
    work: impl FnOnce(&Job<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let invocation = invocation()?;
    let options = &request.options;
    let is_optimised = product != Product::Types && !options.skips_optimiser;
    let backend =
        Backend::new(&invocation.toolchain, Arch::of(options)).ok().filter(|_| is_optimised);
    let libraries = &Libraries::new(
        &invocation.toolchain,
        Arch::of(options),
        options.fast_math,
        invocation.bytemuck()?,
    )?;
    work(&Job { invocation, request, anchor, libraries, backend, product })
}

/// Fills the cache's `entry` with the modules that were made of `compiled`. `whole` is the source
/// that gave the entry its key.
fn store(entry: &Path, modules: &[String], compiled: &Source, whole: &Source) -> Result<(), Error> {
    let scratch = Scratch::new()?;
    for (index, ptx) in modules.iter().enumerate() {
        scratch.write(&format!("{index}.ptx"), ptx)?;
    }
    scratch.write("lines.json", &lines::stored(compiled, whole))?;
    scratch.publish(entry)
}

impl Job<'_> {
    /// All the source that the result may depend on, and the cache's entry for that.
    fn identify(&self, program: &mut Program) -> Result<(Source, PathBuf), Error> {
        program.read_reached(self.anchor)?;
        // The search may leave out much, but it depends only on this source, which can so be the
        // key.
        let whole = Selection::new(program, self.anchor, Plan::everything()).render(Machine::Gpu);
        let externs =
            whole.0.iter().flat_map(|krate| &krate.externs).map(|&(_, artifact)| artifact);
        let unread = externs
            .filter(|&it| matches!(Library::of(it), Library::Crate(_)) && !program.is_read(it));
        let stamps: Vec<_> = unread.map(|artifact| artifact.stamp()).collect();
        let crates: Vec<_> = whole.0.iter().map(|krate| krate.identity()).collect();
        let entry = cache::entry(
            "kernels",
            (
                self.libraries,
                &self.request.options,
                self.backend.is_some(),
                self.product,
                crates,
                stamps,
            ),
        )?;

        Ok((whole, entry))
    }

    /// Gives the PTX of each entry, and the source that it was compiled from.
    fn build_all(&self, program: &mut Program) -> Result<(Vec<String>, Source), Error> {
        self.libraries.build()?;
        self.search(program)
    }

    /// The module of the entry point at `index`, from the cache's `entry`.
    fn read(&self, entry: &Path, index: usize, whole: &Source) -> Result<Module, Error> {
        let read = |name: &str| {
            fs::read_to_string(entry.join(name)).map_err(Error::io("read", &entry.join(name)))
        };
        let table = lines::table(&read("lines.json")?, whole).ok_or_else(|| {
            Error::new(format!("{} is damaged; run `cargo warplend clean`", entry.display()))
        })?;
        let ptx = read(&format!("{index}.ptx"))?;
        let marker = crate::embedded::MARKER.concat();
        let Entry { symbol, instance, .. } = &self.request.entries[index];
        let title =
            format!("{marker}{}::{}{instance}", self.invocation.unit.name, self.request.name);
        Ok(Module {
            symbol: symbol.clone(),
            warnings: [self.libraries.warnings(), ptx::warnings(&ptx)].concat(),
            has_gpu_definitions: whole.0.iter().any(|krate| krate.has_gpu_definitions),
            layouts: ptx::layouts(&ptx),
            ptx: format!("{}\n{table}{ptx}", ptx::ascii(&title)),
        })
    }
}
