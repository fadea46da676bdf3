//! Resolves paths to the items they may name.
//!
//! Where rustc would choose, this answers with every candidate. Keeping too much costs a little
//! time; keeping too little would let a shadowed name take another's place.

use std::collections::{BTreeSet, HashMap};

use super::expansion::DOLLAR_CRATE;
use super::external::{External, Library};
use super::tree::{CrateId, ItemId, Kind, ScopeId, Tree};
use crate::host::{Artifact, Unit};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Namespace {
    Type,
    Value,
}

pub const NAMESPACES: [Namespace; 2] = [Namespace::Type, Namespace::Value];

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Target {
    Module(ScopeId),
    /// This item or, if the path goes on, something that belongs to it.
    Item(ItemId),
    External(External),
}

/// A name by which one crate knows another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Link {
    pub from: CrateId,
    pub name: &'static str,
    pub to: Artifact,
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Found {
    pub targets: Vec<Target>,
    /// The imports and modules that the path leads through.
    pub trail: BTreeSet<ItemId>,
    /// The steps that it takes from one crate to another.
    pub links: BTreeSet<Link>,
}

impl Found {
    pub fn items(&self) -> impl Iterator<Item = ItemId> {
        self.targets.iter().filter_map(|target| match target {
            Target::Item(item) => Some(*item),
            _ => None,
        })
    }

    pub fn externals(&self) -> impl Iterator<Item = &External> {
        self.targets.iter().filter_map(|target| match target {
            Target::External(external) => Some(external),
            _ => None,
        })
    }

    pub fn merge(&mut self, other: Self) {
        self.pass(&other);
        for target in other.targets {
            if !self.targets.contains(&target) {
                self.targets.push(target);
            }
        }
    }

    fn pass(&mut self, other: &Self) {
        self.trail.extend(&other.trail);
        self.links.extend(&other.links);
    }
}

impl From<Target> for Found {
    fn from(target: Target) -> Self {
        Self { targets: vec![target], ..Self::default() }
    }
}

/// What each glob imports from.
pub type Globs = HashMap<ItemId, Found>;

