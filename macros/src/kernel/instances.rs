//! `instances(...)`: which concrete kernels a generic one stands for.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, Expr, GenericArgument, GenericParam, Generics, Path, Result, Token, Type,
    TypeParamBound, WherePredicate, parse_quote, token,
};

/// `T = [f32, f64]` or `(T, N) = [(f32, 8), (f64, 4)]`.
pub struct Choice {
    names: Vec<Ident>,
    rows: Vec<Vec<GenericArgument>>,
}

impl Parse for Choice {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        fn tuple<T: Parse>(input: ParseStream<'_>) -> Result<Vec<T>> {
            let inner;
            syn::parenthesized!(inner in input);
            Ok(Punctuated::<T, Token![,]>::parse_terminated(&inner)?.into_iter().collect())
        }
        let grouped = input.peek(token::Paren);
        let names = if grouped { tuple(input)? } else { vec![input.parse()?] };
        input.parse::<Token![=]>()?;
        let list;
        let brackets = syn::bracketed!(list in input);
        let mut rows = Vec::new();
        while !list.is_empty() {
            let span = list.span();
            let row = if grouped { tuple(&list)? } else { vec![list.parse()?] };
            if row.len() != names.len() {
                return Err(Error::new(span, format!("expected {} values here", names.len())));
            }
            rows.push(row);
            if !list.is_empty() {
                list.parse::<Token![,]>()?;
            }
        }
        if rows.is_empty() {
            return Err(Error::new(brackets.span.join(), "list at least one instance"));
        }
        Ok(Self { names, rows })
    }
}

/// What one generic parameter stands for.
#[derive(Clone)]
enum Binding {
    /// A type, with the trait that `T::Name` is taken to come from.
    Type(Type, Option<Path>),
    /// A constant, with the parameter's type.
    Const(Expr, Type),
}

/// A value for each generic parameter, in their order. A plain kernel has one, which is empty.
#[derive(Clone, Default)]
pub struct Instance(Vec<(Ident, Binding)>);

/// Every combination of `choices`.
pub fn enumerate(choices: &[Choice], generics: &Generics) -> Result<Vec<Instance>> {
    let declared: Vec<(&Ident, &GenericParam)> = (generics.params.iter())
        .filter_map(|parameter| match parameter {
            GenericParam::Type(it) => Some((&it.ident, parameter)),
            GenericParam::Const(it) => Some((&it.ident, parameter)),
            GenericParam::Lifetime(_) => None,
        })
        .collect();
    let listed: Vec<&Ident> = choices.iter().flat_map(|choice| &choice.names).collect();
    for (index, name) in listed.iter().enumerate() {
        if !declared.iter().any(|(declared, _)| declared == name) {
            let message = format!("this kernel has no generic parameter `{name}`");
            return Err(Error::new(name.span(), message));
        }
        if listed[..index].contains(name) {
            return Err(Error::new(name.span(), format!("`{name}` is listed twice; remove one")));
        }
    }

    let mut combinations: Vec<Vec<&GenericArgument>> = vec![Vec::new()];
    for choice in choices {
        let extend = |start: &Vec<_>| -> Vec<Vec<_>> {
            choice.rows.iter().map(|row| start.iter().copied().chain(row).collect()).collect()
        };
        combinations = combinations.iter().flat_map(extend).collect();
    }
    let instance = |values: &Vec<&GenericArgument>| {
        let bindings = declared.iter().map(|&(name, parameter)| {
            let Some(index) = listed.iter().position(|listed| *listed == name) else {
                return Err(unlisted(name, parameter));
            };
            Ok((name.clone(), bind(parameter, values[index], generics)?))
        });
        bindings.collect::<Result<_>>().map(Instance)
    };
    combinations.iter().map(instance).collect()
}

fn unlisted(name: &Ident, parameter: &GenericParam) -> Error {
    let example = if matches!(parameter, GenericParam::Type(_)) { "f32, f64" } else { "4, 8" };
    let message = format!(
        "list what `{name}` can be too, as in `instances({name} = [{example}])`, or remove \
         `instances` to let each caller choose"
    );
    Error::new(name.span(), message)
}

fn bind(parameter: &GenericParam, value: &GenericArgument, generics: &Generics) -> Result<Binding> {
    match (parameter, value) {
        (GenericParam::Type(parameter), GenericArgument::Type(ty)) => {
            Ok(Binding::Type(ty.clone(), own_trait(parameter, generics)))
        }
        (GenericParam::Const(parameter), _) => {
            Ok(Binding::Const(syn::parse2(value.to_token_stream())?, parameter.ty.clone()))
        }
        _ => Err(Error::new_spanned(value, "expected a type")),
    }
}

