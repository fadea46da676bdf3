//! The PTX entry points that call a kernel, and their compilation.

use super::options::{Numbers, literal};
use super::unexpanded::Definitions;
use super::{Entry, Kernel, definitions, layouts, symbol_in};
use crate::param_kind::Kind;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Result, parse_quote};
use warplend_compiler::{self as compiler, Module, Options, Place, Request};

/// What came of the device build.
pub enum Build {
    /// One module for each entry.
    Built(Vec<Module>),
    Failed(compiler::Error),
}

/// Checks the options as far as a run that makes no code can.
pub fn check_literals(kernel: &Kernel<'_>) -> Result<()> {
    let known = kernel.entries.iter().filter_map(|it| Some((it, it.numbers.literals()?)));
    known.into_iter().try_for_each(|(entry, values)| entry.numbers.check(&values).map(drop))
}

pub fn compile(kernel: &Kernel<'_>, place: &Place) -> Result<Build> {
    let literals: Option<Vec<_>> = kernel.entries.iter().map(|it| it.numbers.literals()).collect();
    let values = match literals.map_or_else(|| evaluate(kernel, place), Ok) {
        Ok(values) => values,
        Err(error) => return Ok(Build::Failed(error)),
    };
    let checked = kernel.entries.iter().zip(&values).map(|(entry, it)| entry.numbers.check(it));
    let numbers = checked.collect::<Result<Vec<_>>>()?;

    // Instances share a build as far as they have the same options.
    let mut modules: Vec<Option<Module>> = vec![None; numbers.len()];
    while let Some(first) = modules.iter().position(Option::is_none) {
        let group: Vec<usize> =
            (0..numbers.len()).filter(|&i| numbers[i] == numbers[first]).collect();
        let entries = group
            .iter()
            .map(|&i| entry_point(kernel, &kernel.entries[i], &numbers[i], &place.module));
        match compiler::compile(&request(kernel, entries.collect(), &numbers[first]), place) {
            Ok(built) => group.iter().zip(built).for_each(|(&i, it)| modules[i] = Some(it)),
            Err(error) => return Ok(Build::Failed(error)),
        }
    }
    let modules: Vec<_> = modules.into_iter().flatten().collect();
    let unproven = kernel.entries.iter().zip(&modules);
    let unproven: Vec<_> =
        unproven.flat_map(|(entry, it)| definitions::unproven(kernel, entry, it)).collect();
    if !unproven.is_empty() {
        let glue = unproven.iter().map(definitions::Passed::probe).collect();
        let entry = compiler::Entry { glue, ..Default::default() };
        let on_gpu =
            compiler::definitions_on_gpu(&request(kernel, vec![entry], &Numbers::default()), place);
        match on_gpu.and_then(|on_gpu| Ok((on_gpu, compiler::definitions_on_host()?))) {
            Ok((on_gpu, on_host)) => {
                unproven.iter().try_for_each(|it| it.compare(&on_gpu, on_host))?
            }
            Err(error) => return Ok(Build::Failed(error)),
        }
    }
    Ok(Build::Built(modules))
}

