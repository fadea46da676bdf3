//! `#[derive(Arguments)]`: the kernel's side of the struct, and its twin for the host.

use super::value;
use crate::names::{Names, runtime_crate};
use crate::wrapper::Wrapper;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{DeriveInput, GenericParam, Generics, Lifetime, Member, Path, Result, parse_quote};
use warplend_compiler::param_impl::{ArgumentsStruct, is_generic, param_impl};
use warplend_compiler::param_kind::{Kind, with_lifetime};

pub fn expand(input: &DeriveInput) -> TokenStream {
    let krate = runtime_crate();
    match twin(input, &krate) {
        Ok(twin) => [param_impl(input, &krate), twin].into_iter().collect(),
        Err(error) => error.into_compile_error(),
    }
}

fn twin(input: &DeriveInput, krate: &Path) -> Result<TokenStream> {
    let ArgumentsStruct { launch, fields } = ArgumentsStruct::of(input)?;
    let (name, vis, twin) = (&input.ident, &input.vis, twin_name(input)?);
    let mut names = Names::avoiding(input.to_token_stream());
    let (host, call, forever) = (names.lifetime("h"), Wrapper::call(), parse_quote!('static));
    let mut generics = without_launch(&input.generics, launch);
    generics.params.insert(0, parse_quote!(#host));
    let (_, arguments, _) = input.generics.split_for_impl();
    let kernel_side = with_lifetime(&parse_quote!(#name #arguments), &forever);

    let (mut declared, mut parameters, mut twin_arguments) = (vec![], vec![], vec![]);
    let (mut bindings, mut checks) = (vec![], TokenStream::new());
    for (member, field, kind) in fields.iter().filter(|(.., kind)| kind.takes_argument()) {
        let (label, member) = match member {
            Member::Named(name) => (name.unraw().to_string(), member.clone()),
            Member::Unnamed(_) => (format!("field{}", declared.len()), declared.len().into()),
        };
        let value = quote!(self.#member);
        let mut buffer = |bound: TokenStream| {
            let parameter = names.ty(&label);
            generics.params.push(parse_quote!(#parameter: #bound));
            parameters.push(parameter.clone());
            twin_arguments.push(parameter.to_token_stream());
            parameter.into_token_stream()
        };
        let (ty, binding) = match kind {
            Kind::Scalar(ty) => (buffer(quote!(#krate::ScalarIn<#ty>)), quote!(scalar(#value))),
            Kind::Slice(ty) => (buffer(quote!(#krate::In<#host, #ty>)), quote!(input(#value))),
            Kind::Cells(ty) => {
                (buffer(quote!(#krate::CellsOut<#host, #ty>)), quote!(cells(#value)))
            }
            Kind::Disjoint { element, has_rows, .. } => {
                let ty = buffer(quote!(#krate::Out<#host, #element>));
                match has_rows {
                    true => (quote!((#ty, usize)), quote!(output_rows(#value.0, #value.1))),
                    false => (ty, quote!(output(#value))),
                }
            }
            Kind::Struct(ty) => {
                let ty = with_lifetime(ty, &forever);
                (buffer(quote!(#krate::__private::Bundle<#host, #ty>)), quote!())
            }
            Kind::Value(ty) => {
                checks.extend(value::require(ty, &mut generics, krate));
                let mut declared_as = ty.to_token_stream();
                if is_generic(ty, &input.generics) {
                    let parameter = names.ty(&label);
                    twin_arguments.push(declared_as);
                    declared_as = parameter.to_token_stream();
                    parameters.push(parameter);
                }
                (declared_as, quote!(value(#value)))
            }
            Kind::DynamicShared(ty) => (quote!(usize), quote!(shared::<#ty>(#value))),
            Kind::Arena => (quote!(usize), quote!(arena(#value))),
            Kind::Thread | Kind::StaticShared(_) | Kind::Pointer(_) => continue,
        };
        bindings.push(match kind {
            Kind::Struct(_) => quote!(#krate::__private::Bundle::bind(#value, #call)),
            _ => quote!(#call.#binding),
        });
        let docs = field.attrs.iter().filter(|it| it.path().is_ident("doc"));
        let (vis, label) = (&field.vis, field.ident.iter());
        declared.push(quote!(#(#docs)* #vis #(#label:)* #ty));
    }
    if bindings.is_empty() {
        bindings.push(quote!(#call.pad()));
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
        unsafe impl #impl_parameters #krate::__private::Bundle<#host, #kernel_side>
            for #twin<#(#twin_arguments),*> #bounds
        {
            #[inline]
            fn bind(self, #call: &mut #krate::__private::Call<'_, #host>) {
                #checks
                unsafe { #(#bindings;)* }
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

/// The struct's generics where the launch's lifetime is `'static`, as it is in a `Bundle`.
fn without_launch(generics: &Generics, launch: &Lifetime) -> Generics {
    struct Forever<'a>(&'a Lifetime);
    impl VisitMut for Forever<'_> {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            if lifetime.ident == self.0.ident {
                *lifetime = parse_quote!('static);
            }
        }
    }
    let mut generics = generics.clone();
    let kept = generics.params.into_iter().filter(|it| !matches!(it, GenericParam::Lifetime(_)));
    generics.params = kept.collect();
    Forever(launch).visit_generics_mut(&mut generics);
    generics.type_params_mut().for_each(|it| it.bounds.push(parse_quote!('static)));
    generics
}
