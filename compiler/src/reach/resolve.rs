//! Resolves paths to the items they may name.
//!
//! Where rustc would choose, this answers with every candidate. Keeping too much costs a little
//! time; keeping too little would let a shadowed name take another's place.

use super::syntax::{Path, is_capitalised};
use super::tree::{ItemId, Kind, ROOT, ScopeId, Tree};
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Namespace {
    Type,
    Value,
    Macro,
}

pub const NAMESPACES: [Namespace; 3] = [Namespace::Type, Namespace::Value, Namespace::Macro];

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Target {
    Module(ScopeId),
    /// This item or, if the path goes on, something that belongs to it.
    Item(ItemId),
    /// Something of another crate, by its path from that crate's name.
    External(Path),
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Found {
    pub targets: Vec<Target>,
    /// The imports and modules that the path leads through.
    pub trail: Vec<ItemId>,
}

impl Found {
    pub fn items(&self) -> impl Iterator<Item = ItemId> {
        self.targets.iter().filter_map(|target| match target {
            Target::Item(item) => Some(*item),
            _ => None,
        })
    }

    pub fn merge(&mut self, other: Self) {
        for target in other.targets {
            if !self.targets.contains(&target) {
                self.targets.push(target);
            }
        }
        self.pass(&other.trail);
    }

    fn pass(&mut self, trail: &[ItemId]) {
        for item in trail {
            if !self.trail.contains(item) {
                self.trail.push(*item);
            }
        }
    }
}

impl From<Target> for Found {
    fn from(target: Target) -> Self {
        Self { targets: vec![target], trail: Vec::new() }
    }
}

/// What each glob imports from.
pub type Globs = HashMap<ItemId, Found>;

/// One glob may name a module that another imports, so this repeats until nothing is new.
pub fn resolve_globs(tree: &Tree) -> Globs {
    let mut globs = Globs::new();
    loop {
        let mut changed = false;
        for &glob in tree.scopes.iter().flat_map(|scope| &scope.globs) {
            let found = Resolver::new(tree, &globs).import(glob, Namespace::Type);
            let known = globs.entry(glob).or_default();
            let before = known.targets.len();
            known.merge(found);
            changed |= known.targets.len() > before;
        }
        if !changed {
            return globs;
        }
    }
}

pub struct Resolver<'a> {
    tree: &'a Tree,
    globs: &'a Globs,
    /// The imports being followed, so that a cycle ends.
    following: Vec<ItemId>,
}

impl<'a> Resolver<'a> {
    pub fn new(tree: &'a Tree, globs: &'a Globs) -> Self {
        Self { tree, globs, following: Vec::new() }
    }

    /// What the path of an import names.
    pub fn import(&mut self, import: ItemId, namespace: Namespace) -> Found {
        let item = &self.tree.items[import];
        let Kind::Import(leaf) = &item.kind else { return Found::default() };
        if self.following.contains(&import) {
            return Found::default();
        }
        let from_root = self.tree.invocation.edition == "2015"
            && !matches!(leaf.path.first(), Some(&("self" | "super")));
        self.following.push(import);
        let found = self.path(if from_root { ROOT } else { item.scope }, &leaf.path, namespace);
        self.following.pop();
        found
    }