/// Finds the values of options such as `block = BLOCK`. A macro cannot see constants, so a build of
/// an empty entry point evaluates them.
fn evaluate(
    kernel: &Kernel<'_>,
    place: &Place,
) -> std::result::Result<Vec<Numbers<u64>>, compiler::Error> {
    let mut layouts = Vec::new();
    for entry in &kernel.entries {
        entry.numbers.map(|it| {
            layouts.extend(literal(it).is_none().then(|| quote!((#it) as ::core::primitive::usize)))
        });
    }
    let glue = quote! {
        #[unsafe(no_mangle)]
        pub unsafe extern "ptx-kernel" fn __warplend_options() {}
    };
    let symbol = "__warplend_options".to_owned();
    let entry = compiler::Entry { symbol, glue, layouts, ..Default::default() };
    let modules = compiler::compile(&request(kernel, vec![entry], &Numbers::default()), place)?;
    let mut values = modules.into_iter().flat_map(|module| module.layouts);
    let mut value = |expr: &syn::Expr| literal(expr).or_else(|| values.next()).unwrap_or(0);
    Ok(kernel.entries.iter().map(|entry| entry.numbers.map(&mut value)).collect())
}

pub fn request(
    kernel: &Kernel<'_>,
    mut entries: Vec<compiler::Entry>,
    numbers: &Numbers<u32>,
) -> Request {
    let options = Options {
        block: numbers.block,
        max_threads: numbers.max_threads,
        min_blocks: numbers.min_blocks,
        max_registers: numbers.max_registers,
        cluster: numbers.cluster,
        arch: kernel.options.arch.clone(),
        fast_math: kernel.options.fast_math,
        fused_math: kernel.options.fused_math,
        skips_optimiser: kernel.options.optimise == Some(false),
        stack: numbers.stack,
        unroll_threshold: numbers.unroll_threshold,
    };
    entries.iter_mut().for_each(|entry| Definitions::default().take_from(entry));
    Request { name: kernel.name(), entries, options }
}

/// What the entry points need the host's compiler to expand.
pub fn unexpanded(kernel: &Kernel<'_>) -> Definitions {
    let mut definitions = Definitions::default();
    for entry in &kernel.entries {
        definitions.take_from(&mut entry_point(kernel, entry, &Numbers::default(), ""));
    }
    definitions
}

/// An expression for the `Frame` of an entry point.
pub fn enter(kernel: &Kernel<'_>, numbers: &Numbers<u32>) -> TokenStream {
    let krate = kernel.krate;
    let cooperative = kernel.options.cooperative;
    let block = match numbers.block {
        Some([x, y, z]) => quote!(::core::option::Option::Some([#x, #y, #z])),
        None => quote!(::core::option::Option::None),
    };
    quote!(unsafe { #krate::__private::abi::Frame::enter(#block, #cooperative) })
}

fn entry_point(
    kernel: &Kernel<'_>,
    entry: &Entry,
    numbers: &Numbers<u32>,
    module: &str,
) -> compiler::Entry {
    let krate = kernel.krate;
    let abi = quote!(#krate::__private::abi);
    let (forever, inferred) = (parse_quote!('static), parse_quote!('_));
    let mut inputs = vec![quote!(__warplend_header: #abi::Header)];
    let mut reads = Vec::new();
    let mut arguments = Vec::new();
    let mut constants = Vec::new();
    for (index, kind) in entry.kinds.iter().enumerate() {
        // A parameter of no words would vanish from the PTX, so it is not declared.
        let cursor = if kind.takes_argument() {
            let name = format_ident!("__warplend_words{index}");
            let count = kind.words(krate, &forever);
            inputs.push(quote!(#name: #abi::Words<{ #count }>));
            quote!(&mut #abi::Words::start(&#name))
        } else {
            quote!(&mut ::core::ptr::dangling())
        };
        let argument = format_ident!("__warplend_argument{index}");
        let frame = quote!(&mut __warplend_frame);
        match (kind, kernel.constants.iter().position(|&it| it == index)) {
            (Kind::Value(ty), Some(number)) => {
                constants.push(inputs.len() - 1);
                let word = quote!(#abi::constant::<#number>());
                reads.push(quote!(let #argument = <#ty as #abi::Constant>::from_word(#word);));
            }
            _ => reads.push(kind.read(krate, &inferred, &argument, &cursor, &frame)),
        }
        reads.extend(kernel.kinds[index].note_size(krate, &argument));
        arguments.push(argument);
    }
    let (name, turbofish) = (&kernel.item.sig.ident, entry.instance.turbofish());
    let symbol = symbol_in(module, &entry.label);
    let enter = enter(kernel, numbers);
    let function = format_ident!("__warplend_{symbol}");
    let unsafety = kernel.item.sig.unsafety.map(|_| quote!(unsafe));
    let glue = quote! {
        #[unsafe(export_name = #symbol)]
        pub unsafe extern "ptx-kernel" fn #function(#(#inputs),*) {
            let mut __warplend_frame = #enter;
            let __warplend_body = #name #turbofish;
            #(#reads)*
            #unsafety { __warplend_body(#(#arguments),*) };
            #abi::Frame::leave(__warplend_frame);
        }
    };
    compiler::Entry {
        symbol,
        instance: entry.instance.label(),
        glue,
        parameters: inputs.len(),
        constants,
        layouts: layouts::probes(kernel, entry).into_iter().map(|probe| probe.expr).collect(),
    }
}

/// A constant expression for the bytes that the kernel's `Shared` arrays take.
pub fn static_shared(kernel: &Kernel<'_>, entry: &Entry) -> TokenStream {
    let forever = parse_quote!('static);
    let parts = entry.kinds.iter().filter_map(|kind| kind.static_shared(kernel.krate, &forever));
    quote!(0 #(+ #parts)*)
}
