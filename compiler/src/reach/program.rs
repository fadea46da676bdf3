//! The crates whose source is read: the kernel's own, and the dependencies that it may reach.

use std::collections::BTreeSet;
use std::fs;

use super::anchor::Anchor;
use super::expansion::{self, Contexts, Survey};
use super::index::Index;
use super::keep::Kept;
use super::resolve::Resolver;
use super::tree::{Crate, CrateId, File, ItemId, Kind, Tree};
use super::{Library, Plan};
use crate::Error;
use crate::host::{Artifact, Invocation, Unit};

pub struct Program {
    pub(super) tree: Tree,
    pub(super) index: Index,
    /// The dependencies that have been read, or are to be built whole.
    considered: BTreeSet<Artifact>,
}

impl Program {
    pub fn new(invocation: &'static Invocation) -> Result<Self, Error> {
        let mut program = Self {
            tree: Tree::new(invocation),
            index: Index::default(),
            considered: BTreeSet::new(),
        };
        program.read(&invocation.unit)?;
        Ok(program)
    }

    pub(super) fn resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.tree, &self.index.globs)
    }

    /// Reads the dependencies that a kernel may reach and that cannot be built whole: the user's
    /// own, and those that use warplend. Both hold host code beside the rest.
    pub fn read_reached(&mut self, anchor: &Anchor) -> Result<(), Error> {
        loop {
            let crates = self.tree.crates.len();
            for link in Kept::reached_from(self, anchor, &Plan::everything()).links {
                let is_library =
                    matches!(Library::of(link.to), Library::Crate(_)) && !link.to.is_proc_macro;
                if is_library && !self.considered.contains(&link.to) {
                    let unit = Unit::of(link.to, self.tree.invocation)?;
                    if !unit.is_built_whole() {
                        self.read(unit)?;
                    }
                    self.considered.insert(link.to);
                }
            }
            if self.tree.crates.len() == crates {
                return Ok(());
            }
        }
    }

    /// The crate of a dependency, which is read if it has not been. `None` gives the crate being
    /// compiled.
    pub(super) fn crate_of(&mut self, artifact: Option<Artifact>) -> Result<CrateId, Error> {
        let Some(artifact) = artifact else { return Ok(0) };
        let crates = &self.tree.crates;
        let krate = crates.iter().position(|it| it.unit.artifact == Some(artifact));
        let next = crates.len();
        krate
            .map_or_else(|| self.read(Unit::of(artifact, self.tree.invocation)?).map(|()| next), Ok)
    }

    pub fn is_read(&self, artifact: Artifact) -> bool {
        self.tree.crates.iter().any(|it| it.unit.artifact == Some(artifact))
    }

    /// Adds a crate with its macros expanded.
    pub fn read(&mut self, unit: &'static Unit) -> Result<(), Error> {
        let krate = self.tree.crates.len();
        let text = unit.root.as_ref().map(|root| {
            let path = unit.directory.join(root);
            fs::read_to_string(&path).map_err(Error::io("read", &path))
        });
        let path = unit.root.clone().unwrap_or("kernel".into());
        let root = File::new(krate, path, text.transpose()?.unwrap_or_default());
        // A fetched crate sees the GPU's processor in its `cfg`s, as it would if it were built
        // whole. The user's own crates can name the GPU instead.
        let is_portable = unit.artifact.is_some() && unit.is_built_whole();
        let first_item = self.tree.items.len();
        self.add_crate(unit, root, is_portable);

        let has_gpu_definitions = self.has_gpu_definitions(&self.tree.crates[krate].top);
        let items = Survey::items_to_expand(&self.tree, krate);
        if !items.is_empty() {
            let expanded = expansion::expand(&self.tree, krate, &items);
            let Crate { root_file, root_scope, .. } = self.tree.crates[krate];
            self.tree.crates.truncate(krate);
            self.tree.files.truncate(root_file);
            self.tree.scopes.truncate(root_scope);
            self.tree.items.truncate(first_item);
            let (mut files, contexts) = expanded?;
            let root = files.remove(0);
            self.tree.expanded = files;
            self.add_crate(unit, root, is_portable);
            self.tree.expanded.clear();
            self.tree.crates[krate].contexts = contexts;
        }
        self.tree.crates[krate].has_gpu_definitions = has_gpu_definitions;
        self.reindex();
        Ok(())
    }

    /// Whether a condition that is judged for the GPU stands anywhere but in code for run time.
    fn has_gpu_definitions(&self, items: &[ItemId]) -> bool {
        let tree = &self.tree;
        items.iter().any(|&id| {
            let item = &tree.items[id];
            let config = tree.config(tree.items[id].file);
            let tokens = tree.tokens(id);
            let outline = item.outline;
            let is_function = tree.keyword(id) == "fn"
                && !tokens.contains(outline.head..outline.keyword, "const");
            let asks =
                |at: usize| tokens.0[at].text.starts_with("target_") && config.on_gpu(at).is_some();
            let is_container = matches!(item.kind, Kind::Module(..) | Kind::Include(_));
            let own = || match is_container {
                true => std::iter::once(outline.start..outline.head).collect(),
                false => tree.own_ranges(id, outline.range()),
            };
            !is_function && own().into_iter().flatten().any(asks)
                || self.has_gpu_definitions(&item.children)
        })
    }

    pub(super) fn add_crate(&mut self, unit: &'static Unit, root: File, is_portable: bool) {
        let mut conditions = unit.conditions();
        conditions.extend(self.tree.invocation.target_cfg.iter().cloned());
        self.tree.crates.push(Crate {
            unit,
            root_file: self.tree.files.len(),
            root_scope: self.tree.scopes.len(),
            top: Vec::new(),
            conditions,
            is_portable,
            has_gpu_definitions: false,
            contexts: Contexts::default(),
        });
        self.tree.parse(root);
    }

    pub(super) fn reindex(&mut self) {
        self.index = Index::new(&self.tree);
    }
}
