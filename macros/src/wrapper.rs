//! The launch function that takes a kernel's place.

use crate::names::{Names, unused};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::ext::IdentExt;
use syn::{GenericParam, Generics, Lifetime, Pat, Path, parse_quote};
use warplend_compiler::param_kind::{Kind, with_lifetime};

/// A launch function under construction.
pub struct Wrapper<'a> {
    krate: &'a Path,
    names: Names,
    variables: HashSet<String>,
    /// The lifetime for which host memory is borrowed.
    host: Lifetime,
    generics: Generics,
    /// The user may name the generic arguments, so the wrapper must not add to them.
    is_generic: bool,
    inputs: Vec<TokenStream>,
    bindings: Vec<TokenStream>,
}

impl<'a> Wrapper<'a> {
    /// Starts from the type and const parameters of `generics`, with their bounds.
    pub fn new(krate: &'a Path, mut names: Names, generics: &Generics) -> Self {
        let host = names.lifetime("h");
        let mut generics = generics.clone();
        let kept =
            generics.params.into_iter().filter(|it| !matches!(it, GenericParam::Lifetime(_)));
        generics.params = kept.collect();
        let is_generic = !generics.params.is_empty();
        generics.params.insert(0, parse_quote!(#host));
        let (variables, inputs, bindings) = Default::default();
        Self { krate, names, variables, host, generics, is_generic, inputs, bindings }
    }

    /// The variable that holds the `Call`.
    pub fn call() -> Ident {
        Ident::new("__call", Span::mixed_site())
    }

    /// Names the argument for the parameter `pattern`.
    pub fn variable(&mut self, pattern: &Pat) -> Ident {
        let Pat::Ident(binding) = pattern else {
            return self.fresh_variable(&format!("arg{}", self.inputs.len() + 1));
        };
        let mut name = binding.ident.clone();
        if !self.variables.insert(name.unraw().to_string()) {
            return self.fresh_variable(&name.unraw().to_string());
        }
        name.set_span(Span::mixed_site().located_at(name.span()));
        name
    }

    fn fresh_variable(&mut self, name: &str) -> Ident {
        Ident::new(&unused(&mut self.variables, name.to_owned()), Span::mixed_site())
    }

    /// Adds an argument of type `ty`, and the statement that passes it on.
    pub fn push(&mut self, name: &Ident, ty: TokenStream, binding: TokenStream) {
        self.inputs.push(quote!(#name: #ty));
        self.bindings.push(binding);
    }

    /// Adds the argument for a kernel's parameter, if it takes one.
    pub fn add(&mut self, name: &Ident, kind: &Kind) {
        let (krate, host, call) = (self.krate, self.host.clone(), Self::call());
        let private = quote!(#krate::__private);
        let (ty, binding) = match kind {
            Kind::Thread | Kind::StaticShared(_) => return,
            Kind::Value(ty) => (ty.to_token_stream(), quote!(#call.value(#name))),
            Kind::Pointer(pointer) => {
                let element = &pointer.elem;
                let role = match pointer.mutability {
                    Some(_) => quote!(#private::PointerOut),
                    None => quote!(#private::PointerIn),
                };
                (quote!(impl #role<#host, #element>), quote!(#role::bind(#name, &mut #call)))
            }
            Kind::Scalar(ty) => (quote!(impl #krate::ScalarIn<#ty>), quote!(#call.scalar(#name))),
            Kind::Slice(ty) => (quote!(impl #krate::In<#host, #ty>), quote!(#call.input(#name))),
            Kind::Disjoint { element, has_rows: false, .. } => {
                let (ty, value) = self.output(name, quote!(#name), "Out", element);
                (ty, quote!(#call.output(#value)))
            }
            Kind::Disjoint { element, .. } => {
                let (ty, value) = self.output(name, quote!(#name.0), "Out", element);
                (quote!((#ty, usize)), quote!(#call.output_rows(#value, #name.1)))
            }
            Kind::Cells(element) => {
                let (ty, value) = self.output(name, quote!(#name), "CellsOut", element);
                (ty, quote!(#call.cells(#value)))
            }
            Kind::DynamicShared(ty) => (quote!(usize), quote!(#call.shared::<#ty>(#name))),
            Kind::Arena => (quote!(usize), quote!(#call.arena(#name))),
            Kind::Struct(ty) => {
                let ty = with_lifetime(ty, &parse_quote!('static));
                let binding = quote!(#private::Bundle::bind(#name, &mut #call));
                (quote!(impl #private::Bundle<#host, #ty>), binding)
            }
        };
        self.push(name, ty, binding);
    }

    /// The type of a `&mut` argument that is a `role`, and the expression to pass on for `value`.
    /// It is written as a reference so that the caller's variable is reborrowed, not moved.
    pub fn output(
        &mut self,
        name: &Ident,
        value: TokenStream,
        role: &str,
        element: &syn::Type,
    ) -> (TokenStream, TokenStream) {
        let (krate, host) = (self.krate, &self.host);
        let name = name.unraw().to_string();
        let borrow = self.names.lifetime(&name);
        let lifetimes = self.generics.lifetimes().count();
        self.generics.params.insert(lifetimes, parse_quote!(#borrow));
        if self.is_generic {
            let target = quote::format_ident!("{role}Target");
            let target = quote!(#krate::__private::#target);
            let bounds = quote!(#target<#borrow, #host, #element> + ?::core::marker::Sized);
            return (quote!(&#borrow mut (impl #bounds)), quote!(#target::lend(#value)));
        }
        let (target, role) = (self.names.ty(&name), Ident::new(role, Span::call_site()));
        self.generics.params.push(parse_quote!(#target: ?::core::marker::Sized));
        let bound = parse_quote!(&#borrow mut #target: #krate::#role<#host, #element>);
        self.generics.make_where_clause().predicates.push(bound);
        (quote!(&#borrow mut #target), value)
    }

    /// The function, from `fn` on. After `items`, it launches the `&'static Kernel` that `kernel`
    /// gives. Without one the build has failed, and it only keeps callers from adding errors.
    pub fn finish(
        mut self,
        name: &Ident,
        items: TokenStream,
        kernel: Option<TokenStream>,
    ) -> TokenStream {
        let (queue, shape) = (self.fresh_variable("q"), self.fresh_variable("shape"));
        let Self { krate, host, generics, inputs, bindings, .. } = self;
        let (call, bounds) = (Self::call(), &generics.where_clause);
        let launch = match kernel {
            Some(kernel) => quote! {
                let #shape = ::core::convert::Into::into(#shape);
                let mut #call = #krate::__private::Call::new(#queue, #kernel, #shape);
                // The arguments are bound in the order and form in which the kernel reads them.
                unsafe {
                    #(#bindings;)*
                    #call.submit()
                }
            },
            None => quote!(::core::unreachable!()),
        };
        quote! {
            fn #name #generics(
                #queue: &impl #krate::Queue<#host>,
                #shape: impl ::core::convert::Into<#krate::Launch>,
                #(#inputs,)*
            ) -> #krate::Result<#krate::Completion<#host>> #bounds {
                #items
                #launch
            }
        }
    }
}
