//! The numbers that the host and the device build must agree on.

use super::instances::display;
use super::options::literal;
use super::{Entry, Kernel};
use crate::names::generated;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse_quote;
use syn::spanned::Spanned;
use warplend_compiler::param_impl::value_fingerprint;
use warplend_compiler::param_kind::Kind;

/// A constant `usize` expression that both builds evaluate.
pub struct Probe {
    pub expr: TokenStream,
    subject: Subject,
    /// The user's type or expression.
    text: String,
    span: Span,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Size,
    Alignment,
    Definition,
    Number,
}

/// The probes of one entry point.
pub fn probes(kernel: &Kernel<'_>, entry: &Entry) -> Vec<Probe> {
    let krate = kernel.krate;
    let mut probes: Vec<Probe> = Vec::new();
    let mut add = |subject, about: &dyn ToTokens, expr| {
        let text = display(&about);
        if !probes.iter().any(|it| it.subject == subject && it.text == text) {
            probes.push(Probe { expr, subject, text, span: generated(about.span()) });
        }
    };
    for kind in &entry.kinds {
        if let Some(ty) = kind.data() {
            add(Subject::Size, ty, quote!(::core::mem::size_of::<#ty>()));
            add(Subject::Alignment, ty, quote!(::core::mem::align_of::<#ty>()));
        }
        // Any bytes make an element of a buffer, so only these two need more.
        match kind {
            Kind::Value(ty) => add(Subject::Definition, ty, value_fingerprint(ty, krate)),
            Kind::Struct(written) => {
                let ty = kind.ty(krate, &parse_quote!('static));
                let expr = quote!(<#ty as #krate::__private::abi::Param<'static>>::FINGERPRINT);
                add(Subject::Definition, written, expr);
            }
            _ => {}
        }
    }
    entry.numbers.map(|expr| {
        if literal(expr).is_none() {
            add(Subject::Number, expr, quote!((#expr) as ::core::primitive::usize));
        }
    });
    probes
}

/// An item that compiles only if the host gets the `device`'s values. It reports the first that
/// differs.
pub fn assertions(probes: &[Probe], device: &[u64]) -> TokenStream {
    const FIX: &str = "give it the same definition on both, with no `cfg` on the target and no \
        SIMD types";
    let assertion = |(Probe { expr, subject, text, span }, &value): (&Probe, &u64)| {
        let message = match subject {
            Subject::Size => format!("`{text}` has size {value} on the GPU but not here; {FIX}"),
            Subject::Alignment => {
                format!("`{text}` has alignment {value} on the GPU but not here; {FIX}")
            }
            Subject::Definition => {
                format!("`{text}`, or a type in it, has other fields or variants on the GPU; {FIX}")
            }
            Subject::Number => format!("`{text}` is {value} on the GPU but not here; {FIX}"),
        };
        quote_spanned!(*span=> ::core::assert!(#expr as ::core::primitive::u64 == #value, "{}", #message);)
    };
    let assertions = probes.iter().zip(device).map(assertion);
    quote!(const _: () = { #(#assertions)* };)
}
