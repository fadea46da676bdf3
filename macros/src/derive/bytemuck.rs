//! `#[derive(Pod)]` and `#[derive(Zeroable)]`, for crates that do not depend on bytemuck.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{DeriveInput, Type, parse_quote};

use crate::names::runtime_crate;

/// bytemuck's derive must be told where its crate is, by an attribute that no derive can add to its
/// input. So it runs on a copy of the type, and the type has the trait wherever the copy does.
pub fn expand(name: &str, input: &DeriveInput) -> TokenStream {
    let krate = runtime_crate();
    let bytemuck = quote!(#krate::__private::bytemuck);
    let marker = Ident::new(name, Span::call_site());
    let original = &input.ident;
    let (_, arguments, _) = input.generics.split_for_impl();

    let mut copy = input.clone();
    copy.ident = format_ident!("__Warplend{original}", span = original.span());
    Copier(parse_quote!(#original #arguments)).visit_derive_input_mut(&mut copy);
    let path = bytemuck.to_string();
    let copied = &copy.ident;
    let mut generics = copy.generics.clone();
    let bounds = &mut generics.make_where_clause().predicates;
    bounds.push(parse_quote!(#copied #arguments: #bytemuck::#marker));
    let mut supertraits = TokenStream::new();
    if name == "Pod" {
        bounds.extend::<[syn::WherePredicate; _]>([
            parse_quote!(Self: ::core::marker::Copy + #bytemuck::Zeroable + 'static),
        ]);
        supertraits = quote!(::core::clone::Clone, ::core::marker::Copy, #bytemuck::Zeroable,);
    }
    let (parameters, _, bounds) = generics.split_for_impl();
    quote! {
        const _: () = {
            #[derive(#supertraits #bytemuck::#marker)]
            #[bytemuck(crate = #path)]
            #[allow(dead_code, non_camel_case_types)]
            #copy
            #[automatically_derived]
            unsafe impl #parameters #bytemuck::#marker for #original #arguments #bounds {}
        };
    }
}

/// Keeps the meaning of `Self`, and drops the attributes that serve other derives.
struct Copier(Type);

impl VisitMut for Copier {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
        let kept = ["repr", "bytemuck", "zeroable", "allow"];
        attributes.retain(|it| kept.iter().any(|name| it.path().is_ident(name)));
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Path(it) if it.qself.is_none() && it.path.is_ident("Self") => {
                *ty = self.0.clone()
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    fn visit_expr_path_mut(&mut self, expr: &mut syn::ExprPath) {
        if expr.qself.is_none()
            && expr.path.segments.len() == 2
            && expr.path.segments[0].ident == "Self"
        {
            let ty = &self.0;
            let member = &expr.path.segments[1];
            *expr = parse_quote!(<#ty>::#member);
        }
        visit_mut::visit_expr_path_mut(self, expr);
    }
}
