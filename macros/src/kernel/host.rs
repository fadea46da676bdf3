//! The host's side of each instance: its description for the runtime and its CPU entry point.

use super::device::static_shared;
use super::{Entry, Kernel, definitions, layouts};
use crate::names::generated;
use crate::param_kind::{Kind, leaves};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use std::ffi::CString;
use syn::{Expr, parse_quote};
use warplend_compiler::{Module, is_describing};

/// An expression for the wrapper that gives the `&'static Kernel` it was called as.
///
/// Each instance is a `static`, so its code is made in the crate that defines the kernel, and the
/// wrapper needs no bound besides the user's. The constant `is_here` says whether `modules` were
/// compiled for this place in the crate.
pub fn select(kernel: &Kernel<'_>, modules: &[Module], is_here: &TokenStream) -> TokenStream {
    let instances = (kernel.entries.iter().enumerate())
        .map(|(index, entry)| instance(kernel, entry, modules.get(index), is_here));
    if kernel.options.instances.is_empty() {
        return quote!({ #(#instances)* });
    }
    let krate = kernel.krate;
    let name = kernel.name();
    let tests = kernel.entries.iter().map(|entry| entry.instance.is_called(krate));
    let listed = kernel.entries.iter().map(|entry| entry.instance.label());
    let called_with = kernel.entries[0].instance.called_with();
    quote!({
        #(if #tests { #instances } else)* {
            return ::core::result::Result::Err(
                #krate::__private::unlisted_instance(#name, &[#(&#called_with),*], &[#(#listed),*]),
            );
        }
    })
}

fn instance(
    kernel: &Kernel<'_>,
    entry: &Entry,
    module: Option<&Module>,
    is_here: &TokenStream,
) -> TokenStream {
    let krate = kernel.krate;
    let private = quote!(#krate::__private);
    let name = format!("{}{}", kernel.name(), entry.instance.label());
    let symbol = module.map_or("", |it| &it.symbol);
    let symbol = Literal::c_string(&CString::new(symbol).unwrap_or_default());
    let ptx = optional(module.map(|module| Literal::string(&format!("{}\0", module.ptx))));
    let layouts = module.map(|it| {
        layouts::assertions(&layouts::probes(kernel, entry), &it.layouts, is_here, krate)
    });
    let values = entry.kinds.iter().flat_map(|kind| match kind {
        Kind::Value(ty) => leaves(ty),
        _ => Vec::new(),
    });
    let described = is_describing().then(|| definitions::passed(kernel, entry));
    let probes = described.iter().flatten().map(definitions::Passed::probe);
    let cpu_entry = cpu_entry(kernel, entry);
    let identity = quote!(name: #name, symbol: #symbol, ptx: #ptx,);
    let spec = spec(kernel, entry, quote!(__warplend_cpu_entry), identity);
    quote! {
        #layouts
        #(#probes)*
        #cpu_entry
        static __WARPLEND_KERNEL: #private::Kernel = {
            #(#private::require_possible_value::<#values>();)*
            #private::Kernel::new(#spec)
        };
        &__WARPLEND_KERNEL
    }
}

/// A constant expression for a `Spec` with these `fields`, and those that the options decide.
pub fn spec(
    kernel: &Kernel<'_>,
    entry: &Entry,
    cpu_entry: TokenStream,
    fields: TokenStream,
) -> TokenStream {
    let krate = kernel.krate;
    let cpu = optional(kernel.options.arch.is_none().then_some(cpu_entry));
    let numbers = entry.numbers.map(|expr: &Expr| quote!((#expr) as ::core::primitive::u32));
    let shape = |shape: Option<[TokenStream; 3]>| optional(shape.map(|it| quote!([#(#it),*])));
    let (block, cluster) = (shape(numbers.block), shape(numbers.cluster));
    let max_threads = optional(numbers.max_threads);
    let stack = numbers.stack.unwrap_or_else(|| quote!(0));
    // The other options only shape the PTX. Naming them keeps their constants in use.
    let others = [numbers.min_blocks, numbers.max_registers, numbers.unroll_threshold];
    let others = others.into_iter().flatten();
    let cooperative = kernel.options.cooperative;
    let static_shared = static_shared(kernel, entry);
    quote!({
        #(let _ = #others;)*
        #krate::__private::Spec {
            #fields
            cpu: #cpu,
            block: #block,
            max_threads: #max_threads,
            cluster: #cluster,
            cooperative: #cooperative,
            stack_bytes: (#stack) as _,
            static_shared: #static_shared,
            ..#krate::__private::Spec::DEFAULT
        }
    })
}

/// The CPU's entry point. A kernel with an `arch` never runs it, but needs its check on lifetimes.
fn cpu_entry(kernel: &Kernel<'_>, entry: &Entry) -> TokenStream {
    let krate = kernel.krate;
    let abi = quote!(#krate::__private::abi);
    let (forever, inferred) = (parse_quote!('static), parse_quote!('_));
    let cursor = quote!(&mut __warplend_words);
    let frame = quote!(__warplend_frame);
    let arguments: Vec<_> =
        (0..entry.kinds.len()).map(|index| format_ident!("__warplend_argument{index}")).collect();
    let reads = (entry.kinds.iter().zip(&arguments))
        .map(|(kind, argument)| kind.read(krate, &inferred, argument, &cursor, &frame));
    let words = entry.kinds.iter().map(|kind| kind.words(krate, &forever));

    let (name, turbofish) = (&kernel.item.sig.ident, entry.instance.turbofish());
    let unsafety = kernel.item.sig.unsafety.map(|_| quote!(unsafe));
    let any = parse_quote!('__warplend_launch);
    let types = entry.kinds.iter().map(|kind| kind.ty(krate, &any));
    let count = format_ident!("__WARPLEND_WORDS");
    let fits = quote_spanned! {generated(name.span())=>
        const _: () = #krate::__private::require_few_parameters::<
            (),
            { ::core::mem::size_of::<(#abi::Header, [#abi::Word; #count])>() <= 4096 },
            4096,
        >();
    };
    quote! {
        const #count: ::core::primitive::usize = 0 #(+ #words)*;
        #fits
        #[inline(always)]
        unsafe fn __warplend_thread(
            mut __warplend_words: *const #abi::Word,
            __warplend_frame: &mut #abi::Frame<'_>,
        ) {
            // The body cannot choose the lifetime, so nothing it is given outlives the launch.
            let __warplend_body: for<#any> #unsafety fn(#(#types),*) = #name #turbofish;
            #(#reads)*
            #unsafety { __warplend_body(#(#arguments),*) }
        }
        #[allow(dead_code)]
        unsafe fn __warplend_cpu_entry(__warplend_batch: &#abi::cpu::Batch<'_>) {
            unsafe {
                #abi::cpu::run::<#count>(
                    __warplend_batch,
                    #[inline(always)]
                    |__warplend_words, __warplend_frame| {
                        __warplend_thread(__warplend_words, __warplend_frame)
                    },
                )
            }
        }
    }
}

fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
