//! Declares a `closure!` for the GPU, at its own place but outside of its function.

use std::collections::BTreeSet;

use super::exports::{Export, SELF};
use super::generics::{Inherited, Parameter, words_of};
use super::paths::{ambiguous, segments, unnameable, unparsed};
use super::signature_types::SignatureTypes;
use super::{Namer, arguments, text_of};
use crate::Error;
use crate::host::Artifact;
use crate::instances::{CLOSURE_MARK, Signature};
use crate::reach::lexer::Tokens;
use crate::reach::resolve::Namespace;
use crate::reach::syntax::{Path, escaped};
use crate::reach::tree::{CrateId, ItemId, ScopeId};

/// Where the argument for one of an export's parameters comes from.
#[derive(Clone, PartialEq)]
pub enum Argument {
    /// It is at this position among those of the function around the closure.
    Inherited(usize),
    /// It is the type of this captured variable, which source cannot name.
    Capture(String),
}

/// An export that lacks only its trait's name.
#[derive(PartialEq)]
struct Draft {
    /// The text from `impl` up to the trait's name.
    head: String,
    /// The text from after the trait's name up to the closure.
    rest: String,
    parameters: Vec<String>,
    arguments: Vec<Argument>,
    self_type: Option<String>,
    /// Two closures mean the same if they have the same text, and see the same scopes.
    text: Vec<String>,
    scopes: Vec<ScopeId>,
}

