//! Lets any crate name a type or a closure, wherever that is declared.
//!
//! The root of its crate gets a trait, whose one `impl` stands beside the item and gives it as an
//! associated type. No name that the user's code sees is added or changed.

use syn::{DeriveInput, GenericParam};

use super::{Namer, paths, text_of};
use crate::Error;
use crate::reach::tree::ItemId;

/// The name that a closure's `self` gets.
pub const SELF: &str = "__warplend_self";

pub struct Export {
    pub item: ItemId,
    /// The name of its trait.
    pub name: String,
    /// The parameters of its trait, with no bounds.
    pub(super) parameters: Vec<String>,
    /// How many of those are lifetimes.
    pub(super) lifetimes: usize,
    /// What is written before the item, or before the body of a closure's item.
    pub before: String,
    /// What is written after the item.
    pub after: String,
    /// What a closure's `Self` stands for.
    pub self_type: Option<String>,
}

impl Export {
    /// For the root of its crate.
    pub fn declaration(&self) -> String {
        let name = &self.name;
        let parameters = self.parameters.join(",");
        format!(
            "pub trait {name}<{parameters}> {{ type Is; fn make() -> Self::Is {{ loop {{}} }} }}"
        )
    }

    /// The type, for a crate that knows this one as `root`.
    pub(super) fn name_from(&self, root: &str, arguments: &[String]) -> String {
        format!("<() as {root}::{}<{}>>::Is", self.name, arguments.join(","))
    }
}

/// A generic parameter as an export's trait declares it.
pub(super) fn unbounded(parameter: &GenericParam) -> String {
    match parameter {
        GenericParam::Lifetime(it) => text_of(&it.lifetime),
        GenericParam::Type(it) => format!("{}: ?::core::marker::Sized", it.ident),
        GenericParam::Const(it) => format!("const {}: {}", it.ident, text_of(&it.ty)),
    }
}

impl Namer<'_> {
    pub(super) fn next_export_name(&self) -> String {
        format!("__WarplendExport{}", self.exports.len())
    }

    /// Exports a type unless that has been done, and gives its position among the exports.
    pub(super) fn export_type(&mut self, item: ItemId) -> Result<usize, Error> {
        if let Some(known) = self.exports.iter().position(|it| it.item == item) {
            return Ok(known);
        }
        let tree = &self.program.tree;
        let outline = tree.items[item].outline;
        let parsed = syn::parse_str(&tree.tokens(item).source(outline.head..outline.end));
        let DeriveInput { ident, generics, .. } =
            parsed.map_err(|_| paths::unnameable(tree.items[item].name))?;
        let (parameters, arguments, bounds) = generics.split_for_impl();
        let name = self.next_export_name();
        let arguments = text_of(&arguments);
        let after = format!(
            "impl{} crate::{name}{arguments} for () {} {{ type Is = {ident}{arguments}; }}",
            text_of(&parameters),
            text_of(&bounds)
        );
        self.exports.push(Export {
            item,
            name,
            parameters: generics.params.iter().map(unbounded).collect(),
            lifetimes: generics.lifetimes().count(),
            before: String::new(),
            after,
            self_type: None,
        });
        Ok(self.exports.len() - 1)
    }
}
