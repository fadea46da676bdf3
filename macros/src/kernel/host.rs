//! The host's side of each instance: its description for the runtime and its CPU entry point.

use super::device::static_shared;
use super::{Entry, Kernel, layouts};
use crate::names::generated;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use std::ffi::CString;
use syn::{Expr, parse_quote};
use warplend_compiler::Module;
use warplend_compiler::param_kind::{Kind, leaves};

/// An expression for the wrapper that gives the `&'static Kernel` it was called as.
///
/// Each instance is a `static`, so its code is made in the crate that defines the kernel, and the
/// wrapper needs no bound besides the user's.
pub fn select(kernel: &Kernel<'_>, modules: &[Module]) -> TokenStream {
    let instances = (kernel.entries.iter().enumerate())
        .map(|(index, entry)| instance(kernel, entry, modules.get(index)));
    if kernel.options.instances.is_empty() {
        return quote!({ #(#instances)* });
    }
    let (krate, name) = (kernel.krate, kernel.name());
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

fn instance(kernel: &Kernel<'_>, entry: &Entry, module: Option<&Module>) -> TokenStream {
    let krate = kernel.krate;
    let private = quote!(#krate::__private);
    let name = format!("{}{}", kernel.name(), entry.instance.label());
    let symbol = Literal::c_string(&CString::new(&*entry.symbol).unwrap_or_default());
    let ptx = optional(module.map(|module| Literal::string(&format!("{}\0", module.ptx))));
    let layouts =
        module.map(|it| layouts::assertions(&layouts::probes(kernel, entry), &it.layouts));
    let values = entry.kinds.iter().flat_map(|kind| match kind {
        Kind::Value(ty) => leaves(ty),
        _ => Vec::new(),
    });
    let cpu_entry = cpu_entry(kernel, entry);
    let cpu = optional(kernel.options.arch.is_none().then(|| quote!(__warplend_cpu_entry)));

    let numbers = entry.numbers.map(|expr: &Expr| quote!((#expr) as u32));
    let shape = |shape: Option<[TokenStream; 3]>| optional(shape.map(|it| quote!([#(#it),*])));
    let (block, cluster) = (shape(numbers.block), shape(numbers.cluster));
    let max_threads = optional(numbers.max_threads);
    let stack = numbers.stack.unwrap_or_else(|| quote!(0));
    // The other options only shape the PTX. Naming them keeps their constants in use.
    let others = [numbers.min_blocks, numbers.max_registers, numbers.unroll_threshold];
    let others = others.into_iter().flatten();
    let cooperative = kernel.options.cooperative;
    let static_shared = static_shared(kernel, entry);
    quote! {
        #layouts
        #cpu_entry
        static __WARPLEND_KERNEL: #private::Kernel = {
            #(#private::require_value::<#values>();)*
            #(let _ = #others;)*
            #private::Kernel::new(#private::Spec {
                name: #name,
                symbol: #symbol,
                ptx: #ptx,
                cpu: #cpu,
                block: #block,
                max_threads: #max_threads,
                cluster: #cluster,
                cooperative: #cooperative,
                stack_bytes: (#stack) as _,
                static_shared: #static_shared,
                ..#private::Spec::DEFAULT
            })
        };
        &__WARPLEND_KERNEL
    }
}

/// A kernel for one architecture gets this too, unused, since it holds the check on lifetimes.
fn cpu_entry(kernel: &Kernel<'_>, entry: &Entry) -> TokenStream {
    let krate = kernel.krate;
    let abi = quote!(#krate::__private::abi);
    let (forever, inferred, any) = (parse_quote!('static), parse_quote!('_), parse_quote!('__k));
    let (mut offsets, mut reads) = (Vec::new(), Vec::new());
    let mut end = quote!(0);
    for (index, kind) in entry.kinds.iter().enumerate() {
        reads.push(kind.read(krate, &inferred, &quote!(__words.add(#end)), &quote!(__frame)));
        let (next, words) = (format_ident!("__WARPLEND_END{index}"), kind.words(krate, &forever));
        offsets.push(quote!(const #next: usize = #end + #words;));
        end = quote!(#next);
    }
    let (name, turbofish) = (&kernel.item.sig.ident, entry.instance.turbofish());
    let unsafety = kernel.item.sig.unsafety.map(|_| quote!(unsafe));
    let types = entry.kinds.iter().map(|kind| kind.ty(krate, &any));
    let fits = quote_spanned! {generated(name.span())=>
        const _: () = ::core::assert!(
            ::core::mem::size_of::<(#abi::Header, [#abi::Word; #end])>() <= 4096,
            "the parameters of a kernel can take up to 4096 bytes; pass large data as `&[T]` or `&T`",
        );
    };
    quote! {
        #(#offsets)*
        #fits
        #[allow(dead_code)]
        unsafe fn __warplend_cpu_entry(__batch: &#abi::cpu::Batch<'_>) {
            unsafe {
                #abi::cpu::run::<#end>(__batch, #[inline(always)] |__words, __frame| {
                    // The body cannot choose the lifetime, so nothing it is given outlives the launch.
                    let __body: for<#any> #unsafety fn(#(#types),*) = #name #turbofish;
                    __body(#(#reads),*)
                })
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