impl Namer<'_> {
    /// Gives the position of the closure's export, and the arguments of that.
    pub(super) fn closure(&mut self, written: &syn::Path) -> Result<(usize, Vec<String>), Error> {
        let path = segments(written);
        let text = text_of(written);
        let (artifact, signature, all) = self.signature(&path)?;
        let Some(key) = &signature.key else {
            return Err(Error::new(format!(
                "`{}` is a plain closure, which the GPU's build cannot see; write it as `closure!(|..| ..)`",
                signature.ty
            )));
        };
        let krate = self.program.crate_of(artifact)?;
        let marked = [&path[1..path.len() - 1], &[format!("{CLOSURE_MARK}{key}")]].concat();
        let items = self.program.tree.defined_at(krate, &marked);
        let &item = items.first().ok_or_else(|| {
            Error::new(format!(
                "the GPU's build does not see `{}`; move it out of any item that has a `cfg` on the target",
                signature.ty
            ))
        })?;
        self.own_closures.extend(artifact.is_none().then(|| (key.clone(), item)));
        let captures = self.survey.captures.get(&unparsed(&text)).map_or(&[][..], |it| it);
        self.program.tree.check_captures(item, &signature, captures)?;

        let draft = self.draft(krate, item, &signature, &all)?;
        for &other in &items[1..] {
            if self.draft(krate, other, &signature, &all)? != draft {
                let message = "a macro makes this closure several times, with the same text but different meanings, so the GPU's build cannot tell which is which; give each its own function's name, or its own module";
                return Err(self.program.tree.fault(item, None, message.to_owned()));
            }
        }
        let mut values = Vec::new();
        for argument in &draft.arguments {
            let value = match argument {
                &Argument::Inherited(at) => match arguments(written).get(at) {
                    Some(&value) => self.concrete_arguments(&[value])?.pop(),
                    None => None,
                },
                Argument::Capture(name) => {
                    let capture = captures.iter().find(|it| it.name == *name);
                    capture.map(|it| self.name(&it.ty)).transpose()?
                }
            };
            values.push(value.ok_or_else(|| unnameable(&text))?);
        }
        Ok((self.export_closure(item, draft), values))
    }

    /// The closure's crate and its signature, and all the signatures of that crate.
    fn signature(
        &self,
        path: &[String],
    ) -> Result<(Option<Artifact>, Signature, Vec<Signature>), Error> {
        // The MIR calls the body of an `async` function or block a closure too.
        let segment = |text: &String| match text.split_once('#') {
            Some((kind, number)) if kind == "{closure_env" || kind.starts_with("{async") => {
                format!("{{closure#{number}")
            }
            _ => text.clone(),
        };
        let wanted: Vec<_> = path[1..].iter().map(segment).collect();
        let mut found = Vec::new();
        for artifact in self.crates_that_may_define(path)? {
            let all = match artifact {
                Some(artifact) => Signature::all_of(artifact, self.program.tree.invocation)?,
                None => self.survey.signatures.clone(),
            };
            let matching = all.iter().filter(|it| it.path == wanted);
            found.extend(matching.map(|it| (artifact, it.clone(), all.clone())));
        }
        match found.pop() {
            Some(only) if found.is_empty() => Ok(only),
            Some(_) => Err(ambiguous(&path[..path.len() - 1])),
            None => Err(unnameable(&path.join("::"))),
        }
    }

    fn draft(
        &mut self,
        krate: CrateId,
        item: ItemId,
        signature: &Signature,
        all: &[Signature],
    ) -> Result<Draft, Error> {
        let tree = &self.program.tree;
        let inherited = tree.items[item].parent.and_then(|it| Inherited::from(tree, it));
        let mut inherited = inherited.ok_or_else(|| unnameable(&signature.ty))?;
        let mut arguments: Vec<_> =
            (0..inherited.parameters.len()).map(Argument::Inherited).collect();

        let mut types = SignatureTypes { namer: self, krate, inherited: &inherited };
        let mut variables = String::new();
        let mut unnamed = Vec::new();
        let described = types.bound_of(signature).and_then(|bound| {
            for (name, ty) in &signature.captures {
                let ty = match types.bounds_of_unnamed(ty, signature, all)? {
                    Some(bounds) => {
                        let parameter = format!("__WarplendCapture{}", unnamed.len());
                        unnamed.push((parameter.clone(), bounds));
                        arguments.push(Argument::Capture(name.clone()));
                        parameter
                    }
                    None => types.name(ty)?,
                };
                let name = if name == "self" { SELF.to_owned() } else { escaped(name) };
                variables += &format!(
                    "let mut {name}: {ty} = ::core::option::Option::unwrap(::core::option::Option::None);"
                );
            }
            Ok(bound)
        });
        let tree = &self.program.tree;
        let bound = described.map_err(|error| tree.fault(item, None, error.message))?;
        for (parameter, bounds) in unnamed {
            inherited.parameters.push(Parameter::of_type(&parameter));
            inherited.predicates.push((parameter, format!("::core::marker::Copy + {bounds}")));
        }

        let own: BTreeSet<_> = tree.tokens(item).words(tree.items[item].outline.range()).collect();
        let self_type = inherited.self_type.clone().filter(|_| own.contains("Self"));
        let types = format!("{bound} {variables} {}", self_type.as_deref().unwrap_or_default());
        let (needed, mut clause) = inherited.needed_by(&(&own | &words_of(&types)));
        let parameters = || needed.iter().map(|&at| &inherited.parameters[at]);
        let of_types = parameters().filter(|it| it.declaration == it.name);
        clause.extend(of_types.map(|it| format!("{}: 'static,", it.name)));
        let import = inherited.implemented.as_ref().filter(|_| tree.may_call_own_trait(item, &own));
        let import = import.map(|path| format!("use {path} as _;")).unwrap_or_default();

        self.check_unhidden(
            item,
            &format!("{clause} {} {import}", self_type.as_deref().unwrap_or_default()),
        )?;

        let declared: Vec<_> = parameters().map(|it| &*it.declaration).collect();
        let names: Vec<_> = parameters().map(|it| &*it.name).collect();
        Ok(Draft {
            head: format!("impl<{}>", declared.join(",")),
            rest: format!(
                "<{}> for () where {clause} {{ type Is = impl ::core::marker::Copy + 'static + {bound}; #[inline] fn make() -> Self::Is {{ {import} {variables}",
                names.join(",")
            ),
            parameters: parameters().map(|it| it.unbounded.clone()).collect(),
            arguments: needed.iter().map(|&at| arguments[at].clone()).collect(),
            self_type,
            text: tree.text_of_closure(item),
            scopes: tree.scopes_with_items(item),
        })
    }

    /// Text from the header of the function around a closure is written in the function's body,
    /// where an item may hide what it names.
    fn check_unhidden(&self, closure: ItemId, text: &str) -> Result<(), Error> {
        let tree = &self.program.tree;
        let tokens = Tokens::new(text.to_owned());
        let inner = tree.items[closure].scope;
        let outer = tree.items[closure].parent.map_or(inner, |it| tree.items[it].scope);
        let is_hidden = |path: &Path| {
            let [inner, outer] =
                [inner, outer].map(|it| self.program.resolver().path(it, path, Namespace::Type));
            inner.targets != outer.targets
                && (!outer.targets.is_empty() || inner.items().next().is_some())
        };
        let Some((_, path)) = tokens.paths(tokens.all()).find(|(_, it)| is_hidden(it)) else {
            return Ok(());
        };
        let message = format!(
            "`{}` means one thing in a function's bounds and another at a closure in its body, which the GPU's build cannot keep apart; rename the item or the import in the body",
            path.join("::")
        );
        Err(tree.fault(closure, None, message))
    }

    fn export_closure(&mut self, item: ItemId, draft: Draft) -> usize {
        let Draft { head, rest, parameters, self_type, .. } = draft;
        let before = |name: &str| format!("{head} crate::{name}{rest}");
        // One text may stand for closures of several types, which a macro has made.
        let is_known = |it: &Export| it.item == item && it.before == before(&it.name);
        self.exports.iter().position(is_known).unwrap_or_else(|| {
            let name = self.next_export_name();
            let before = before(&name);
            let after = "} }".to_owned();
            self.exports.push(Export {
                item,
                name,
                parameters,
                lifetimes: 0,
                before,
                after,
                self_type,
            });
            self.exports.len() - 1
        })
    }
}
