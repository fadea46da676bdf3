//! The parts of the derives that both the host and the device build need.

use crate::param_kind::{Kind, leaves};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Data, DeriveInput, Error, Field, Generics, Lifetime, Member, Path, Result, Type};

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
    let (mut words, mut shared, mut reads, mut layouts) = (vec![], vec![], vec![], vec![]);
    for (member, _, kind) in &fields {
        let ty = kind.ty(krate, launch);
        if !matches!(kind, Kind::Value(_)) && is_generic(&ty, &input.generics) {
            let bound = syn::parse_quote!(#ty: #abi::Param<#launch>);
            generics.make_where_clause().predicates.push(bound);
        }
        let at = quote!(__words.add(const { 0 #(+ #words)* }));
        let read = kind.read(krate, launch, &at, &quote!(__frame));
        reads.push(quote!(#member: #read));
        words.push(kind.words(krate, launch));
        shared.extend(kind.static_shared(krate, launch));
        layouts.extend(kind.data().into_iter().flat_map(layout_of));
        layouts.extend(matches!(kind, Kind::Struct(_)).then(|| fields_of(&ty)));
    }
    let name = &input.ident;
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let fingerprint = fingerprint_impl(input, &layouts);
    quote! {
        #[automatically_derived]
        unsafe impl #parameters #abi::Param<#launch> for #name #arguments #bounds {
            const WORDS: usize = match 0 #(+ #words)* { 0 => 1, __count => __count };
            const STATIC_SHARED: usize = 0 #(+ #shared)*;
            #[inline(always)]
            unsafe fn read(__words: *const #abi::Word, __frame: &mut #abi::Frame<#launch>) -> Self {
                unsafe { Self { #(#reads,)* } }
            }
        }
        #fingerprint
    }
}

/// Lets the host compare the fields of a type that derives `Value` with the device's.
pub fn value_impl(input: &DeriveInput) -> TokenStream {
    let mut layouts = Vec::new();
    match &input.data {
        Data::Struct(data) => {
            for (member, field) in data.fields.members().zip(&data.fields) {
                layouts.push(quote!(::core::mem::offset_of!(Self, #member)));
                layouts.extend(layout_of(&field.ty));
            }
        }
        // Stable Rust does not tell the offsets inside an enum. They follow from these.
        Data::Enum(data) => {
            let fields = data.variants.iter().flat_map(|variant| &variant.fields);
            layouts.extend(fields.flat_map(|field| layout_of(&field.ty)));
        }
        Data::Union(_) => {}
    }
    fingerprint_impl(input, &layouts)
}

/// A constant expression that sums up the fields of `ty`, or 0 if it derives neither `Value` nor
/// `Arguments`: an inherent constant takes precedence over that of a trait.
pub fn fields_of(ty: &impl ToTokens) -> TokenStream {
    quote!(({
        #[allow(dead_code)]
        trait __Opaque { const __WARPLEND_FIELDS: usize = 0; }
        impl<__T: ?::core::marker::Sized> __Opaque for __T {}
        <#ty>::__WARPLEND_FIELDS
    }))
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

/// Whether `ty` is written as a primitive type, which has no fields to compare.
pub fn is_primitive(ty: &Type) -> bool {
    const NAMES: [&str; 16] = [
        "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16",
        "u32", "u64", "u128", "usize",
    ];
    matches!(ty, Type::Path(it) if NAMES.iter().any(|name| it.path.is_ident(name)))
}

fn layout_of(ty: &Type) -> Vec<TokenStream> {
    let own = [quote!(::core::mem::size_of::<#ty>()), quote!(::core::mem::align_of::<#ty>())];
    let nested = leaves(ty).into_iter().filter(|leaf| !is_primitive(leaf)).map(fields_of);
    own.into_iter().chain(nested).collect()
}

fn fingerprint_impl(input: &DeriveInput, layouts: &[TokenStream]) -> TokenStream {
    let name = &input.ident;
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    quote! {
        impl #parameters #name #arguments #bounds {
            #[doc(hidden)]
            #[allow(dead_code)]
            pub const __WARPLEND_FIELDS: usize =
                1usize #(.wrapping_mul(0x0100_0000_01b3).wrapping_add(#layouts))*;
        }
    }
}
