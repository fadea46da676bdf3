//! A generic kernel that lists no instances. Each crate compiles those that it launches.
//!
//! `compiler/src/instances/README.md` follows an instance from its launch to its PTX.

mod agreement;
mod entry;
pub mod table;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, Generics, Result, parse_quote};
use warplend_compiler::{self as compiler, BUNDLE_FIELD, KERNEL_STRUCT, VALUE_FIELD};

use super::{Kernel, device, host, places, signature};
use crate::names::generated;
use crate::param_kind::{Kind, leaves};

/// The struct whose types stand for a kernel's instances.
struct Marker {
    name: Ident,
    /// The kernel's generic parameters, without lifetimes.
    generics: Generics,
}

impl Marker {
    fn of(kernel: &Kernel<'_>) -> Self {
        let (signature, body) = (&kernel.item.sig, &kernel.item.block);
        // Two `impl`s may have kernels of one name, which only this tells apart.
        let name =
            format_ident!("{KERNEL_STRUCT}{}", compiler::key_of(quote!(#signature #body), None));
        let mut generics = signature.generics.clone();
        let kept =
            generics.params.into_iter().filter(|it| !matches!(it, GenericParam::Lifetime(_)));
        generics.params = kept.collect();
        Self { name, generics }
    }

    /// Its fields put the parameters' types into the debug information.
    fn definition(&self, kernel: &Kernel<'_>) -> TokenStream {
        let krate = kernel.krate;
        let Self { name, generics } = self;
        let field = |(index, kind): (usize, &Kind)| {
            let ty = kind.ty(krate, &parse_quote!('static));
            let (prefix, ty) = match kind {
                Kind::Value(_) => (VALUE_FIELD, ty),
                Kind::Struct(_) => (BUNDLE_FIELD, quote!(#krate::__private::abi::Bundled<#ty>)),
                _ => return None,
            };
            let name = format_ident!("{prefix}{index}");
            Some(quote!(#name: #ty))
        };
        let fields = kernel.kinds.iter().enumerate().filter_map(field);
        let types = generics.type_params().map(|it| &it.ident);
        let bounds = &generics.where_clause;
        quote! {
            struct #name #generics #bounds {
                generics: ::core::marker::PhantomData<fn(#(*const #types),*)>,
                #(#fields,)*
            }
        }
    }

    /// `checks_lifetimes` keeps the body from choosing the lifetime of what it is given.
    fn open_impl(&self, kernel: &Kernel<'_>, checks_lifetimes: bool) -> TokenStream {
        let krate = kernel.krate;
        let name = &self.name;
        let abi = quote!(#krate::__private::abi);
        let (parameters, generic_arguments, bounds) = self.generics.split_for_impl();
        let (body, turbofish) = (&kernel.item.sig.ident, generic_arguments.as_turbofish());
        let unsafety = kernel.item.sig.unsafety.map(|_| quote!(unsafe));
        let any = parse_quote!('__warplend_launch);
        let types = kernel.kinds.iter().map(|kind| kind.ty(krate, &any));
        let ty = checks_lifetimes.then(|| quote!(: for<#any> #unsafety fn(#(#types),*)));

        let mut reads = TokenStream::new();
        let mut arguments = Vec::new();
        for (index, kind) in kernel.kinds.iter().enumerate() {
            let argument = format_ident!("__warplend_argument{index}");
            let cursor = quote!(&mut { __warplend_words[#index] });
            reads.extend(kind.read(
                krate,
                &parse_quote!('_),
                &argument,
                &cursor,
                &quote!(__warplend_frame),
            ));
            reads.extend(kind.note_size(krate, &argument));
            arguments.push(argument);
        }
        let numbers = agreement::numbers(kernel).into_iter().map(|it| it.expr);
        quote! {
            unsafe impl #parameters #abi::Open for #name #generic_arguments #bounds {
                const NUMBERS: &'static [::core::primitive::usize] = &[#(#numbers),*];
                #[inline(always)]
                unsafe fn run(__warplend_words: &[*const #abi::Word], __warplend_frame: &mut #abi::Frame<'_>) {
                    let __warplend_body #ty = #body #turbofish;
                    #reads
                    #unsafety { __warplend_body(#(#arguments),*) }
                }
            }
        }
    }

    fn host_impl(&self, kernel: &Kernel<'_>, options: &TokenStream) -> TokenStream {
        let krate = kernel.krate;
        let name = &self.name;
        let signature = &kernel.item.sig;
        let private = quote!(#krate::__private);
        let (parameters, arguments, bounds) = self.generics.split_for_impl();
        let declaration = quote!(#[kernel(#options)] #signature {}).to_string();
        let words_before = |end: usize| {
            let indices = 0..end;
            quote!(0 #(+ <Self as #private::abi::Open>::NUMBERS[#indices])*)
        };
        let starts = (0..kernel.kinds.len()).map(words_before);
        let words = words_before(kernel.kinds.len());
        let spec = host::spec(
            kernel,
            &kernel.entries[0],
            quote!(#private::open_cpu_entry::<Self>),
            quote!(),
        );
        quote! {
            unsafe impl #parameters #private::OpenKernel for #name #arguments #bounds {
                const DECLARATION: &'static ::core::primitive::str = #declaration;
                const WORDS: ::core::primitive::usize = #words;
                const SPEC: #private::Spec = #spec;
                #[inline(always)]
                unsafe fn run_packed(
                    __warplend_words: *const #private::abi::Word,
                    __warplend_frame: &mut #private::abi::Frame<'_>,
                ) {
                    unsafe {
                        <Self as #private::abi::Open>::run(
                            &[#(<*const _>::add(__warplend_words, const { #starts })),*],
                            __warplend_frame,
                        )
                    }
                }
            }
        }
    }
}

/// The kernel as the GPU's build finds it in an expanded crate. Its struct has the same path as on
/// the host.
pub fn marked(kernel: &Kernel<'_>) -> TokenStream {
    let marker = Marker::of(kernel);
    let name = &kernel.item.sig.ident;
    let mark = compiler::kernel_mark(kernel.item, None);
    let body = signature::body(kernel.item);
    let definition = marker.definition(kernel);
    let open = marker.open_impl(kernel, false);
    quote!(#[doc = #mark] fn #name() { #body pub #definition #open })
}

/// An expression for the wrapper that gives the `&'static Kernel` it was called as.
pub fn select(kernel: &Kernel<'_>, options: &TokenStream) -> Result<TokenStream> {
    device::check_literals(kernel)?;
    let krate = kernel.krate;
    let marker = Marker::of(kernel);
    let definition = marker.definition(kernel);
    let open = marker.open_impl(kernel, true);
    let host = marker.host_impl(kernel, options);
    let values = kernel.kinds.iter().flat_map(|kind| match kind {
        Kind::Value(ty) => leaves(ty),
        _ => Vec::new(),
    });
    let values = values.map(
        |ty| quote_spanned!(generated(ty.span())=> #krate::__private::require_open_value::<#ty>();),
    );
    let table = table::items(kernel.item.sig.ident.span());
    let manifest = places::manifest();
    let name = &marker.name;
    let arguments = marker.generics.split_for_impl().1;
    Ok(quote!({
        #table
        #manifest
        #[allow(dead_code)]
        #definition
        #open
        #host
        #(#values)*
        #krate::__private::open_kernel::<#name #arguments>()
    }))
}
