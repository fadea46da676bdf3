//! The launch function that takes a kernel's place.
//!
//! Generated code shares the user's scope. So it names all that it uses by its full path, and uses
//! no method syntax, for which a trait of the user's could take precedence.

use crate::names::{Names, unused};
use crate::param_kind::{Extents, Kind, with_lifetime};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::HashSet;
use syn::ext::IdentExt;
use syn::{GenericParam, Generics, Lifetime, Pat, Path, Type, TypePtr, parse_quote};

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
        Self {
            krate,
            names,
            variables: HashSet::new(),
            host,
            generics,
            is_generic,
            inputs: Vec::new(),
            bindings: Vec::new(),
        }
    }

    /// The variable that holds the `Call`.
    pub fn call() -> Ident {
        Ident::new("__warplend_call", Span::mixed_site())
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

    /// No span keeps a constant or a static from capturing a pattern, so the name must be one that
    /// they do not have.
    fn fresh_variable(&mut self, name: &str) -> Ident {
        Ident::new(&unused(&mut self.variables, format!("_{name}")), Span::mixed_site())
    }

    /// Adds an argument of type `ty`, and the statement that passes it on.
    pub fn push(&mut self, name: &Ident, ty: TokenStream, binding: TokenStream) {
        self.inputs.push(quote!(#name: #ty));
        self.bindings.push(binding);
    }

    /// Adds the argument for a kernel's parameter, if it takes one.
    pub fn add(&mut self, name: &Ident, kind: &Kind) {
        let krate = self.krate;
        let host = self.host.clone();
        let call = Self::call();
        let usize = quote!(::core::primitive::usize);
        let (ty, value) = match kind {
            Kind::Thread | Kind::StaticShared(_) => return,
            Kind::Value(ty) => (ty.to_token_stream(), quote!(#name)),
            Kind::Pointer(pointer) => {
                let role = pointer_role(pointer, krate, &host);
                (quote!(impl #role), quote!(#name))
            }
            Kind::Scalar(ty) => (quote!(impl #krate::ScalarIn<#ty>), quote!(#name)),
            Kind::Slice(ty) => (quote!(impl #krate::In<#host, #ty>), quote!(#name)),
            Kind::Disjoint { element, extents: Extents::Line, .. } => {
                self.output(name, quote!(#name), "Out", element)
            }
            Kind::Disjoint { element, extents, .. } => {
                let (ty, buffer) = self.output(name, quote!(#name.0), "Out", element);
                let extents = extents.ty();
                (quote!((#ty, #extents)), quote!(#buffer, #name.1))
            }
            Kind::Cells(element) => self.output(name, quote!(#name), "CellsOut", element),
            Kind::Reduction(element) => self.output(name, quote!(#name), "Out", element),
            Kind::DynamicShared(_) | Kind::Arena => (usize, quote!(#name)),
            Kind::Struct(ty) => {
                let role = bundle_role(ty, krate, &host);
                (quote!(impl #role), quote!(#name))
            }
        };
        self.push(name, ty, binding(kind, &value, &quote!(&mut #call), krate, &host));
    }

    /// Makes the argument `name`, which was just added, a constant of the launch.
    pub fn fix(&mut self, name: &Ident) {
        let krate = self.krate;
        let call = Self::call();
        self.bindings
            .push(quote_spanned!(name.span()=> #krate::__private::Call::fix(&mut #call, #name)));
    }

    /// The type of a `&mut` argument that is a `role`, and the expression to pass on for `value`.
    /// It is written as a reference so that the caller's variable is reborrowed, not moved.
    pub fn output(
        &mut self,
        name: &Ident,
        value: TokenStream,
        role: &str,
        element: &Type,
    ) -> (TokenStream, TokenStream) {
        let krate = self.krate;
        let host = &self.host;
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
        let target = self.names.ty(&name);
        let role = Ident::new(role, Span::call_site());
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
        let (queue, shape) = (self.fresh_variable("queue"), self.fresh_variable("shape"));
        let Self { krate, host, generics, inputs, bindings, .. } = self;
        let call = Self::call();
        let bounds = &generics.where_clause;
        let chosen = Ident::new("__warplend_kernel", Span::mixed_site());
        let launch = match kernel {
            // The kernel's body is among the items, and would hide an argument of its own name.
            Some(kernel) => quote! {
                let #chosen = { #items #kernel };
                let #shape = ::core::convert::Into::into(#shape);
                let mut #call = #krate::__private::Call::new(#queue, #chosen, #shape);
                #(#bindings;)*
                // The arguments are bound in the order and form in which the kernel reads them.
                unsafe { #krate::__private::Call::submit(&mut #call) }
            },
            None => quote!(#items ::core::unreachable!()),
        };
        quote! {
            fn #name #generics(
                #queue: &impl #krate::Queue<#host>,
                #shape: impl ::core::convert::Into<#krate::Launch>,
                #(#inputs,)*
            ) -> #krate::Result<#krate::Completion<#host>> #bounds {
                #launch
            }
        }
    }
}

/// An expression that passes `value` for a parameter to the `&mut Call` that `call` gives. For a
/// matrix or a volume, `value` is the buffer, a comma and the extents.
pub fn binding(
    kind: &Kind,
    value: &TokenStream,
    call: &TokenStream,
    krate: &Path,
    host: &Lifetime,
) -> TokenStream {
    let method = match kind {
        Kind::Thread | Kind::StaticShared(_) => return TokenStream::new(),
        Kind::Pointer(pointer) => {
            let role = pointer_role(pointer, krate, host);
            return quote!(<_ as #role>::bind(#value, #call));
        }
        Kind::Struct(ty) => {
            let role = bundle_role(ty, krate, host);
            return quote!(<_ as #role>::bind(#value, #call));
        }
        Kind::Value(ty) if kind.is_size() => quote!(size::<#ty>),
        Kind::Value(ty) => quote!(value::<#ty>),
        Kind::Scalar(ty) => quote!(scalar::<#ty>),
        Kind::Slice(ty) => quote!(input::<#ty>),
        Kind::Disjoint { element, form: None, .. } => quote!(output::<#element, #krate::Each>),
        Kind::Disjoint { element, form, extents } => match extents {
            Extents::Line => quote!(output::<#element, #form>),
            Extents::Matrix => quote!(output_rows::<#element, #form>),
            Extents::Volume => quote!(output_volume::<#element, #form>),
        },
        Kind::Cells(ty) => quote!(cells::<#ty>),
        Kind::Reduction(ty) => quote!(reduction::<#ty>),
        Kind::DynamicShared(ty) => quote!(shared::<#ty>),
        Kind::Arena => quote!(arena),
    };
    quote!(#krate::__private::Call::#method(#call, #value))
}

/// The trait of what the host passes for a struct that derives `Arguments`.
pub fn bundle_role(ty: &Type, krate: &Path, host: &Lifetime) -> TokenStream {
    let ty = with_lifetime(ty, &parse_quote!('static));
    quote!(#krate::__private::Bundle<#host, #ty>)
}

/// The trait of what the host passes for a raw pointer.
fn pointer_role(pointer: &TypePtr, krate: &Path, host: &Lifetime) -> TokenStream {
    let element = &pointer.elem;
    match pointer.mutability {
        Some(_) => quote!(#krate::__private::PointerOut<#host, #element>),
        None => quote!(#krate::__private::PointerIn<#host, #element>),
    }
}
