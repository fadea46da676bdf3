//! Compiles a kernel for its place in the crate.
//!
//! A macro can make equal kernels in several modules, which differ only in what they see there. An
//! attribute is not told its module, so each is compiled, and the host picks by `module_path!()`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ItemFn, Result};
use warplend_compiler::{self as compiler, Module};

use super::device::{self, Build};
use super::{Kernel, host, report};

/// The function as the GPU's build finds it in an expanded crate.
pub fn marked(item: &ItemFn, kernel: Option<&Kernel<'_>>) -> TokenStream {
    let mark = compiler::kernel_mark(item, report::site_of(item.sig.ident.span()).as_ref());
    let mut function = item.clone();
    function.attrs.retain(|it| matches!(it.style, syn::AttrStyle::Inner(_)));
    let definitions = kernel.map(device::unexpanded).unwrap_or_default();
    function.block.stmts.splice(..0, definitions.items().map(|it| syn::parse_quote!(#it)));
    quote!(#[doc = #mark] #function)
}

/// Cargo builds the crate again when a file that it includes changes, but not for its metadata.
pub fn manifest() -> Option<TokenStream> {
    let path = quote!(::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
    compiler::manifest().map(|_| {
        quote!(
            const _: &[::core::primitive::u8] = ::core::include_bytes!(#path);
        )
    })
}

/// An expression that gives the `&'static Kernel` to launch.
pub fn select(kernel: &Kernel<'_>) -> Result<TokenStream> {
    let failed = |error| {
        let failure = report::failure(kernel.item, &error);
        let selection = host::select(kernel, &[], &quote!(true));
        Ok(quote!({ #failure #selection }))
    };
    let name = &kernel.item.sig.ident;
    let places = match compiler::places(kernel.item, report::site_of(name.span()).as_ref()) {
        Ok(places) => places,
        Err(error) => return failed(error),
    };
    if places.is_empty() {
        device::check_literals(kernel)?;
        return Ok(host::select(kernel, &[], &quote!(true)));
    }
    let mut builds: Vec<(&str, Vec<Module>)> = Vec::new();
    for place in &places {
        let modules = match device::compile(kernel, place)? {
            Build::Built(modules) => modules,
            Build::Failed(error) => return failed(error),
        };
        match builds.iter().find(|(module, _)| *module == place.module) {
            None => builds.push((&place.module, modules)),
            Some((_, known)) if Module::have_same_code(known, &modules) => {}
            Some(_) => {
                let message = "a macro makes this kernel several times in one module, with the same \
                    text but different meanings, so the GPU's build cannot tell which is which; give \
                    each its own name or module";
                return Err(Error::new(name.span(), message));
            }
        }
    }

    let krate = kernel.krate;
    let warnings = report::warnings(name.span(), &builds[0].1[0].warnings);
    let manifest = manifest();
    let warnings = quote!(#warnings #manifest);
    let is_alone = builds.len() == 1;
    let choices = builds.iter().map(|(module, modules)| {
        let is_here = match is_alone {
            true => quote!(true),
            false => quote!(#krate::__private::is_same_text(::core::module_path!(), #module)),
        };
        let selection = host::select(kernel, modules, &is_here);
        (is_here, selection)
    });
    let (conditions, selections): (Vec<_>, Vec<_>) = choices.unzip();
    Ok(match is_alone {
        true => quote!({ #warnings #(#selections)* }),
        false => quote!({
            #warnings
            const _: () = ::core::assert!(#(#conditions)||*, "warplend cannot find this kernel's module; report this");
            #(if const { #conditions } { #selections } else)* { ::core::unreachable!() }
        }),
    })
}