    pub fn path(&mut self, scope: ScopeId, path: &[&'static str], namespace: Namespace) -> Found {
        let tree = self.tree;
        let Some(&last) = path.last() else { return Found::default() };
        let namespace_of =
            |index| if index + 1 == path.len() { namespace } else { Namespace::Type };
        let start = usize::from(path[0] == "::" && path.len() > 1);
        let mut found: Found = match path[start] {
            name if start == 1 && tree.invocation.edition == "2015" => {
                self.lexical(ROOT, name, namespace_of(1))
            }
            name if start == 1 => self.extern_crate(name),
            "crate" => Target::Module(ROOT).into(),
            "self" => Target::Module(tree.module_of(scope)).into(),
            "super" => self.parent_module(scope).into(),
            name => self.lexical(scope, name, namespace_of(0)),
        };
        for (index, &name) in path.iter().enumerate().skip(start + 1) {
            for target in std::mem::take(&mut found.targets) {
                found.merge(match target {
                    Target::Module(module) if name == "super" => self.parent_module(module).into(),
                    Target::Module(module) => self.member(module, name, namespace_of(index)).0,
                    Target::Item(_) => target.into(),
                    Target::External(path) => {
                        Target::External([&path[..], &[name]].concat()).into()
                    }
                });
            }
        }
        if namespace == Namespace::Macro && (path.len() == 1 || !found.is_external()) {
            // Textual scope is left to rustc: a definition that is not expanded does no harm.
            for &definition in tree.macros.get(last).into_iter().flatten() {
                let home = tree.items[definition].scope;
                if tree.scopes[home].block.is_none()
                    || tree.outwards(scope).any(|outer| outer == home)
                    || tree.has_attribute(definition, "macro_export")
                {
                    found.merge(Target::Item(definition).into());
                }
            }
            for &call in tree.macro_makers.get(last).into_iter().flatten() {
                found.merge(Target::Item(call).into());
            }
        }
        if found.targets.is_empty() { Found::default() } else { found }
    }

    fn parent_module(&self, scope: ScopeId) -> Target {
        let parent = self.tree.scopes[self.tree.module_of(scope)].parent;
        Target::Module(self.tree.module_of(parent.unwrap_or(ROOT)))
    }

    fn lexical(&mut self, scope: ScopeId, name: &'static str, namespace: Namespace) -> Found {
        let mut found = Found::default();
        for scope in self.tree.visible_scopes(scope) {
            let (here, is_certain) = self.member(scope, name, namespace);
            found.merge(here);
            if is_certain {
                return found;
            }
        }
        if namespace == Namespace::Type {
            found.merge(self.extern_crate(name));
        }
        found
    }

    fn extern_crate(&mut self, name: &'static str) -> Found {
        let tree = self.tree;
        let declared = tree.scopes[ROOT].names.get(name).into_iter().flatten().find(|&&item| {
            tree.tokens(item).text(tree.items[item].outline.keyword) == "extern"
                && !self.following.contains(&item)
        });
        if let Some(&declaration) = declared {
            let mut found = self.import(declaration, Namespace::Type);
            found.trail.push(declaration);
            return found;
        }
        let is_crate = matches!(name, "core" | "std" | "alloc" | "proc_macro")
            || tree.invocation.externs.iter().any(|known| known == name);
        if is_crate { Target::External(vec![name]).into() } else { Found::default() }
    }

    /// What `name` is in `scope` itself, and whether that surely hides all else of that name.
    pub fn member(
        &mut self,
        scope: ScopeId,
        name: &'static str,
        namespace: Namespace,
    ) -> (Found, bool) {
        self.search(scope, name, namespace, true, &mut Vec::new())
    }

    fn search(
        &mut self,
        scope: ScopeId,
        name: &'static str,
        namespace: Namespace,
        sees_private: bool,
        visited: &mut Vec<(ScopeId, bool)>,
    ) -> (Found, bool) {
        let (tree, mut found, mut is_certain) = (self.tree, Found::default(), false);
        let is_visible = |&&item: &&ItemId| sees_private || tree.may_be_public(item);
        for &item in tree.scopes[scope].names.get(name).into_iter().flatten().filter(is_visible) {
            let binding = self.binding(item, namespace);
            is_certain |= binding.targets.iter().any(|target| match target {
                Target::Module(_) => true,
                Target::Item(item) => {
                    !matches!(tree.items[*item].kind, Kind::MacroCall | Kind::Import(_))
                }
                Target::External(_) => false,
            });
            found.merge(binding);
        }
        if is_certain {
            return (found, true);
        }
        for glob in tree.scopes[scope].globs.iter().filter(is_visible) {
            let Some(source) = self.globs.get(glob) else { continue };
            for target in &source.targets {
                let imported = match *target {
                    Target::Module(module) => {
                        let sees_private = tree.outwards(scope).any(|outer| outer == module);
                        if visited.contains(&(module, sees_private)) {
                            continue;
                        }
                        visited.push((module, sees_private));
                        self.search(module, name, namespace, sees_private, visited).0
                    }
                    // A variant of an enum, or an item of a module that a macro makes.
                    Target::Item(item) if tree.may_hold(item, name) => target.clone().into(),
                    _ => continue,
                };
                if !imported.targets.is_empty() {
                    found.merge(imported);
                    found.pass(&source.trail);
                    found.pass(&[*glob]);
                }
            }
        }
        (found, false)
    }

    /// What the name of `item` stands for in `namespace`.
    fn binding(&mut self, item: ItemId, namespace: Namespace) -> Found {
        let binds = match (&self.tree.items[item].kind, namespace) {
            (Kind::Import(_), _) if self.following.contains(&item) => false,
            (Kind::Import(_), _) => {
                let mut found = self.import(item, namespace);
                if !found.targets.is_empty() {
                    found.pass(&[item]);
                    return found;
                }
                // An import of something unseen still hides other names.
                NAMESPACES.iter().all(|&other| self.import(item, other).targets.is_empty())
            }
            (&Kind::Module(scope, _), Namespace::Type) => {
                return Found { targets: vec![Target::Module(scope)], trail: vec![item] };
            }
            (Kind::Function | Kind::HostFunction | Kind::Value, Namespace::Value) => true,
            (Kind::Type, Namespace::Value) => self.tree.items[item].outline.body.is_none(),
            (Kind::Type | Kind::Alias | Kind::Trait, Namespace::Type) => true,
            (Kind::MacroCall, Namespace::Type | Namespace::Value) => true,
            _ => false,
        };
        if binds { Target::Item(item).into() } else { Found::default() }
    }
}

impl Found {
    fn is_external(&self) -> bool {
        self.targets.iter().any(|target| matches!(target, Target::External(_)))
    }
}

impl Tree {
    /// False if only the module of `item` and those inside it can see it.
    pub fn may_be_public(&self, item: ItemId) -> bool {
        matches!(self.items[item].kind, Kind::MacroCall)
            || self.tokens(item).text(self.items[item].outline.head) == "pub"
    }

    fn may_hold(&self, id: ItemId, name: &str) -> bool {
        let item = &self.items[id];
        match item.kind {
            Kind::MacroCall if !is_capitalised(name) => {
                self.scopes[item.scope].names.get(name).is_some_and(|items| items.contains(&id))
            }
            Kind::Type => self.tokens(id).words(item.outline.range()).any(|word| word == name),
            _ => is_capitalised(name),
        }
    }
}
