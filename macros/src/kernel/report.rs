//! Turns a failed device build into one error at the user's token.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::ItemFn;
use syn::ext::IdentExt;
use warplend_compiler::{Error, Site};

use crate::names::generated;

/// Where `span` starts, if that is in a file.
pub fn site_of(span: Span) -> Option<Site> {
    let span = span.unwrap();
    Some(Site { file: span.local_file()?, line: span.line() as u32, column: span.column() as u32 })
}

/// Whether this is the first time that `message` is given. What is wrong with the set-up is wrong
/// for every kernel, and is said once.
pub fn is_first_report(message: &str) -> bool {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    GIVEN.lock().unwrap_or_else(PoisonError::into_inner).insert(message.to_owned())
}

/// Items that fail the build with `error`.
pub fn failure(kernel: &ItemFn, error: &Error) -> TokenStream {
    let name = &kernel.sig.ident;
    let first_step =
        error.chain.first().and_then(|step| find(kernel.to_token_stream(), &step.site));
    let span = first_step.unwrap_or(name.span());
    let message = format!("`{}` cannot be compiled for the GPU: {error}", name.unraw());
    failure_at(span, &message, error)
}

/// Items that fail the build with `message`, which tells of `error`.
pub fn failure_at(span: Span, message: &str, error: &Error) -> TokenStream {
    if !error.fails_on_host && (!error.chain.is_empty() || is_first_report(&error.message)) {
        return syn::Error::new(span, message).into_compile_error();
    }
    // Another error is on its way. Should it not come, this one does when rustc generates code.
    quote_spanned! {generated(span)=>
        fn __warplend_fail<const LATE: ::core::primitive::bool>() {
            const { ::core::assert!(!LATE, "{}", #message) }
        }
        #[used]
        static __WARPLEND_FAILURE: fn() = __warplend_fail::<true>;
    }
}

/// Statements that warn of `warnings`. A macro has no other way to warn than a deprecation.
pub fn warnings(span: Span, warnings: &[String]) -> TokenStream {
    let warn = |warning| {
        quote_spanned! {span=> {
            #[deprecated(note = #warning)]
            struct SlowKernels;
            let _ = SlowKernels;
        }}
    };
    warnings.iter().filter(|warning| is_first_report(warning)).map(warn).collect()
}

/// The token that stands at `site`.
pub fn find(tokens: TokenStream, site: &Site) -> Option<Span> {
    tokens.into_iter().find_map(|token| {
        let inner = match &token {
            TokenTree::Group(group) => find(group.stream(), site),
            _ => None,
        };
        inner.or_else(|| (site_of(token.span()).as_ref() == Some(site)).then(|| token.span()))
    })
}
