//! The numbers that the host and the device build must agree on.

use super::instances::display;
use super::options::literal;
use super::{Entry, Kernel};
use crate::names::generated;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse_quote;
use syn::spanned::Spanned;
use warplend_compiler::param_impl::{fields_of, is_primitive};
use warplend_compiler::param_kind::{Kind, leaves};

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
    Fields,
    Number,
}

/// The probes of one entry point.
pub fn probes(kernel: &Kernel<'_>, entry: &Entry) -> Vec<Probe> {
    let mut probes: Vec<Probe> = Vec::new();
    let mut add = |subject, about: &dyn ToTokens, expr| {
        let text = display(&about);
        if !probes.iter().any(|it| it.subject == subject && it.text == text) {
            probes.push(Probe { expr, subject, text, span: generated(about.span()) });
        }
    };
    for kind in &entry.kinds {
        match (kind, kind.data()) {
            (Kind::Struct(written), _) => {
                let ty = kind.ty(kernel.krate, &parse_quote!('static));
                add(Subject::Fields, written, fields_of(&ty));
            }
            (_, Some(ty)) => {
                add(Subject::Size, ty, quote!(::core::mem::size_of::<#ty>()));
                add(Subject::Alignment, ty, quote!(::core::mem::align_of::<#ty>()));
                for leaf in leaves(ty).into_iter().filter(|leaf| !is_primitive(leaf)) {
                    add(Subject::Fields, leaf, fields_of(leaf));
                }
            }
            _ => {}
        }
    }
    entry.numbers.map(|expr| {
        if literal(expr).is_none() {
            add(Subject::Number, expr, quote!((#expr) as usize));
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
            Subject::Fields => format!("the fields of `{text}` lie differently on the GPU; {FIX}"),
            Subject::Number => format!("`{text}` is {value} on the GPU but not here; {FIX}"),
        };
        quote_spanned!(*span=> ::core::assert!(#expr as u64 == #value, "{}", #message);)
    };
    // The device's build knows no fields of a type that a macro makes.
    let is_known =
        |(probe, value): &(&Probe, &u64)| probe.subject != Subject::Fields || **value != 0;
    let assertions = probes.iter().zip(device).filter(is_known).map(assertion);
    quote!(const _: () = { #(#assertions)* };)
}
