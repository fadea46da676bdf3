//! `#[derive(Value)]`, and the check that a type can be passed by value.

use crate::names::runtime_crate;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Generics, Path, Type, parse_quote};
use warplend_compiler::param_impl::{is_generic, value_impl};
use warplend_compiler::param_kind::{leaves, with_real_options};

pub fn expand(input: &DeriveInput) -> TokenStream {
    let krate = runtime_crate();
    let fields: Vec<&syn::Field> = match &input.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|variant| &variant.fields).collect(),
        Data::Union(data) => data.fields.named.iter().collect(),
    };
    let name = &input.ident;
    let (_, arguments, _) = input.generics.split_for_impl();
    let mut generics = input.generics.clone();
    if !generics.params.is_empty() {
        let bound = parse_quote!(#name #arguments: ::core::marker::Copy + 'static);
        generics.make_where_clause().predicates.push(bound);
    }
    let checks = match input.generics.lifetimes().next() {
        Some(lifetime) => Error::new_spanned(
            lifetime,
            "a value is copied to the device, so it cannot borrow; a struct of slices derives \
             `Arguments` instead",
        )
        .into_compile_error(),
        None => fields.iter().map(|field| require(&field.ty, &mut generics, &krate)).collect(),
    };
    let (parameters, _, bounds) = generics.split_for_impl();
    let fingerprint = value_impl(input);
    quote! {
        #[automatically_derived]
        unsafe impl #parameters #krate::__private::Value for #name #arguments #bounds {}
        impl #parameters #name #arguments #bounds {
            #[allow(dead_code)]
            fn __warplend_check_fields() { #checks }
        }
        #fingerprint
    }
}

/// Statements that compile only if `ty` is a value. What depends on `generics` is added to its
/// bounds; the rest is not, so that a bad field is reported once and not at each use.
pub fn require(ty: &Type, generics: &mut Generics, krate: &Path) -> TokenStream {
    let real = with_real_options(ty);
    let mut checks = quote! {
        let _: ::core::marker::PhantomData<#real> = ::core::marker::PhantomData::<#ty>;
    };
    for leaf in leaves(ty) {
        if is_generic(leaf, generics) {
            let bound = parse_quote!(#leaf: #krate::__private::Value);
            generics.make_where_clause().predicates.push(bound);
        } else {
            checks.extend(quote!(#krate::__private::require_value::<#leaf>();));
        }
    }
    checks
}
