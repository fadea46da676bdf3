//! Turns the types of a closure's MIR into source for the closure's own crate.

use syn::{GenericArgument, PathArguments, ReturnType, Type, TypeParamBound};

use super::generics::{Inherited, TRAIT_SELF, words_of};
use super::paths::{ambiguous, is_primitive, is_standard, segments};
use super::{Namer, arguments, compound, text_of};
use crate::Error;
use crate::instances::Signature;
use crate::reach::syntax::escaped;
use crate::reach::tree::{CrateId, ItemId, Kind};
use crate::reach::unread;

pub struct SignatureTypes<'a, 'n> {
    pub namer: &'a mut Namer<'n>,
    pub krate: CrateId,
    pub inherited: &'a Inherited,
}

fn unwritable(ty: &str) -> Error {
    Error::new(format!(
        "a closure takes, gives or captures a `{ty}`, which the GPU's build cannot name there; make it a named type parameter of the function, or declare the type in a module"
    ))
}

impl SignatureTypes<'_, '_> {
    pub fn name(&mut self, ty: &str) -> Result<String, Error> {
        self.ty(&syn::parse_str(ty).map_err(|_| unwritable(ty))?)
    }

    /// The bound that a closure meets, such as `Fn(A, B) -> C`.
    pub fn bound_of(&mut self, signature: &Signature) -> Result<String, Error> {
        let inputs = signature.inputs.iter().map(|it| self.name(it));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?.join(",");
        Ok(format!(
            "::core::ops::{}({inputs}) -> {}",
            signature.kind,
            self.name(&signature.output)?
        ))
    }

