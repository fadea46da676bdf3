//! The generic parameters that a closure inherits, and those of them that it needs.
//!
//! The others may be types of the host's, such as a queue.

use std::collections::BTreeSet;

use syn::visit::{self, Visit};
use syn::{GenericParam, Generics, WherePredicate};

use super::exports::unbounded;
use super::text_of;
use crate::reach::lexer::Tokens;
use crate::reach::tree::{ItemId, Kind, Tree};

/// The parameter that stands for `Self` in a trait's own methods.
pub const TRAIT_SELF: &str = "__WarplendSelf";

pub struct Parameter {
    pub name: String,
    /// How an `impl` declares it.
    pub declaration: String,
    /// How the trait of an export declares it.
    pub unbounded: String,
}

impl Parameter {
    pub fn of_type(name: &str) -> Self {
        let unbounded = format!("{name}: ?::core::marker::Sized");
        Self { name: name.to_owned(), declaration: name.to_owned(), unbounded }
    }
}

#[derive(Default)]
pub struct Inherited {
    /// The types and constants, in the order of their arguments.
    pub parameters: Vec<Parameter>,
    lifetimes: Vec<String>,
    /// Each type with its bounds.
    pub predicates: Vec<(String, String)>,
    /// What `Self` is, as it can be written in a type and in an expression.
    pub self_type: Option<String>,
    /// The trait that the `impl` around the closure has in scope.
    pub implemented: Option<String>,
    /// The bounds of each `impl Trait` among the function's parameters.
    pub anonymous: Vec<String>,
}

impl Inherited {
    /// The generic parameters of the function or constant `owner`, with those of its `impl` or
    /// trait.
    pub fn from(tree: &Tree, owner: ItemId) -> Option<Self> {
        let header = |id: ItemId| {
            let outline = tree.items[id].outline;
            Some(tree.tokens(id).source(outline.keyword..outline.body?) + "{}")
        };
        let mut inherited = Self::default();
        if let Some(container) = tree.container(owner) {
            match syn::parse_str(&header(container)?).ok()? {
                syn::Item::Impl(it) => inherited.add_impl(it),
                syn::Item::Trait(it) => {
                    let bound = it.ident.to_string() + &text_of(&it.generics.split_for_impl().1);
                    inherited.parameters.push(Parameter::of_type(TRAIT_SELF));
                    inherited.predicates.push((TRAIT_SELF.to_owned(), bound));
                    inherited.self_type = Some(TRAIT_SELF.to_owned());
                    inherited.add(&it.generics);
                }
                _ => return None,
            }
        }
        if !matches!(tree.items[owner].kind, Kind::Value) {
            let signature = syn::parse_str::<syn::ItemFn>(&header(owner)?).ok()?.sig;
            inherited.add(&signature.generics);
            signature.inputs.iter().for_each(|input| inherited.visit_fn_arg(input));
        }
        Some(inherited)
    }

    fn add_impl(&mut self, mut item: syn::ItemImpl) {
        self.add(&item.generics);
        if let syn::Type::Path(ty) = &mut *item.self_ty
            && let Some(last) = ty.path.segments.last_mut()
            && let syn::PathArguments::AngleBracketed(list) = &mut last.arguments
        {
            list.colon2_token = Some(Default::default());
        }
        self.self_type = Some(self.written(&text_of(&item.self_ty)));
        self.implemented = item.trait_.map(|(_, mut path, _)| {
            path.segments.iter_mut().for_each(|it| it.arguments = syn::PathArguments::None);
            text_of(&path)
        });
    }

    fn add(&mut self, generics: &Generics) {
        for parameter in &generics.params {
            match parameter {
                GenericParam::Lifetime(it) => self.lifetimes.push(text_of(&it.lifetime)),
                GenericParam::Type(it) => {
                    self.parameters.push(Parameter::of_type(&it.ident.to_string()));
                    self.predicates.push((it.ident.to_string(), text_of(&it.bounds)));
                }
                GenericParam::Const(it) => self.parameters.push(Parameter {
                    name: it.ident.to_string(),
                    declaration: unbounded(parameter),
                    unbounded: unbounded(parameter),
                }),
            }
        }
        for predicate in generics.where_clause.iter().flat_map(|it| &it.predicates) {
            if let WherePredicate::Type(it) = predicate {
                let subject = format!("{} {}", text_of(&it.lifetimes), text_of(&it.bounded_ty));
                self.predicates.push((subject, text_of(&it.bounds)));
            }
        }
    }

    /// Source text as it must be written outside of the function.
    pub fn written(&self, text: &str) -> String {
        let tokens = Tokens::new(text.to_owned());
        let mut written = String::new();
        for at in tokens.all() {
            written.extend((!tokens.0[at].joined).then_some(' '));
            match (tokens.text(at), &self.self_type) {
                ("Self", Some(ty)) => written += &in_place_of_self(ty, tokens.text(at + 1)),
                (name, _) if self.lifetimes.iter().any(|it| it == name) => written += "'static",
                (other, _) => written += other,
            }
        }
        written
    }

    /// The positions of the parameters that code with these `words` needs, and their `where` clause.
    pub fn needed_by(&self, words: &BTreeSet<&str>) -> (Vec<usize>, String) {
        let among = |words: &BTreeSet<&str>| -> BTreeSet<usize> {
            let is_named = |&at: &usize| words.contains(&*self.parameters[at].name);
            (0..self.parameters.len()).filter(is_named).collect()
        };
        let mut pending: Vec<_> = self
            .predicates
            .iter()
            .map(|(ty, bounds)| [ty, bounds].map(|it| self.written(it)))
            .collect();
        let mut needed = among(words);
        let mut clause = String::new();
        loop {
            let applies = |[ty, bounds]: &[String; 2]| match among(&words_of(ty)) {
                own if own.is_empty() => !among(&words_of(bounds)).is_disjoint(&needed),
                own => own.is_subset(&needed),
            };
            let Some(next) = pending.iter().position(applies) else {
                return (needed.into_iter().collect(), clause);
            };
            let [ty, bounds] = pending.remove(next);
            needed.extend(among(&words_of(&bounds)));
            clause += &format!("{ty}: {bounds},");
        }
    }
}

impl Visit<'_> for Inherited {
    fn visit_type_impl_trait(&mut self, ty: &syn::TypeImplTrait) {
        self.anonymous.push(text_of(&ty.bounds));
        visit::visit_type_impl_trait(self, ty);
    }
}

/// The text for a `Self` that is `ty`, and stands before `next`.
pub fn in_place_of_self(ty: &str, next: &str) -> String {
    if next == "::" { format!("<{ty}>") } else { ty.to_owned() }
}

pub fn words_of(text: &str) -> BTreeSet<&str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bounds_of_needed_parameters_are_kept() {
        let mut generics: Generics =
            syn::parse_str("<'h, Q: Queue<'h>, T: Mul<U> + 'h, U, X, const N: usize>").unwrap();
        generics.where_clause = syn::parse_str("where X: In<'h, T>, f32: Mul<U>, u8: Add<X>").ok();
        let mut inherited = Inherited::default();
        inherited.add(&generics);
        let (needed, clause) = inherited.needed_by(&["T", "N"].into());
        assert_eq!(needed, [1, 2, 4]);
        assert_eq!(clause.replace(' ', ""), "T:Mul<U>+'static,U:,f32:Mul<U>,");
    }
}