/// Resolves all globs. One may name a module that another imports, so this repeats until nothing is
/// new.
pub fn resolve_globs(tree: &Tree) -> Globs {
    let mut globs = Globs::new();
    loop {
        let mut changed = false;
        for &glob in tree.scopes.iter().flat_map(|scope| &scope.globs) {
            let mut found = Resolver::new(tree, &globs).import(glob, Namespace::Type);
            // A guess about another library's glob could otherwise grow without end.
            found.targets.retain(|it| !matches!(it, Target::External(it) if it.path.len() > 8));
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

/// A search for one name through a scope and its globs.
struct Search {
    name: &'static str,
    namespace: Namespace,
    visited: Vec<(ScopeId, bool)>,
    /// What the name would be if it came from one of the libraries whose globs were passed.
    guesses: Found,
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
        let krate = &self.tree.crates[self.tree.crate_of(import)];
        let from_root =
            krate.unit.edition == "2015" && !matches!(leaf.path.first(), Some(&("self" | "super")));
        self.following.push(import);
        let scope = if from_root { krate.root_scope } else { item.scope };
        let found = self.path(scope, &leaf.path, namespace);
        self.following.pop();
        found
    }

    pub fn path(&mut self, scope: ScopeId, path: &[&'static str], namespace: Namespace) -> Found {
        let tree = self.tree;
        let krate = tree.scopes[scope].krate;
        let root = tree.crates[krate].root_scope;
        let namespace_of =
            |index| if index + 1 == path.len() { namespace } else { Namespace::Type };
        let (mut found, rest): (Found, _) = match *path {
            [] => return Found::default(),
            ["extern", name, ..] => (self.dependency(krate, name), 2),
            ["::", name, ..] if tree.crates[krate].unit.edition == "2015" => {
                (self.lexical(root, name, namespace_of(1)), 2)
            }
            ["::", name, ..] => (self.extern_prelude(krate, name), 2),
            ["crate", ..] => (Target::Module(root).into(), 1),
            ["self", ..] => (Target::Module(tree.module_of(scope)).into(), 1),
            ["super", ..] => (self.parent_module(scope).into(), 1),
            [name, ..] => (self.lexical(scope, name, namespace_of(0)), 1),
        };
        for (index, &name) in path.iter().enumerate().skip(rest) {
            for target in std::mem::take(&mut found.targets) {
                found.merge(match target {
                    Target::Module(module) if name == "super" => self.parent_module(module).into(),
                    Target::Module(module) => self.member(module, name, namespace_of(index)),
                    Target::Item(_) => target.into(),
                    Target::External(external) => Target::External(external.member(name)).into(),
                });
            }
        }
        if found.targets.is_empty() { Found::default() } else { found }
    }

    fn parent_module(&self, scope: ScopeId) -> Target {
        let module = self.tree.module_of(scope);
        Target::Module(self.tree.module_of(self.tree.scopes[module].parent.unwrap_or(module)))
    }

    fn lexical(&mut self, scope: ScopeId, name: &'static str, namespace: Namespace) -> Found {
        let mut found = Found::default();
        for scope in self.tree.visible_scopes(scope) {
            let (here, is_certain) = self.search(scope, true, &mut Search::new(name, namespace));
            found.merge(here);
            if is_certain {
                return found;
            }
        }
        if namespace == Namespace::Type {
            found.merge(self.extern_prelude(self.tree.scopes[scope].krate, name));
        }
        found
    }

    /// What follows `module::`. A name that no source shows must come from a library's glob.
    fn member(&mut self, module: ScopeId, name: &'static str, namespace: Namespace) -> Found {
        let mut search = Search::new(name, namespace);
        let (found, _) = self.search(module, true, &mut search);
        if !found.targets.is_empty() || search.guesses.targets.is_empty() {
            return found;
        }
        let is_shown =
            |other| !self.search(module, true, &mut Search::new(name, other)).0.targets.is_empty();
        if NAMESPACES.into_iter().any(is_shown) { found } else { search.guesses }
    }

    /// The crates that every module sees: its dependencies, and each `extern crate` of its root.
    fn extern_prelude(&mut self, krate: CrateId, name: &'static str) -> Found {
        let tree = self.tree;
        let named = tree.scopes[tree.crates[krate].root_scope].names.get(name);
        let is_declaration =
            |&&item: &&ItemId| tree.keyword(item) == "extern" && !self.following.contains(&item);
        match named.into_iter().flatten().find(is_declaration) {
            Some(&declaration) => self.binding(declaration, Namespace::Type),
            None => self.dependency(krate, name),
        }
    }

    fn dependency(&self, krate: CrateId, name: &'static str) -> Found {
        let external = |root| Target::External(External { root, path: vec![name] });
        let unit = self.tree.crates[krate].unit;
        let artifact = match (name, name.strip_prefix(DOLLAR_CRATE)) {
            ("core", _) => return external(Library::Core).into(),
            ("std" | "alloc", _) => return external(Library::Std).into(),
            ("__warplend", _) => return external(Library::Runtime).into(),
            _ if self.tree.aliases.contains_key(name) => self.tree.aliases.get(name).copied(),
            (_, Some(own_name)) => self.nearest(unit, own_name),
            _ => unit.externs.iter().find(|(known, _)| known == name).map(|&(_, it)| it),
        };
        let Some(to) = artifact else { return Found::default() };
        let read = self.tree.crates.iter().find(|it| it.unit.artifact == Some(to));
        let target =
            read.map_or_else(|| external(Library::of(to)), |it| Target::Module(it.root_scope));
        Found { links: [Link { from: krate, name, to }].into(), ..target.into() }
    }

    /// The crate that a `$crate` stood for, of which the expansion gives only the name. It may be
    /// an indirect dependency. Two that are equally near give none, and so a build error.
    fn nearest(&self, unit: &Unit, name: &str) -> Option<Artifact> {
        let direct = |unit: &Unit| unit.externs.iter().map(|&(_, it)| it).collect::<Vec<_>>();
        let mut level = BTreeSet::from_iter(direct(unit));
        while !level.is_empty() {
            match level.iter().filter(|it| it.name() == name).collect::<Vec<_>>()[..] {
                [] => {}
                [&only] => return Some(only),
                _ => return None,
            }
            // The device crate needs no search, and the runtime's record may not be written yet.
            let runtime = level.iter().find(|it| it.name() == "warplend");
            if let Some(&runtime) = runtime.filter(|_| name == "warplend_device") {
                return Some(runtime);
            }
            let libraries = level.iter().filter(|it| !it.is_proc_macro);
            let units = libraries.filter_map(|&it| Unit::of(it, self.tree.invocation).ok());
            level = units.flat_map(direct).collect();
        }
        None
    }

    /// What the name is in `scope` itself, and whether that surely hides all else of that name.
    fn search(&mut self, scope: ScopeId, sees_private: bool, search: &mut Search) -> (Found, bool) {
        let tree = self.tree;
        let is_visible = |&&item: &&ItemId| sees_private || tree.may_be_public(item);
        let mut found = Found::default();
        for &item in
            tree.scopes[scope].names.get(search.name).into_iter().flatten().filter(is_visible)
        {
            found.merge(self.binding(item, search.namespace));
        }
        let is_certain = found.targets.iter().any(|target| match target {
            Target::Module(_) => true,
            // A path that ends in an enum's variant may be in either namespace.
            Target::Item(item) => {
                tree.items[*item].name == search.name
                    && !matches!(tree.items[*item].kind, Kind::Import(_))
            }
            Target::External(_) => false,
        });
        if is_certain {
            return (found, true);
        }
        for &glob in tree.scopes[scope].globs.iter().filter(is_visible) {
            let Some(source) = self.globs.get(&glob) else { continue };
            let guessed = search.guesses.targets.len();
            let mut imported = Found::default();
            for target in &source.targets {
                match *target {
                    Target::Module(module) => {
                        let sees_private = tree.outwards(scope).any(|outer| outer == module);
                        if !search.visited.contains(&(module, sees_private)) {
                            search.visited.push((module, sees_private));
                            imported.merge(self.search(module, sees_private, search).0);
                        }
                    }
                    Target::Item(item) if may_have_variant(tree, item, search.name) => {
                        imported.merge(target.clone().into());
                    }
                    Target::Item(_) => {}
                    Target::External(ref external) => {
                        search.guesses.merge(Target::External(external.member(search.name)).into());
                    }
                }
            }
            if search.guesses.targets.len() > guessed {
                search.guesses.pass(source);
                search.guesses.trail.insert(glob);
            }
            if !imported.targets.is_empty() {
                found.merge(imported);
                found.pass(source);
                found.trail.insert(glob);
            }
        }
        (found, false)
    }

    /// What the name of `item` stands for in `namespace`.
    fn binding(&mut self, item: ItemId, namespace: Namespace) -> Found {
        let through = |mut found: Found| {
            found.trail.insert(item);
            found
        };
        let binds = match (&self.tree.items[item].kind, namespace) {
            (Kind::Import(_), _) if self.following.contains(&item) => false,
            (Kind::Import(_), _) => {
                let found = self.import(item, namespace);
                // All that such a crate exports are macros.
                let is_macro =
                    |it: &External| matches!(it.root, Library::Crate(it) if it.is_proc_macro);
                if found.externals().any(is_macro) {
                    return Found::default();
                } else if !found.targets.is_empty() {
                    return through(found);
                }
                // An import of something unseen, such as `u32`, still hides other names.
                NAMESPACES.iter().all(|&other| self.import(item, other).targets.is_empty())
                    && !self.tree.imports_macro(item)
            }
            (&Kind::Module(scope, _), Namespace::Type) => {
                return through(Target::Module(scope).into());
            }
            (Kind::Function | Kind::HostFunction | Kind::Value, Namespace::Value) => true,
            (Kind::Type, Namespace::Value) => self.tree.items[item].outline.body.is_none(),
            (Kind::Type | Kind::Alias | Kind::Trait, Namespace::Type) => true,
            _ => false,
        };
        if binds { Target::Item(item).into() } else { Found::default() }
    }
}

impl Search {
    fn new(name: &'static str, namespace: Namespace) -> Self {
        Self { name, namespace, visited: Vec::new(), guesses: Found::default() }
    }
}

fn may_have_variant(tree: &Tree, id: ItemId, name: &str) -> bool {
    match tree.items[id].kind {
        Kind::Type => tree.tokens(id).words(tree.items[id].outline.range()).any(|it| it == name),
        _ => true,
    }
}

impl Tree {
    /// Whether an import that leads to no item has the name of a `macro_rules!`.
    fn imports_macro(&self, import: ItemId) -> bool {
        let Kind::Import(leaf) = &self.items[import].kind else { return false };
        leaf.path.last().is_some_and(|name| self.macros.contains(name))
    }
}
