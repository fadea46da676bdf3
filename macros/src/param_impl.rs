//! The parts of the derives that the GPU needs too.

use crate::param_kind::{Kind, bare, leaves, option_contents, with_real_options};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Data, DataEnum, DeriveInput, Error, Field, Fields, Generics, Lifetime, Member, Path, Result,
    Type, parse_quote,
};

/// A struct that derives `Arguments`.
pub struct ArgumentsStruct<'a> {
    /// Its one lifetime parameter, which stands for the launch.
    pub launch: &'a Lifetime,
    /// Its fields, in order.
    pub fields: Vec<(Member, &'a Field, Kind)>,
}

impl<'a> ArgumentsStruct<'a> {
    /// Checks the struct and classifies its fields.
    pub fn of(input: &'a DeriveInput) -> Result<Self> {
        let refuse = |message| Err(Error::new(input.ident.span(), message));
        let Data::Struct(data) = &input.data else {
            return refuse(
                "only a struct can derive `Arguments`; an enum of plain values can derive `Value`",
            );
        };
        let [launch] = input.generics.lifetimes().collect::<Vec<_>>()[..] else {
            return refuse(
                "a struct that derives `Arguments` has one lifetime parameter, for the launch, as \
                 in `struct Csr<'k> { rows: &'k [u32] }`; a struct of plain values derives `Value`",
            );
        };
        let classify = |(member, field): (Member, &'a Field)| match Kind::of(&field.ty)? {
            Kind::Pointer(pointer) => Err(Error::new_spanned(
                pointer,
                "a raw pointer cannot be a field; make it a parameter of an `unsafe fn` kernel",
            )),
            kind => Ok((member, field, kind)),
        };
        let fields = data.fields.members().zip(&data.fields).map(classify);
        Ok(Self { launch: &launch.lifetime, fields: fields.collect::<Result<_>>()? })
    }
}

