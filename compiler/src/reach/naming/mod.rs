//! Gives the GPU's build a name for each type in an instance of an open kernel.
//!
//! The types come as text from the host's debug information, which names each by the path of its
//! definition.

mod closure_items;
mod closures;
mod exports;
mod generics;
mod paths;
mod signature_types;

use std::collections::BTreeSet;

use quote::ToTokens;
use syn::{GenericArgument, PathArguments, Type};

use super::Program;
use super::tree::ItemId;
use crate::Error;
use crate::instances::Survey;

pub use exports::{Export, SELF};
pub use generics::in_place_of_self;
pub use paths::label;
use paths::{Definition, is_primitive, parse, segments};

pub struct Namer<'a> {
    program: &'a mut Program,
    survey: &'a Survey,
    pub exports: Vec<Export>,
    /// The names of the other crates that export something.
    pub crates: BTreeSet<&'static str>,
    /// The key and the item of each `closure!` of the crate being compiled that has been met.
    pub own_closures: Vec<(String, ItemId)>,
}

impl<'a> Namer<'a> {
    pub fn new(program: &'a mut Program, survey: &'a Survey) -> Self {
        let (exports, crates, own_closures) = Default::default();
        Self { program, survey, exports, crates, own_closures }
    }

    /// How the root of the crate being compiled names a type.
    pub fn name(&mut self, ty: &str) -> Result<String, Error> {
        self.concrete(&parse(ty)?)
    }

    fn concrete(&mut self, ty: &Type) -> Result<String, Error> {
        match ty {
            Type::Path(named) if named.qself.is_none() => self.concrete_path(&named.path),
            Type::BareFn(_) => Err(Error::new(format!(
                "`{}` is a function, which a kernel cannot take; call it in a closure, as in `closure!(|x| function(x))`",
                label(&text_of(ty))
            ))),
            _ => compound(ty, "'static", &mut |part| self.concrete(part))?
                .ok_or_else(|| paths::unnameable(&text_of(ty))),
        }
    }

    fn concrete_path(&mut self, written: &syn::Path) -> Result<String, Error> {
        let path = segments(written);
        let arguments = arguments(written);
        let (export, arguments) = match &path[..] {
            [name] if is_primitive(name) => return Ok(format!("::core::primitive::{name}")),
            [.., name] if name.starts_with("{closure_env#") => self.closure(written)?,
            _ => {
                let definition = self.definition(&path)?;
                let arguments = self.concrete_arguments(&arguments)?;
                match definition {
                    Definition::Public(path) => {
                        return Ok(format!("{path}<{}>", arguments.join(",")));
                    }
                    Definition::Item(item) => (self.export_type(item)?, arguments),
                }
            }
        };
        let export = &self.exports[export];
        let lifetimes = vec!["'static".to_owned(); export.lifetimes];
        let tree = &mut self.program.tree;
        let root = match tree.crates[tree.crate_of(export.item)].unit.artifact {
            Some(artifact) => {
                let name = tree.alias_of(artifact);
                self.crates.insert(name);
                format!("::{name}")
            }
            None => "crate".to_owned(),
        };
        Ok(export.name_from(&root, &[lifetimes, arguments].concat()))
    }

    fn concrete_arguments(&mut self, arguments: &[&GenericArgument]) -> Result<Vec<String>, Error> {
        let argument = |argument: &&GenericArgument| match argument {
            GenericArgument::Type(ty) => self.concrete(ty),
            value => Ok(text_of(value)),
        };
        arguments.iter().map(argument).collect()
    }
}

/// The text of a type that is made of others, from what `name` gives for those.
fn compound(
    ty: &Type,
    lifetime: &str,
    name: &mut dyn FnMut(&Type) -> Result<String, Error>,
) -> Result<Option<String>, Error> {
    Ok(Some(match ty {
        // Debug information writes no comma in a tuple of one.
        Type::Paren(only) => format!("({},)", name(&only.elem)?),
        Type::Tuple(tuple) => {
            let parts = tuple.elems.iter().map(|it| Ok(name(it)? + ","));
            format!("({})", parts.collect::<Result<String, Error>>()?)
        }
        Type::Array(array) => format!("[{}; {}]", name(&array.elem)?, text_of(&array.len)),
        Type::Slice(slice) => format!("[{}]", name(&slice.elem)?),
        Type::Reference(it) => {
            format!("&{lifetime} {} {}", text_of(&it.mutability), name(&it.elem)?)
        }
        Type::Ptr(it) => {
            format!("*{}{} {}", text_of(&it.const_token), text_of(&it.mutability), name(&it.elem)?)
        }
        _ => return Ok(None),
    }))
}

/// The generic arguments of a path's last segment.
fn arguments(path: &syn::Path) -> Vec<&GenericArgument> {
    match path.segments.last().map(|it| &it.arguments) {
        Some(PathArguments::AngleBracketed(list)) => list.args.iter().collect(),
        _ => Vec::new(),
    }
}

fn text_of(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace('\n', " ")
}
