//! `#[derive(Arguments)]`: the kernel's side of the struct, and its twin for the host.

use crate::names::{Names, runtime_crate};
use crate::param_impl::{ArgumentsStruct, bound_generic_leaves, is_generic, param_impl};
use crate::param_kind::{Extents, Kind, with_lifetime};
use crate::wrapper::{Wrapper, binding, bundle_role};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{DeriveInput, GenericParam, Generics, Lifetime, Member, Path, Result, Type, parse_quote};

pub fn expand(input: &DeriveInput) -> TokenStream {
    let krate = runtime_crate();
    match twin(input, &krate) {
        Ok(twin) => [param_impl(input, &krate), twin].into_iter().collect(),
        Err(error) => error.into_compile_error(),
    }
}

fn twin(input: &DeriveInput, krate: &Path) -> Result<TokenStream> {
    let ArgumentsStruct { launch, fields } = ArgumentsStruct::of(input)?;
    let name = &input.ident;
    let vis = &input.vis;
    let twin = twin_name(input)?;
    let mut names = Names::avoiding(input.to_token_stream());
    let host = names.lifetime("h");
    let call = Wrapper::call();
    let forever = parse_quote!('static);
    let (_, arguments, _) = input.generics.split_for_impl();
    let kernel_side = with_lifetime(&parse_quote!(#name #arguments), &forever);
    let mut on_host = OnHost { launch, kernel_side: &kernel_side };
    let mut generics = on_host.generics(&input.generics);
    generics.params.insert(0, parse_quote!(#host));
    let private = quote!(#krate::__private);
    let usize = quote!(::core::primitive::usize);

    let mut declared = vec![];
    let mut parameters = vec![];
    let mut twin_arguments = vec![];
    let mut bindings = vec![];
    let mut checks = TokenStream::new();
    for (member, field, kind) in fields.iter().filter(|(.., kind)| kind.takes_argument()) {
        let mut kind = kind.clone();
        kind.change_types(|ty| on_host.visit_type_mut(ty));
        // A macro could still give another type here than in the struct.
        let expected = kind.ty(krate, &forever);
        checks.extend(quote! {
            let _: ::core::marker::PhantomData<#expected> =
                #private::abi::type_of(&raw const __warplend_struct.#member);
        });

        let (label, member) = match member {
            Member::Named(name) => (name.unraw().to_string(), member.clone()),
            Member::Unnamed(_) => (format!("field{}", declared.len()), declared.len().into()),
        };
        let mut value = quote!(self.#member);
        let mut buffer = |bound: TokenStream| {
            let parameter = names.ty(&label);
            generics.params.push(parse_quote!(#parameter: #bound));
            parameters.push(parameter.clone());
            twin_arguments.push(parameter.to_token_stream());
            parameter.into_token_stream()
        };
        let ty = match &kind {
            Kind::Scalar(ty) => buffer(quote!(#krate::ScalarIn<#ty>)),
            Kind::Slice(ty) => buffer(quote!(#krate::In<#host, #ty>)),
            Kind::Cells(ty) => buffer(quote!(#krate::CellsOut<#host, #ty>)),
            Kind::Reduction(ty) => buffer(quote!(#krate::Out<#host, #ty>)),
            Kind::Disjoint { element, extents: Extents::Line, .. } => {
                buffer(quote!(#krate::Out<#host, #element>))
            }
            Kind::Disjoint { element, extents, .. } => {
                value = quote!(#value.0, #value.1);
                let ty = buffer(quote!(#krate::Out<#host, #element>));
                let extents = extents.ty();
                quote!((#ty, #extents))
            }
            Kind::Struct(ty) => buffer(bundle_role(ty, krate, &host)),
            Kind::Value(ty) if is_generic(ty, &input.generics) => {
                bound_generic_leaves(ty, &mut generics, krate);
                let bound = parse_quote!(#ty: ::core::marker::Copy);
                generics.make_where_clause().predicates.push(bound);
                let parameter = names.ty(&label);
                parameters.push(parameter.clone());
                twin_arguments.push(ty.to_token_stream());
                parameter.into_token_stream()
            }
            Kind::Value(ty) => ty.to_token_stream(),
            Kind::DynamicShared(_) | Kind::Arena => usize.clone(),
            Kind::Thread | Kind::StaticShared(_) | Kind::Pointer(_) => continue,
        };
        bindings.push(binding(&kind, &value, &quote!(#call), krate, &host));
        let docs = field.attrs.iter().filter(|it| it.path().is_ident("doc"));
        let vis = &field.vis;
        let label = field.ident.iter();
        declared.push(quote!(#(#docs)* #vis #(#label:)* #ty));
    }
    if bindings.is_empty() {
        bindings.push(quote!(#private::Call::pad(#call)));
    }

    let declared = match fields.first() {
        Some((Member::Unnamed(_), ..)) => quote!((#(#declared,)*);),
        _ => quote!({ #(#declared,)* }),
    };
    let doc = format!("What the host passes for a kernel's [`{name}`].");
    let (impl_parameters, _, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[doc = #doc]
        #[derive(::core::clone::Clone, ::core::marker::Copy)]
        #[allow(dead_code, missing_debug_implementations, missing_docs)]
        #vis struct #twin<#(#parameters),*> #declared

        #[automatically_derived]
        unsafe impl #impl_parameters #private::Bundle<#host, #kernel_side>
            for #twin<#(#twin_arguments),*> #bounds
        {
            #[inline]
            fn bind(self, #call: &mut #private::Call<'_, #host>) {
                let _ = |__warplend_struct: #kernel_side| { #checks };
                #(#bindings;)*
            }
        }
    })
}

fn twin_name(input: &DeriveInput) -> Result<Ident> {
    let mut name = format_ident!("{}Args", input.ident);
    for attribute in input.attrs.iter().filter(|it| it.path().is_ident("warplend")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("host") {
                return Err(option.error("unknown option; the only one is `host = Name`"));
            }
            name = option.value()?.parse()?;
            Ok(())
        })?;
    }
    Ok(name)
}

/// Rewrites the struct's types to mean the same in the twin's code, where `Self` is the twin and
/// the launch's lifetime is `'static`.
struct OnHost<'a> {
    launch: &'a Lifetime,
    kernel_side: &'a Type,
}

impl OnHost<'_> {
    fn generics(&mut self, generics: &Generics) -> Generics {
        let mut generics = generics.clone();
        let kept =
            generics.params.into_iter().filter(|it| !matches!(it, GenericParam::Lifetime(_)));
        generics.params = kept.collect();
        self.visit_generics_mut(&mut generics);
        generics.type_params_mut().for_each(|it| it.bounds.push(parse_quote!('static)));
        generics
    }
}

impl VisitMut for OnHost<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == self.launch.ident {
            *lifetime = parse_quote!('static);
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Path(it) if it.qself.is_none() && it.path.is_ident("Self") => {
                *ty = self.kernel_side.clone();
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}
