//! Checks a kernel's signature.

use std::collections::BTreeSet;

use crate::param_kind::Kind;
use syn::visit::Visit;
use syn::{
    Error, FnArg, Ident, ItemFn, Lifetime, Pat, Result, ReturnType, Signature, Type, parse_quote,
};

/// One parameter of a kernel.
pub struct Parameter<'a> {
    pub pattern: &'a Pat,
    pub kind: Result<Kind>,
}

/// Classifies each parameter on its own, so that a bad one does not hide the others.
pub fn parameters(signature: &Signature) -> Vec<Parameter<'_>> {
    let typed = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(typed),
        FnArg::Receiver(_) => None,
    });
    typed.map(|it| Parameter { pattern: &it.pat, kind: classify(it, signature) }).collect()
}

fn classify(parameter: &syn::PatType, signature: &Signature) -> Result<Kind> {
    if let Some(cfg) = parameter.attrs.iter().find(|it| it.path().is_ident("cfg")) {
        let message =
            "a kernel's parameter cannot be conditional; put `#[cfg]` on the whole kernel";
        return Err(Error::new_spanned(cfg, message));
    }
    let kind = Kind::of(&parameter.ty)?;
    if matches!(kind, Kind::Pointer(_)) && signature.unsafety.is_none() {
        return Err(Error::new_spanned(
            &parameter.ty,
            "only an `unsafe fn` kernel can take a raw pointer; in safe code, take `&[T]`, \
             `Disjoint<T>` or `Cells<T>`",
        ));
    }
    let mut finder = FindStatic(None);
    finder.visit_type(&parameter.ty);
    match finder.0 {
        Some(lifetime) => Err(Error::new_spanned(
            lifetime,
            "a kernel's parameters live only as long as the launch; write `'_`",
        )),
        None => Ok(kind),
    }
}

/// The positions of the parameters that `constants(..)` names.
pub fn constants(parameters: &[Parameter<'_>], names: &[Ident]) -> Result<Vec<usize>> {
    let position = |name: &Ident| {
        let is_named =
            |it: &Parameter<'_>| matches!(it.pattern, Pat::Ident(it) if it.ident == *name);
        let message = match parameters.iter().position(is_named) {
            Some(index) if matches!(parameters[index].kind, Ok(Kind::Value(_))) => {
                return Ok(index);
            }
            Some(_) => "is not passed by value, so it cannot be a constant; name a number",
            None => "is not a parameter of this kernel; name one that is a number",
        };
        Err(Error::new(name.span(), format!("`{name}` {message}")))
    };
    let positions: BTreeSet<_> = names.iter().map(position).collect::<Result<_>>()?;
    Ok(positions.into_iter().collect())
}

struct FindStatic<'a>(Option<&'a Lifetime>);

impl<'a> Visit<'a> for FindStatic<'a> {
    fn visit_lifetime(&mut self, lifetime: &'a Lifetime) {
        if lifetime.ident == "static" {
            self.0.get_or_insert(lifetime);
        }
    }
}

/// Checks all but the parameters' types.
pub fn check(signature: &Signature) -> Result<()> {
    let refuse = |tokens: &dyn quote::ToTokens, message| Err(Error::new_spanned(tokens, message));
    if let Some(receiver) = signature.receiver() {
        return refuse(receiver, "a kernel is a free function; move it out of the `impl`");
    }
    if let Some(token) = &signature.asyncness {
        return refuse(token, "a kernel cannot be `async`; await the `Completion` of its launch");
    }
    if let Some(token) = &signature.constness {
        return refuse(token, "a kernel cannot be `const`; remove this");
    }
    if let Some(abi) = &signature.abi {
        return refuse(abi, "`#[kernel]` chooses the calling convention; remove this");
    }
    if let ReturnType::Type(_, ty) = &signature.output
        && !matches!(&**ty, Type::Tuple(unit) if unit.elems.is_empty())
    {
        return refuse(
            ty,
            "a kernel returns nothing; write results to a `Disjoint<T>` or `Cells<T>`",
        );
    }
    match signature.generics.lifetimes().find(|it| !it.bounds.is_empty()) {
        Some(lifetime) => {
            refuse(lifetime, "a kernel must accept a launch of any lifetime; remove this bound")
        }
        None => Ok(()),
    }
}

/// The function that holds the user's code, for the host and for the device. Its other attributes
/// go to the wrapper.
pub fn body(item: &ItemFn) -> ItemFn {
    let mut body = item.clone();
    body.vis = syn::Visibility::Inherited;
    body.attrs.retain(|it| matches!(it.style, syn::AttrStyle::Inner(_)));
    body.attrs.push(parse_quote!(#[inline(always)]));
    for input in &mut body.sig.inputs {
        if let FnArg::Typed(parameter) = input {
            show_lifetime(&mut parameter.ty);
        }
    }
    body
}

/// Turns `Thread` into `Thread<'_>`, for crates that lint against hidden lifetimes.
fn show_lifetime(ty: &mut Type) {
    if !matches!(Kind::of(ty), Ok(Kind::Value(_)) | Err(_))
        && let Type::Path(path) = ty
        && let Some(last) = path.path.segments.last_mut()
    {
        let lifetime = Lifetime::new("'_", last.ident.span());
        match &mut last.arguments {
            syn::PathArguments::AngleBracketed(list) => {
                if !matches!(list.args.first(), Some(syn::GenericArgument::Lifetime(_))) {
                    list.args.insert(0, syn::GenericArgument::Lifetime(lifetime));
                }
            }
            none => {
                let list = syn::parse_quote_spanned!(last.ident.span()=> <#lifetime>);
                *none = syn::PathArguments::AngleBracketed(list);
            }
        }
    }
}