    /// The bounds of `ty`, which `closure` captures, if that is another closure or an `impl Trait`.
    pub fn bounds_of_unnamed(
        &mut self,
        ty: &str,
        closure: &Signature,
        all: &[Signature],
    ) -> Result<Option<String>, Error> {
        if ty.starts_with("{closure@") {
            let function = |it: &'_ Signature| {
                it.path
                    .iter()
                    .rev()
                    .skip_while(|it| it.starts_with("{closure#"))
                    .cloned()
                    .collect::<Vec<_>>()
            };
            let siblings = all.iter().filter(|it| it.ty == ty && function(it) == function(closure));
            let mut bounds = siblings.map(|it| self.bound_of(it)).collect::<Result<Vec<_>, _>>()?;
            bounds.dedup();
            return if bounds.len() == 1 { Ok(bounds.pop()) } else { Err(unwritable(ty)) };
        }
        let Ok(Type::ImplTrait(opaque)) = syn::parse_str(ty) else { return Ok(None) };
        // The MIR shows a parameter's `impl Trait` as it is written.
        let is_it = |it: &&String| it.replace(' ', "") == text_of(&opaque.bounds).replace(' ', "");
        if let Some(written) = self.inherited.anonymous.iter().find(is_it) {
            return Ok(Some(written.clone()));
        }
        let traits = opaque.bounds.iter().filter_map(|bound| match bound {
            TypeParamBound::Trait(it) => Some(self.of_trait(&it.path)),
            _ => None,
        });
        Ok(Some(traits.collect::<Result<Vec<_>, _>>()?.join(" + ")))
    }

    fn ty(&mut self, ty: &Type) -> Result<String, Error> {
        match ty {
            Type::Path(syn::TypePath { qself: None, path }) => self.named(path),
            Type::Path(syn::TypePath { qself: Some(qself), path })
                if qself.position > 0 && qself.position + 1 == path.segments.len() =>
            {
                let mut of_trait = path.clone();
                let member = of_trait.segments.pop().map(|it| it.into_value());
                of_trait.segments.pop_punct();
                let member = member.filter(|it| it.arguments.is_none());
                let member = member.ok_or_else(|| unwritable(&text_of(ty)))?.ident;
                let subject = self.ty(&qself.ty)?;
                // A trait of the crate's own may be in a private module, but a bound reaches it.
                let name = segments(&of_trait).pop().unwrap_or_default();
                let is_bound = |(ty, bounds): &(String, String)| {
                    ty.trim() == subject && words_of(bounds).contains(&*name)
                };
                if self.local(&segments(&of_trait))?.is_some()
                    && self.inherited.predicates.iter().any(is_bound)
                {
                    return Ok(format!("{subject}::{member}"));
                }
                Ok(format!("<{subject} as {}>::{member}", self.of_trait(&of_trait)?))
            }
            _ => {
                compound(ty, "", &mut |part| self.ty(part))?.ok_or_else(|| unwritable(&text_of(ty)))
            }
        }
    }

    fn named(&mut self, written: &syn::Path) -> Result<String, Error> {
        let path = segments(written);
        if let [name] = &path[..] {
            if name == "Self" {
                return Ok(TRAIT_SELF.to_owned());
            } else if self.inherited.parameters.iter().any(|it| it.name == *name) {
                // The MIR shows a type at the crate's root in the same way.
                return self.local(&path)?.map_or(Ok(name.clone()), |_| Err(ambiguous(&path)));
            }
        }
        let arguments = self.arguments(written)?;
        match (self.local(&path)?, &path[..]) {
            (Some(item), _) => {
                let export = self.namer.export_type(item)?;
                Ok(self.namer.exports[export].name_from("crate", &arguments))
            }
            (None, [name]) if is_primitive(name) => Ok(format!("::core::primitive::{name}")),
            (None, _) => Ok(format!("{}<{}>", self.public(&path)?, arguments.join(","))),
        }
    }

    fn of_trait(&mut self, written: &syn::Path) -> Result<String, Error> {
        let path = segments(written);
        if let Some(last) = written.segments.last()
            && let PathArguments::Parenthesized(call) = &last.arguments
        {
            let inputs = call.inputs.iter().map(|it| self.ty(it)).collect::<Result<Vec<_>, _>>()?;
            let output = match &call.output {
                ReturnType::Type(_, ty) => self.ty(ty)?,
                ReturnType::Default => "()".to_owned(),
            };
            return Ok(format!("::core::ops::{}({}) -> {output}", last.ident, inputs.join(",")));
        }
        let name = match self.local(&path)? {
            Some(_) => format!("crate::{}", joined(&path)),
            None if path == ["Sized"] => "::core::marker::Sized".to_owned(),
            None => self.public(&path)?,
        };
        Ok(format!("{name}<{}>", self.arguments(written)?.join(",")))
    }

    fn arguments(&mut self, path: &syn::Path) -> Result<Vec<String>, Error> {
        let argument = |argument: &GenericArgument| match argument {
            GenericArgument::Type(ty) => self.ty(ty),
            GenericArgument::AssocType(it) => Ok(format!("{} = {}", it.ident, self.ty(&it.ty)?)),
            other => Ok(text_of(other)),
        };
        arguments(path).into_iter().map(argument).collect()
    }

    /// The type or trait of the closure's own crate that has this path.
    fn local(&self, path: &[String]) -> Result<Option<ItemId>, Error> {
        let tree = &self.namer.program.tree;
        let mut items = tree.defined_at(self.krate, path);
        items.retain(|&it| matches!(tree.items[it].kind, Kind::Type | Kind::Trait));
        // A module may have the name of a crate.
        let has_twin = |item: ItemId| {
            let defines = |it| unread::is_own_type(it, tree.items[item].name, tree.invocation);
            let own = tree.crates[self.krate].unit.artifact;
            path.len() > 1
                && self.namer.crates_called(&path[0]).any(|it| Some(it) != own && defines(it))
        };
        match items[..] {
            [] => Ok(None),
            [only] if !has_twin(only) => Ok(Some(only)),
            _ => Err(ambiguous(path)),
        }
    }

    fn public(&mut self, path: &[String]) -> Result<String, Error> {
        if is_standard(&path[0]) {
            return Ok(format!("::{}", joined(path)));
        }
        let crates: Vec<_> = self.namer.crates_called(&path[0]).collect();
        match crates[..] {
            [only] if path.len() > 1 => {
                Ok(format!("::{}::{}", self.namer.program.tree.alias_of(only), joined(&path[1..])))
            }
            [_, _, ..] => Err(ambiguous(path)),
            _ => Err(unwritable(&path.join("::"))),
        }
    }
}

fn joined(path: &[String]) -> String {
    path.iter().map(|it| escaped(it)).collect::<Vec<_>>().join("::")
}
