//! Turns a failed device build into one error at the user's token.

use super::Kernel;
use crate::names::generated;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use warplend_compiler::{Error, Site};

/// Where `span` starts, if that is in a file.
pub fn site_of(span: Span) -> Option<Site> {
    let span = span.unwrap();
    Some(Site { file: span.local_file()?, line: span.line() as u32, column: span.column() as u32 })
}

/// Items that fail the build with `error`, or the error itself if it is not about the user's code.
///
/// A mistake in plain Rust fails both builds, and the host's message is the better one. So these
/// items fail only when rustc comes to generate code, which it does if it found no other error.
pub fn failure(kernel: &Kernel<'_>, error: &Error) -> syn::Result<TokenStream> {
    let name = kernel.item.sig.ident.span();
    let Some(site) = &error.site else {
        return Err(syn::Error::new(name, &error.message));
    };
    let (span, message) = match find(kernel.item.to_token_stream(), site) {
        Some(span) => (span, error.message.clone()),
        None => (name, error.to_string()),
    };
    let message = format!("`{}` cannot be compiled for the GPU: {message}", kernel.name());
    Ok(quote_spanned! {generated(span)=>
        // Only in a generic function is the constant left alone until then.
        fn __warplend_fail<const LATE: bool>() {
            const { ::core::assert!(!LATE, "{}", #message) }
        }
        #[used]
        static __WARPLEND_FAILURE: fn() = __warplend_fail::<true>;
    })
}

fn find(tokens: TokenStream, site: &Site) -> Option<Span> {
    tokens.into_iter().find_map(|token| {
        let inner = match &token {
            TokenTree::Group(group) => find(group.stream(), site),
            _ => None,
        };
        inner.or_else(|| (site_of(token.span()).as_ref() == Some(site)).then(|| token.span()))
    })
}
