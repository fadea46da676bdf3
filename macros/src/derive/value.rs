//! `#[derive(Value)]`.

use crate::names::runtime_crate;
use crate::param_impl::{bound_generic_leaves, fields_of, value_impl};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, parse_quote};

pub fn expand(input: &DeriveInput) -> TokenStream {
    let krate = runtime_crate();
    let name = &input.ident;
    let (_, arguments, _) = input.generics.split_for_impl();
    let mut generics = input.generics.clone();
    if !generics.params.is_empty() {
        let bound =
            parse_quote!(#name #arguments: ::core::marker::Copy + ::core::marker::Send + 'static);
        generics.make_where_clause().predicates.push(bound);
    }
    for field in fields_of(&input.data) {
        bound_generic_leaves(&field.ty, &mut generics, &krate);
    }
    let check_of_fields = match input.generics.lifetimes().next() {
        Some(lifetime) => Error::new_spanned(
            lifetime,
            "a value is copied to the device, so it cannot borrow; a struct of slices derives \
             `Arguments` instead",
        )
        .into_compile_error(),
        None => value_impl(input, &krate),
    };
    let (parameters, _, bounds) = generics.split_for_impl();
    quote! {
        #[automatically_derived]
        unsafe impl #parameters #krate::__private::Value for #name #arguments #bounds {}
        #check_of_fields
    }
}
