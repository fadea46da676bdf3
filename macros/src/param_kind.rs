//! What a parameter's type means, and the code that reads it from a launch's words.
//!
//! Types are recognised by name, but the code made here spells out the real type. An impostor of
//! the same name therefore fails to type-check against the kernel.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Error, GenericArgument, Lifetime, Path, PathArguments, Result, Type};

/// A parameter of a kernel, or a field of a struct that derives `Arguments`.
#[derive(Clone)]
pub enum Kind {
    /// `Thread`.
    Thread,
    /// A type passed by value.
    Value(Type),
    /// `*const T` or `*mut T`.
    Pointer(syn::TypePtr),
    /// `&T`.
    Scalar(Type),
    /// `&[T]`.
    Slice(Type),
    /// `Disjoint<T, Form>`.
    Disjoint {
        /// `T`.
        element: Type,
        /// `Form`, if it is written.
        form: Option<Box<Type>>,
        /// What the host passes with the buffer.
        extents: Extents,
    },
    /// `Cells<T>`.
    Cells(Type),
    /// `GridReduction<T>`.
    Reduction(Type),
    /// `Shared<[T; N]>`, with the whole array type.
    StaticShared(Type),
    /// `Shared<[T]>`.
    DynamicShared(Type),
    /// `Arena`.
    Arena,
    /// A struct that derives `Arguments`.
    Struct(Type),
}

/// What the host says of the shape of a `Disjoint`.
#[derive(Clone, Copy)]
pub enum Extents {
    /// Nothing.
    Line,
    /// Its width.
    Matrix,
    /// Its width, height and depth.
    Volume,
}

impl Extents {
    /// The extents that the host passes for `form`, judged by how it is written.
    pub fn of(form: &Type) -> Self {
        let Type::Path(form) = bare(form) else { return Self::Matrix };
        let (name, arguments) = last_segment(&form.path);
        match &*name {
            "Each" | "Wide" => Self::Line,
            "Volume" => Self::Volume,
            "Planes" => arguments.get(1).and_then(|it| as_type(it)).map_or(Self::Line, Self::of),
            _ => Self::Matrix,
        }
    }

    /// The type that the host passes with the buffer.
    pub fn ty(self) -> Option<TokenStream> {
        match self {
            Self::Line => None,
            Self::Matrix => Some(quote!(::core::primitive::usize)),
            Self::Volume => Some(quote!([::core::primitive::usize; 3])),
        }
    }

    fn words(self) -> usize {
        match self {
            Self::Line => 0,
            Self::Matrix => 2,
            Self::Volume => 3,
        }
    }
}

impl Kind {
    /// Classifies a type as written.
    pub fn of(ty: &Type) -> Result<Self> {
        let refuse = |message: &str| Err(Error::new_spanned(ty, message));
        match bare(ty) {
            Type::Reference(reference) if reference.mutability.is_some() => refuse(
                "every thread would hold this `&mut`; take `Disjoint<T>` to give each thread its \
                 own elements, or `Cells<T>` to let any thread write any element",
            ),
            Type::Reference(reference) => match bare(&reference.elem) {
                Type::Slice(slice) => Ok(Self::Slice((*slice.elem).clone())),
                Type::TraitObject(_) | Type::ImplTrait(_) => refuse(UNNAMED),
                other if owns_host_memory(other) => refuse(HOST_MEMORY),
                other => Ok(Self::Scalar(other.clone())),
            },
            Type::Ptr(pointer) => Ok(Self::Pointer(pointer.clone())),
            Type::ImplTrait(_) | Type::TraitObject(_) | Type::BareFn(_) => refuse(UNNAMED),
            other if owns_host_memory(other) => refuse(HOST_MEMORY),
            Type::Path(path) if path.qself.is_none() => Self::of_path(ty, &path.path),
            _ => Ok(Self::Value(with_real_options(ty))),
        }
    }

    fn of_path(ty: &Type, path: &Path) -> Result<Self> {
        let (name, arguments) = last_segment(path);
        let types: Vec<&Type> = arguments.iter().filter_map(|it| as_type(it)).collect();
        let usage = |text: &str| Err(Error::new_spanned(ty, format!("write this as {text}")));
        Ok(match (name.as_str(), types.as_slice()) {
            ("Thread", []) => Self::Thread,
            ("Arena", []) => Self::Arena,
            ("Cells", [element]) => Self::Cells((*element).clone()),
            ("Cells", _) => return usage("`Cells<T>`"),
            ("GridReduction", [element]) => Self::Reduction((*element).clone()),
            ("Disjoint", [element, form @ ..]) if form.len() < 2 => Self::Disjoint {
                element: (*element).clone(),
                form: form.first().map(|&form| Box::new(form.clone())),
                extents: form.first().map_or(Extents::Line, |form| Extents::of(form)),
            },
            ("Disjoint", _) => return usage("`Disjoint<T>` or `Disjoint<T, Form>`"),
            ("Shared", [contents]) => match bare(contents) {
                Type::Slice(slice) => Self::DynamicShared((*slice.elem).clone()),
                array => Self::StaticShared(array.clone()),
            },
            ("Shared", _) => return usage("`Shared<[T; N]>` or `Shared<[T]>`"),
            _ if arguments.iter().any(|it| matches!(it, GenericArgument::Lifetime(_))) => {
                Self::Struct(ty.clone())
            }
            _ => Self::Value(with_real_options(ty)),
        })
    }

