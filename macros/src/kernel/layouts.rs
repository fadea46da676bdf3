//! The numbers that the host and the device build must agree on.

use std::collections::HashSet;

use super::options::literal;
use super::{Entry, Kernel};
use crate::names::generated;
use crate::param_impl::composed_fingerprint;
use crate::param_kind::{Kind, leaves, with_lifetime};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Path, Type, parse_quote};
use warplend_compiler::Module;

/// A constant `usize` expression that both builds evaluate.
pub struct Probe {
    pub expr: TokenStream,
    subject: Subject,
    /// The type that it is about, or `()`.
    ty: TokenStream,
    span: Span,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Size,
    Alignment,
    Definition,
    Assurance,
    Number,
}

/// The probes of one entry point.
pub fn probes(kernel: &Kernel<'_>, entry: &Entry) -> Vec<Probe> {
    let krate = kernel.krate;
    let mut probes: Vec<Probe> = Vec::new();
    let mut known = HashSet::new();
    let mut add = |subject, about: &dyn ToTokens, expr: TokenStream| {
        let span = generated(about.span());
        let ty = if subject == Subject::Number {
            quote_spanned!(span=> ())
        } else {
            about.to_token_stream()
        };
        if known.insert(expr.to_string()) {
            probes.push(Probe { expr, subject, ty, span });
        }
    };
    for kind in &entry.kinds {
        if let Some(ty) = kind.data() {
            add(Subject::Size, ty, quote!(::core::mem::size_of::<#ty>()));
            add(Subject::Alignment, ty, quote!(::core::mem::align_of::<#ty>()));
        }
        // Any bytes make an element of a buffer, so only values and structs need more probes.
        match kind {
            Kind::Value(ty) => {
                let known = |leaf: &Type, name: TokenStream| {
                    let abi = quote!(#krate::__private::abi);
                    quote!(({ #[allow(unused_imports)] use #abi::Unknown as _; #abi::Leaf::<#leaf>::#name }))
                };
                let of_leaf = |leaf: &Type| known(leaf, quote!(FINGERPRINT));
                add(Subject::Definition, ty, composed_fingerprint(ty, krate, &of_leaf));
                for leaf in leaves(ty) {
                    let (is_pod, is_value) =
                        (known(leaf, quote!(IS_POD)), known(leaf, quote!(IS_VALUE)));
                    add(
                        Subject::Assurance,
                        leaf,
                        quote!(if #is_pod { 2 } else if #is_value { 1 } else { 0 }),
                    );
                }
            }
            Kind::Struct(written) => {
                let ty = kind.ty(krate, &parse_quote!('static));
                let expr = quote!(<#ty as #krate::__private::abi::Param<'static>>::FINGERPRINT);
                add(Subject::Definition, &with_lifetime(written, &parse_quote!('static)), expr);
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

/// What vouches for a value.
#[derive(Clone, Copy)]
pub enum Assurance {
    Pod,
    /// A derive, or a marker of bytemuck's that leaves some bytes invalid.
    Value,
}

/// The text of each type that arrives by value, and what vouches for it.
pub fn assurances(
    kernel: &Kernel<'_>,
    entry: &Entry,
    module: &Module,
) -> Vec<(String, Option<Assurance>)> {
    let answers = probes(kernel, entry).into_iter().zip(&module.layouts);
    let assurance = |(probe, &answer): (Probe, &u64)| {
        (
            probe.ty.to_string(),
            [None, Some(Assurance::Value), Some(Assurance::Pod)][answer as usize],
        )
    };
    answers.filter(|(probe, _)| probe.subject == Subject::Assurance).map(assurance).collect()
}

/// An item that compiles only if the host gets the `device`'s values, or the constant `applies` is
/// false. It reports the first that differs.
pub fn assertions(
    probes: &[Probe],
    device: &[u64],
    applies: &TokenStream,
    krate: &Path,
) -> TokenStream {
    let first = format_ident!("__WARPLEND_FIRST_DIFFERENCE");
    let require = |(index, (Probe { subject, ty, span, .. }, value)): (usize, (&Probe, &u64))| {
        let function = match subject {
            Subject::Size => "require_same_size",
            Subject::Alignment => "require_same_alignment",
            Subject::Definition | Subject::Assurance => "require_same_definition",
            Subject::Number => "require_same_number",
        };
        let function = format_ident!("{function}", span = *span);
        quote_spanned!(*span=> #krate::__private::#function::<#ty, { #first != #index }, #value>();)
    };
    let requirements = probes.iter().zip(device).enumerate().map(require);
    let exprs = probes.iter().map(|it| &it.expr);
    let indices = 0..probes.len();
    let none = probes.len();
    quote! {
        const _: () = {
            const #first: ::core::primitive::usize = if !(#applies) { #none }
                #(else if (#exprs) as ::core::primitive::u64 != #device { #indices })*
                else { #none };
            #(#requirements)*
        };
    }
}
