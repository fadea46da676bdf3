//! What is worked out once for a crate, however many kernels it has.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::external::{Origin, origin};
use super::generated::{self, Generated};
use super::resolve::{self, Globs, Namespace, Resolver, Target};
use super::tree::{File, ItemId, Kind, Tree};
use crate::Invocation;

pub struct Index {
    pub tree: Tree,
    pub globs: Globs,
    pub generated: HashMap<ItemId, Generated>,
    /// The `impl`s that could exist on the GPU, under each type and trait that they join.
    pub impls_of: HashMap<ItemId, Vec<ItemId>>,
    /// The crate's types and traits that an `impl` joins. It matters only if all of them do.
    pub subjects: HashMap<ItemId, Vec<ItemId>>,
    /// The `impl`s of traits whose methods the language or another crate may call.
    pub foreign_trait_impls: Vec<ItemId>,
}

impl Index {
    pub fn of(invocation: &'static Invocation) -> &'static Self {
        static INDEX: OnceLock<Index> = OnceLock::new();
        INDEX.get_or_init(|| Self::new(invocation))
    }

    fn new(invocation: &Invocation) -> Self {
        let path = invocation.root.clone().unwrap_or("kernel".into());
        let text = invocation.root.as_ref().and_then(|root| std::fs::read_to_string(root).ok());
        let mut tree = Tree::parse(invocation.clone(), File::new(path, text.unwrap_or_default()));
        let generated = generated::declare(&mut tree);
        let globs = resolve::resolve_globs(&tree);
        let mut index = Self {
            tree,
            globs,
            generated,
            impls_of: HashMap::new(),
            subjects: HashMap::new(),
            foreign_trait_impls: Vec::new(),
        };
        for id in 0..index.tree.items.len() {
            if matches!(index.tree.items[id].kind, Kind::Impl) {
                index.add_impl(id);
            }
        }
        index
    }

    pub fn resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.tree, &self.globs)
    }

    fn add_impl(&mut self, id: ItemId) {
        let (tokens, outline) = (self.tree.tokens(id), self.tree.items[id].outline);
        let end = outline.body.unwrap_or(outline.end);
        let has_generics = tokens.text(outline.keyword + 1) == "<";
        let start = match has_generics {
            true => {
                tokens.find_in_signature(outline.keyword + 1..end, &[">"]).map_or(end, |at| at + 1)
            }
            false => outline.keyword + 1,
        };
        let end = tokens.find_in_signature(start..end, &["where"]).unwrap_or(end);
        let parameters = (outline.keyword + 2..start)
            .filter(|&at| matches!(tokens.before(at), "<" | "," | "const"));
        let parameters: Vec<_> = parameters.filter_map(|at| tokens.word(at)).collect();
        let mut subjects = Vec::new();
        if self.collect_subjects(id, start..end, &parameters, &mut subjects, 0).is_none() {
            return;
        }
        if tokens.find_in_signature(start..end, &["for"]).is_some() {
            let name = tokens.path(start).0;
            // The device crate gives every type these.
            if matches!(name.last(), Some(&("Pod" | "Zeroable")))
                && !self.tree.invocation.dependencies.contains("bytemuck")
            {
                return;
            }
            let found = self.resolver().path(self.tree.items[id].scope, &name, Namespace::Type);
            if !found.items().any(|item| matches!(self.tree.items[item].kind, Kind::Trait)) {
                self.foreign_trait_impls.push(id);
            }
        }
        subjects.iter().for_each(|&subject| self.impls_of.entry(subject).or_default().push(id));
        self.subjects.insert(id, subjects);
    }

    /// `None` if the tokens name something that the GPU lacks.
    fn collect_subjects(
        &self,
        item: ItemId,
        range: std::ops::Range<usize>,
        parameters: &[&str],
        subjects: &mut Vec<ItemId>,
        depth: usize,
    ) -> Option<()> {
        let (tree, tokens) = (&self.tree, self.tree.tokens(item));
        for (_, path) in tokens.paths(range).filter(|(_, path)| !parameters.contains(&path[0])) {
            let found = self.resolver().path(tree.items[item].scope, &path, Namespace::Type);
            if found.targets.is_empty() && matches!(path[..], ["Vec" | "String" | "Box"]) {
                return None;
            }
            for target in found.targets {
                match target {
                    Target::External(path)
                        if origin(&tree.invocation, &path) == Origin::Missing =>
                    {
                        return None;
                    }
                    Target::Item(alias)
                        if matches!(tree.items[alias].kind, Kind::Alias) && depth < 16 =>
                    {
                        let range = tree.items[alias].outline.range();
                        let value = tree
                            .tokens(alias)
                            .find_in_signature(range.clone(), &["="])
                            .unwrap_or(range.end);
                        self.collect_subjects(alias, value..range.end, &[], subjects, depth + 1)?;
                    }
                    Target::Item(subject)
                        if matches!(
                            tree.items[subject].kind,
                            Kind::Type | Kind::Trait | Kind::MacroCall
                        ) =>
                    {
                        subjects.push(subject)
                    }
                    _ => {}
                }
            }
        }
        Some(())
    }
}