    /// Applies `change` to each type that the user wrote. The kind itself stays.
    pub fn change_types(&mut self, mut change: impl FnMut(&mut Type)) {
        match self {
            Self::Thread | Self::Arena => {}
            Self::Pointer(pointer) => change(&mut pointer.elem),
            Self::Disjoint { element, form, .. } => {
                change(element);
                if let Some(form) = form {
                    change(form);
                }
            }
            Self::Value(ty) => {
                change(ty);
                *ty = with_real_options(ty);
            }
            Self::Scalar(ty)
            | Self::Slice(ty)
            | Self::Cells(ty)
            | Self::Reduction(ty)
            | Self::StaticShared(ty)
            | Self::DynamicShared(ty)
            | Self::Struct(ty) => change(ty),
        }
    }

    /// The user's type whose layout the host and the device must agree on.
    pub fn data(&self) -> Option<&Type> {
        match self {
            Self::Thread | Self::Arena | Self::Struct(_) => None,
            Self::Pointer(pointer) => Some(&pointer.elem),
            Self::Disjoint { element: ty, .. }
            | Self::Value(ty)
            | Self::Scalar(ty)
            | Self::Slice(ty)
            | Self::Cells(ty)
            | Self::Reduction(ty)
            | Self::StaticShared(ty)
            | Self::DynamicShared(ty) => Some(ty),
        }
    }