/// The only bound of `parameter` that may have associated items, if there is just one.
fn own_trait(parameter: &syn::TypeParam, generics: &Generics) -> Option<Path> {
    const MARKERS: [&str; 8] =
        ["Copy", "Clone", "Pod", "Send", "Sync", "Sized", "Default", "Debug"];
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(it) if name_of(&it.bounded_ty) == Some(&parameter.ident) => {
            Some(&it.bounds)
        }
        _ => None,
    });
    let mut traits =
        parameter.bounds.iter().chain(later.flatten()).filter_map(|bound| match bound {
            TypeParamBound::Trait(it) => {
                let name = &it.path.segments.last()?.ident;
                (!MARKERS.iter().any(|marker| name == marker)).then(|| it.path.clone())
            }
            _ => None,
        });
    traits.next().filter(|_| traits.next().is_none())
}

fn name_of(ty: &Type) -> Option<&Ident> {
    match ty {
        Type::Path(it) if it.qself.is_none() => it.path.get_ident(),
        _ => None,
    }
}

impl Instance {
    /// `::<f32, { 4 }>`.
    pub fn turbofish(&self) -> TokenStream {
        let arguments = self.0.iter().map(|(_, binding)| match binding {
            Binding::Type(ty, _) => quote!(#ty),
            Binding::Const(value, _) => braced(value),
        });
        quote!(::<#(#arguments),*>)
    }

    /// `<f32, 4>`, or nothing for a plain kernel.
    pub fn label(&self) -> String {
        let text = |(_, binding): &(Ident, Binding)| match binding {
            Binding::Type(ty, _) => display(ty),
            Binding::Const(value, _) => display(value),
        };
        match self.0.iter().map(text).collect::<Vec<_>>().join(", ") {
            list if list.is_empty() => list,
            list => format!("<{list}>"),
        }
    }

    /// An expression for the generic wrapper: whether it was called as this instance.
    pub fn is_called(&self, krate: &Path) -> TokenStream {
        let tests = self.0.iter().map(|(name, binding)| match binding {
            Binding::Type(ty, _) => quote!(#krate::__private::same_type::<#name, #ty>()),
            Binding::Const(value, _) => quote!(#name == const { (#value) }),
        });
        quote!(#(#tests)&&*)
    }

    /// Expressions for the generic wrapper that display what it was called with.
    pub fn called_with(&self) -> impl Iterator<Item = TokenStream> {
        self.0.iter().map(|(name, binding)| match binding {
            Binding::Type(..) => quote!(::core::any::type_name::<#name>()),
            Binding::Const(..) => quote!(#name),
        })
    }

    /// Replaces the generic parameters in `ty`.
    pub fn apply_to_type(&self, ty: &mut Type) {
        Substitute(self).visit_type_mut(ty);
    }

    /// `expr` with the generic parameters replaced.
    pub fn apply_to_expr(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        Substitute(self).visit_expr_mut(&mut expr);
        expr
    }

    /// What the start of `path` stands for, and the remaining segments.
    fn find(&self, path: &Path) -> Option<(&Binding, Vec<syn::PathSegment>)> {
        let first = path.segments.first().filter(|_| path.leading_colon.is_none())?;
        let (_, binding) = self.0.iter().find(|(name, _)| *name == first.ident)?;
        Some((binding, path.segments.iter().skip(1).cloned().collect()))
    }
}

/// Tokens as a person would write them.
pub fn display(tokens: &impl ToTokens) -> String {
    let text = tokens.to_token_stream().to_string();
    let tight = [(" <", "<"), ("< ", "<"), (" >", ">"), (" ::", "::"), (":: ", "::"), (" ,", ",")];
    tight.iter().fold(text, |text, (loose, tight)| text.replace(loose, tight))
}

fn braced(value: &Expr) -> TokenStream {
    match value {
        Expr::Lit(_) | Expr::Block(_) => quote!(#value),
        _ => quote!({ #value }),
    }
}

struct Substitute<'a>(&'a Instance);

impl VisitMut for Substitute<'_> {
    fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
        // A bare `N` parses as a type.
        if let GenericArgument::Type(Type::Path(written)) = argument
            && let Some((Binding::Const(value, _), _)) = self.0.find(&written.path)
        {
            *argument = GenericArgument::Const(Expr::Verbatim(braced(value)));
        } else {
            visit_mut::visit_generic_argument_mut(self, argument);
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::Path(syn::TypePath { qself: None, path }) = ty
            && let Some((Binding::Type(value, own_trait), rest)) = self.0.find(path)
        {
            *ty = match own_trait.clone() {
                _ if rest.is_empty() => value.clone(),
                Some(mut own_trait) => {
                    self.visit_path_mut(&mut own_trait);
                    parse_quote!(<#value as #own_trait>#(::#rest)*)
                }
                None => parse_quote!(<#value>#(::#rest)*),
            };
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Path(syn::ExprPath { qself: None, path, .. }) = expr
            && let Some((binding, rest)) = self.0.find(path)
        {
            *expr = match binding {
                Binding::Type(ty, _) => parse_quote!(<#ty>#(::#rest)*),
                Binding::Const(value, ty) => parse_quote!(((#value) as #ty)),
            };
        }
    }
}
