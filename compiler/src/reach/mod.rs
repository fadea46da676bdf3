//! Finds the source that a kernel reaches, and makes a crate of it for the GPU.
//!
//! The user's crate is read once into a [`Tree`](tree::Tree). For each kernel, `keep` follows its
//! paths, and `render` writes out what was kept. Kept code that does not compile for the GPU is
//! taken out again by `repair`, and is an error only if the kernel really uses it.

mod anchor;
mod attributes;
mod config;
mod external;
mod generated;
mod index;
mod keep;
pub(crate) mod lexer;
mod parse;
mod render;
mod repair;
mod resolve;
mod source;
mod syntax;
mod tree;

use std::collections::BTreeMap;

use crate::{Error, Invocation, Request};
use anchor::Anchor;
use index::Index;
use keep::Kept;
use repair::Repair;
use tree::ItemId;

pub use source::Source;

/// What one kernel needs of the crate.
pub struct Selection<'a> {
    index: &'static Index,
    request: &'a Request,
    anchor: Anchor,
    kept: Kept,
    repairs: BTreeMap<ItemId, Repair>,
}

impl<'a> Selection<'a> {
    pub fn new(invocation: &'static Invocation, request: &'a Request) -> Result<Self, Error> {
        let index = Index::of(invocation);
        let anchor = Anchor::find(&index.tree, request)?;
        let kept = Kept::reached_from(index, &anchor);
        let mut selection = Self { index, request, anchor, kept, repairs: BTreeMap::new() };
        selection.foresee_repairs();
        Ok(selection)
    }

    pub fn uses_dependencies(&self) -> bool {
        self.kept.uses_dependencies
    }
}