    /// Tells the kinds apart in a fingerprint.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Value(_) => "value",
            Self::Pointer(_) => "pointer",
            Self::Scalar(_) => "scalar",
            Self::Slice(_) => "slice",
            Self::Disjoint { .. } => "disjoint",
            Self::Cells(_) => "cells",
            Self::Reduction(_) => "reduction",
            Self::StaticShared(_) => "static shared",
            Self::DynamicShared(_) => "dynamic shared",
            Self::Arena => "arena",
            Self::Struct(_) => "struct",
        }
    }

    /// Whether the host passes anything.
    pub fn takes_argument(&self) -> bool {
        !matches!(self, Self::Thread | Self::StaticShared(_))
    }

    /// The type that the kernel receives in a launch of lifetime `launch`.
    pub fn ty(&self, krate: &Path, launch: &Lifetime) -> TokenStream {
        let ty = match self {
            Self::Thread => quote!(#krate::Thread<#launch>),
            Self::Arena => quote!(#krate::Arena<#launch>),
            Self::Value(ty) => return ty.to_token_stream(),
            Self::Pointer(pointer) => return pointer.to_token_stream(),
            Self::Scalar(ty) => quote!(&#launch #ty),
            Self::Slice(ty) => quote!(&#launch [#ty]),
            Self::Disjoint { element, form, .. } => {
                quote!(#krate::Disjoint<#launch, #element, #form>)
            }
            Self::Cells(ty) => quote!(#krate::Cells<#launch, #ty>),
            Self::Reduction(ty) => quote!(#krate::GridReduction<#launch, #ty>),
            Self::StaticShared(ty) => quote!(#krate::Shared<#launch, #ty>),
            Self::DynamicShared(ty) => quote!(#krate::Shared<#launch, [#ty]>),
            Self::Struct(ty) => return with_lifetime(ty, launch).into_token_stream(),
        };
        // An element that is not `Pod` is then reported where it is written.
        match self.data().and_then(|data| data.to_token_stream().into_iter().next()) {
            Some(first) => located_at(ty, first.span()),
            None => ty,
        }
    }

    /// A constant expression for the number of words that the host passes.
    pub fn words(&self, krate: &Path, launch: &Lifetime) -> TokenStream {
        let ty = self.ty(krate, launch);
        let words = quote!(<#ty as #krate::__private::abi::Param<#launch>>::WORDS);
        // An alias may hide what decides which arguments the host has to pass.
        let checked = |expected: usize, written: &Type, message: &str| {
            let span = Span::call_site().located_at(syn::spanned::Spanned::span(written));
            quote_spanned!(span=> ({ ::core::assert!(#words == #expected, #message); #expected }))
        };
        match self {
            Self::Value(_) | Self::Pointer(_) => {
                quote!(#krate::__private::abi::value_words::<#ty>())
            }
            Self::Disjoint { form: Some(form), extents, .. } => checked(
                2 + extents.words(),
                form,
                "write the forms `Each`, `Wide`, `Volume` and `Planes`, and no others, under those names",
            ),
            Self::StaticShared(array) => {
                checked(0, array, "write dynamic shared memory as `Shared<[T]>`")
            }
            _ => words,
        }
    }

    /// A constant expression for the bytes of static shared memory, if there can be any.
    pub fn static_shared(&self, krate: &Path, launch: &Lifetime) -> Option<TokenStream> {
        let ty = self.ty(krate, launch);
        matches!(self, Self::StaticShared(_) | Self::Struct(_))
            .then(|| quote!(<#ty as #krate::__private::abi::Param<#launch>>::STATIC_SHARED))
    }

    /// Statements that read the parameter into `variable`, from the `&mut *const Word` that
    /// `cursor` gives. The user's type stays outside their `unsafe` block.
    pub fn read(
        &self,
        krate: &Path,
        launch: &Lifetime,
        variable: &Ident,
        cursor: &TokenStream,
        frame: &TokenStream,
    ) -> TokenStream {
        let ty = self.ty(krate, launch);
        let abi = quote!(#krate::__private::abi);
        let (reader, arguments) = match self {
            Self::Value(_) | Self::Pointer(_) => (quote!(#abi::take_value::<#ty>), quote!(#cursor)),
            _ => (quote!(#abi::take::<#ty>), quote!(#cursor, #frame)),
        };
        quote! {
            let #variable = #reader;
            let #variable = unsafe { #variable(#arguments) };
        }
    }

    /// Whether it is a value that the runtime counts among a launch's sizes.
    pub fn is_size(&self) -> bool {
        matches!(self, Self::Value(Type::Path(it)) if it.qself.is_none() && it.path.is_ident("usize"))
    }

    /// A statement that tells the optimiser if `variable` is a size.
    pub fn note_size(&self, krate: &Path, variable: &Ident) -> Option<TokenStream> {
        let note = quote!(let #variable = unsafe { #krate::__private::abi::size(#variable) };);
        self.is_size().then_some(note)
    }
}

const HOST_MEMORY: &str = "this type points into host memory, which a kernel cannot reach; take \
    a slice such as `&[u8]` or `&[f32]`, which is copied to the device";
const UNNAMED: &str = "a kernel needs the concrete type of each parameter; name it, or add a type \
    parameter, as in `F: Fn(f32) -> f32 + Copy + 'static` for a closure";

/// The types inside the arrays, tuples and `Option`s of a by-value type.
pub fn leaves(ty: &Type) -> Vec<&Type> {
    match bare(ty) {
        Type::Array(array) => leaves(&array.elem),
        Type::Tuple(tuple) => tuple.elems.iter().flat_map(leaves).collect(),
        other => option_contents(other).map_or_else(|| vec![other], leaves),
    }
}

/// The type with each `Option` that [`leaves`] looks into spelled as the one of `core`.
pub fn with_real_options(ty: &Type) -> Type {
    let mut ty = bare(ty).clone();
    match &mut ty {
        Type::Array(array) => *array.elem = with_real_options(&array.elem),
        Type::Tuple(tuple) => tuple.elems.iter_mut().for_each(|it| *it = with_real_options(it)),
        other => {
            if let Some(contents) = option_contents(other).map(with_real_options) {
                *other = syn::parse_quote!(::core::option::Option<#contents>);
            }
        }
    }
    ty
}

/// The type with every lifetime in it replaced.
pub fn with_lifetime(ty: &Type, lifetime: &Lifetime) -> Type {
    struct Replace<'a>(&'a Lifetime);
    impl VisitMut for Replace<'_> {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = self.0.clone();
        }
    }
    let mut ty = ty.clone();
    Replace(lifetime).visit_type_mut(&mut ty);
    ty
}

/// The type without parentheses, also the invisible ones that `macro_rules` adds.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        other => other,
    }
}

fn located_at(tokens: TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: proc_macro2::TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.into_iter().map(relocate).collect()
}

fn last_segment(path: &Path) -> (String, Vec<&GenericArgument>) {
    let Some(last) = path.segments.last() else {
        return Default::default();
    };
    let arguments = match &last.arguments {
        PathArguments::AngleBracketed(list) => list.args.iter().collect(),
        _ => Vec::new(),
    };
    (last.ident.to_string(), arguments)
}

fn as_type(argument: &GenericArgument) -> Option<&Type> {
    match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    }
}

pub(crate) fn option_contents(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ty else { return None };
    let (name, arguments) = last_segment(&path.path);
    match arguments.as_slice() {
        [contents] if name == "Option" && path.qself.is_none() => as_type(contents),
        _ => None,
    }
}

/// Knows only the usual types, for an early error. The `Value` and `Pod` bounds catch the rest.
fn owns_host_memory(ty: &Type) -> bool {
    let Type::Path(path) = ty else { return false };
    let (name, arguments) = last_segment(&path.path);
    match arguments.len() {
        0 => matches!(&*name, "String" | "str"),
        1 => name == "Vec" && as_type(arguments[0]).is_some(),
        _ => false,
    }
}