/// Makes a struct that derives `Arguments` a kernel parameter.
pub fn param_impl(input: &DeriveInput, krate: &Path) -> TokenStream {
    let ArgumentsStruct { launch, fields } = match ArgumentsStruct::of(input) {
        Ok(parsed) => parsed,
        Err(error) => return error.into_compile_error(),
    };
    let abi = quote!(#krate::__private::abi);
    let mut generics = input.generics.clone();
    let mut words = vec![];
    let mut shared = vec![];
    let mut parts = vec![];
    let mut reads = vec![];
    let mut initialisers = vec![];
    for (index, (member, _, kind)) in fields.iter().enumerate() {
        let ty = kind.ty(krate, launch);
        let mut numbers: Vec<_> =
            kind.data().map(|it| quote!(#abi::extent::<#it>())).into_iter().collect();
        if let Kind::Value(ty) = kind {
            bound_generic_leaves(ty, &mut generics, krate);
            numbers.push(value_fingerprint(ty, krate));
        } else {
            if is_generic(&ty, &input.generics) {
                let bound = parse_quote!(#ty: #abi::Param<#launch>);
                generics.make_where_clause().predicates.push(bound);
            }
            numbers.push(quote!(<#ty as #abi::Param<#launch>>::WORDS));
            numbers.push(quote!(<#ty as #abi::Param<#launch>>::FINGERPRINT));
        }
        parts.push(fingerprint(&format!("{}: {}", label(member), kind.name()), &numbers, krate));

        let variable = format_ident!("__warplend_field{index}");
        let cursor = quote!(&mut __warplend_words);
        let frame = quote!(__warplend_frame);
        reads.push(kind.read(krate, launch, &variable, &cursor, &frame));
        reads.extend(kind.note_size(krate, &variable));
        initialisers.push(quote!(#member: #variable));
        words.push(kind.words(krate, launch));
        shared.extend(kind.static_shared(krate, launch));
    }
    let name = &input.ident;
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let fingerprint = fingerprint("arguments", &parts, krate);
    quote! {
        #[automatically_derived]
        unsafe impl #parameters #abi::Param<#launch> for #name #arguments #bounds {
            const WORDS: ::core::primitive::usize = #abi::max(0 #(+ #words)*, 1);
            const STATIC_SHARED: ::core::primitive::usize = 0 #(+ #shared)*;
            const FINGERPRINT: ::core::primitive::usize = #fingerprint;
            #[inline(always)]
            unsafe fn read(
                mut __warplend_words: *const #abi::Word,
                __warplend_frame: &mut #abi::Frame<#launch>,
            ) -> Self {
                #(#reads)*
                Self { #(#initialisers,)* }
            }
        }
    }
}

/// Lets the host compare a type that derives `Value` with the device's. It compiles only if each
/// field is a value.
pub fn value_impl(input: &DeriveInput, krate: &Path) -> TokenStream {
    let mut parts = vec![quote!(#krate::__private::abi::extent::<Self>())];
    let description = match &input.data {
        Data::Struct(data) => {
            parts
                .extend(data.fields.members().map(|it| quote!(::core::mem::offset_of!(Self, #it))));
            parts.push(fields_fingerprint("", &data.fields, krate));
            "struct".to_owned()
        }
        // Stable Rust does not tell the offsets inside an enum. They follow from all this.
        Data::Enum(data) => {
            let repr = repr_words(input);
            parts.extend(variant_fingerprints(data, &repr, krate));
            format!("enum {}", repr.join(" "))
        }
        Data::Union(data) => {
            parts.push(fields_fingerprint("", &Fields::Named(data.fields.clone()), krate));
            "union".to_owned()
        }
    };
    let mut generics = input.generics.clone();
    let mut checks = TokenStream::new();
    for Field { ty, .. } in fields_of(&input.data) {
        bound_generic_leaves(ty, &mut generics, krate);
        // A type of the user's that is called `Option` could hold anything.
        let real = with_real_options(ty);
        checks.extend(quote! {
            let _: ::core::marker::PhantomData<#real> = ::core::marker::PhantomData::<#ty>;
        });
    }
    let name = &input.ident;
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let fingerprint = fingerprint(&description, &parts, krate);
    quote! {
        #[automatically_derived]
        unsafe impl #parameters #krate::__private::abi::ByValue for #name #arguments #bounds {
            const FINGERPRINT: ::core::primitive::usize = { #checks #fingerprint };
        }
    }
}

/// The fields of a struct or union, or of all variants of an enum.
pub fn fields_of(data: &Data) -> Vec<&Field> {
    match data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|variant| &variant.fields).collect(),
        Data::Union(data) => data.fields.named.iter().collect(),
    }
}

/// A constant expression that sums up a type passed by value. It compiles only for a value.
fn value_fingerprint(ty: &Type, krate: &Path) -> TokenStream {
    composed_fingerprint(
        ty,
        krate,
        &|leaf| quote!(<#leaf as #krate::__private::abi::ByValue>::FINGERPRINT),
    )
}

/// A constant expression that sums up arrays, tuples and options from what `of_leaf` gives.
pub fn composed_fingerprint(
    ty: &Type,
    krate: &Path,
    of_leaf: &dyn Fn(&Type) -> TokenStream,
) -> TokenStream {
    let (shape, inner) = match bare(ty) {
        Type::Array(array) => ("array", vec![&*array.elem]),
        Type::Tuple(tuple) => ("tuple", tuple.elems.iter().collect()),
        other => match option_contents(other) {
            Some(contents) => ("option", vec![contents]),
            None => return of_leaf(other),
        },
    };
    let mut numbers = vec![quote!(#krate::__private::abi::extent::<#ty>())];
    numbers.extend(inner.into_iter().map(|it| composed_fingerprint(it, krate, of_leaf)));
    fingerprint(shape, &numbers, krate)
}

/// Makes the parts of `ty` that depend on `generics` values. The others get no bound, so that a bad
/// field is reported once and not at each use.
pub fn bound_generic_leaves(ty: &Type, generics: &mut Generics, krate: &Path) {
    for leaf in leaves(ty) {
        if is_generic(leaf, generics) {
            let bound = parse_quote!(#leaf: #krate::__private::abi::ByValue);
            generics.make_where_clause().predicates.push(bound);
        }
    }
}

/// Whether `tokens` name a type or const parameter of `generics`.
pub fn is_generic(tokens: &impl ToTokens, generics: &Generics) -> bool {
    tokens.to_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => is_generic(&group.stream(), generics),
        TokenTree::Ident(name) => {
            generics.type_params().any(|it| it.ident == name)
                || generics.const_params().any(|it| it.ident == name)
        }
        _ => false,
    })
}

fn fingerprint(description: &str, numbers: &[TokenStream], krate: &Path) -> TokenStream {
    quote!(#krate::__private::abi::fingerprint(#description, &[#(#numbers),*]))
}

fn label(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

fn fields_fingerprint(variant: &str, fields: &Fields, krate: &Path) -> TokenStream {
    let names: Vec<_> = fields.members().map(|it| label(&it)).collect();
    let types: Vec<_> = fields.iter().map(|it| value_fingerprint(&it.ty, krate)).collect();
    fingerprint(&format!("{variant}({})", names.join(" ")), &types, krate)
}

/// Each variant with its fields, followed by its discriminant if that is written.
fn variant_fingerprints(data: &DataEnum, repr: &[String], krate: &Path) -> Vec<TokenStream> {
    let integer = repr.iter().find(|word| word.starts_with(['i', 'u']));
    let integer = format_ident!("{}", integer.map_or("isize", String::as_str));
    let mut parts = Vec::new();
    for variant in &data.variants {
        parts.push(fields_fingerprint(&variant.ident.unraw().to_string(), &variant.fields, krate));
        if let Some((_, value)) = &variant.discriminant {
            let value = quote!(::core::convert::identity::<::core::primitive::#integer>(#value));
            parts.push(quote!(#krate::__private::abi::discriminant(#value as _)));
        }
    }
    parts
}

/// The words in `#[repr(..)]`, such as `C` and `u8`. An alignment is left out, since the type
/// itself shows it.
fn repr_words(input: &DeriveInput) -> Vec<String> {
    fn words(tokens: TokenStream) -> Vec<String> {
        let word = |token| match token {
            TokenTree::Ident(word) if word != "align" => vec![word.unraw().to_string()],
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                words(group.stream())
            }
            _ => Vec::new(),
        };
        tokens.into_iter().flat_map(word).collect()
    }
    let attributes = input.attrs.iter().filter(|it| it.path().is_ident("repr"));
    let lists = attributes.filter_map(|it| it.meta.require_list().ok());
    lists.flat_map(|list| words(list.tokens.clone())).collect()
}
