//! Follows a kernel's paths to every item that it may use.
//!
//! Types are unknown here, so a method is kept if its type is and its name is mentioned anywhere.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::anchor::Anchor;
use super::external::{Origin, may_be_trait, origin};
use super::index::Index;
use super::lexer::{Class, Tokens};
use super::resolve::{Found, NAMESPACES, Namespace, Target};
use super::syntax::Path;
use super::tree::{ItemId, Kind, ScopeId, Tree};

#[derive(Default)]
pub struct Kept {
    pub items: BTreeSet<ItemId>,
    pub uses_dependencies: bool,
    /// The code asks for its own file or line, so those must be the real ones.
    pub needs_true_lines: bool,
}

struct Walk<'a> {
    index: &'a Index,
    tree: &'a Tree,
    /// The kernel, if the source shows it, and the items around it. Their code is not kept.
    around: Vec<ItemId>,
    kept: Kept,
    pending: Vec<ItemId>,
    /// Every word in kept code.
    words: HashSet<&'static str>,
    /// The scopes whose traits and globs kept code sees.
    scopes: BTreeSet<ScopeId>,
    /// The traits and `impl`s whose members may be needed.
    containers: BTreeSet<ItemId>,
    resolved: HashSet<(ScopeId, Path, Namespace)>,
    expanded: HashSet<(ScopeId, ItemId)>,
}

impl Kept {
    pub fn reached_from(index: &Index, anchor: &Anchor) -> Self {
        let tree = &index.tree;
        let parent = |&item: &ItemId| tree.items[item].parent;
        let around = std::iter::successors(anchor.item.as_ref().and_then(parent), parent);
        let around = around
            .filter(|&item| {
                matches!(tree.items[item].kind, Kind::Function | Kind::HostFunction | Kind::Value)
            })
            .collect();
        let (kept, pending, words, scopes, containers, resolved, expanded) = Default::default();
        let mut walk = Walk {
            index,
            tree,
            around,
            kept,
            pending,
            words,
            scopes,
            containers,
            resolved,
            expanded,
        };
        if let Some(kernel) = anchor.kernel() {
            walk.kept.items.insert(kernel);
            walk.follow_code(kernel);
        }
        if anchor.item.is_some() {
            for file in anchor.detached.iter().chain([&anchor.glue]) {
                walk.scan(&file.tokens, file.tokens.all(), &|_| anchor.scope);
            }
        } else {
            let mut words =
                anchor.detached.iter().flat_map(|file| file.tokens.words(file.tokens.all()));
            walk.kept.uses_dependencies =
                words.any(|word| tree.invocation.dependencies.contains(word));
        }
        loop {
            while let Some(item) = walk.pending.pop() {
                walk.follow(item);
            }
            walk.keep_implicit();
            if walk.pending.is_empty() {
                break;
            }
        }
        walk.kept.needs_true_lines |= walk.words.contains("Location");
        walk.kept
    }
}

impl Walk<'_> {
    fn keep(&mut self, item: ItemId) {
        if !self.around.contains(&item)
            && !matches!(self.tree.items[item].kind, Kind::Inactive)
            && self.kept.items.insert(item)
        {
            self.pending.push(item);
        }
    }

    fn keep_found(&mut self, found: &Found, scope: ScopeId) {
        found.trail.iter().for_each(|&item| self.keep(item));
        for target in &found.targets {
            match *target {
                Target::Item(item) => {
                    self.keep(item);
                    // The paths in a macro mean what they do where it is called.
                    let definition = &self.tree.items[item];
                    if matches!(definition.kind, Kind::MacroDefinition)
                        && self.expanded.insert((scope, item))
                    {
                        self.scan(
                            self.tree.tokens(item),
                            definition.outline.keyword + 3..definition.outline.end,
                            &|_| scope,
                        );
                    }
                }
                Target::External(ref path) => {
                    self.kept.uses_dependencies |=
                        origin(&self.tree.invocation, path) == Origin::Dependency
                }
                Target::Module(_) => {}
            }
        }
    }

    fn follow(&mut self, id: ItemId) {
        let (tree, item) = (self.tree, &self.tree.items[id]);
        if let Some(container) = tree.container(id) {
            self.keep(container);
        }
        match &item.kind {
            Kind::Import(leaf) => {
                let namespaces = if leaf.name == "*" { &NAMESPACES[..1] } else { &NAMESPACES };
                for &namespace in namespaces {
                    let found = self.index.resolver().import(id, namespace);
                    self.keep_found(&found, item.scope);
                }
            }
            Kind::Impl | Kind::Trait | Kind::Foreign => {
                self.scan(
                    tree.tokens(id),
                    item.outline.keyword..item.outline.body.unwrap_or(item.outline.end),
                    &|_| item.scope,
                );
                self.containers.extend((!matches!(item.kind, Kind::Foreign)).then_some(id));
            }
            Kind::Function | Kind::Value | Kind::Type | Kind::Alias | Kind::MacroCall => {
                self.follow_code(id)
            }
            _ => {}
        }
    }

    fn follow_code(&mut self, id: ItemId) {
        let (tree, item) = (self.tree, &self.tree.items[id]);
        for range in tree.own_ranges(id, item.outline.head..item.outline.end) {
            self.scan(tree.tokens(id), range, &|at| tree.scope_at(id, at));
        }
        item.children.iter().for_each(|&child| self.keep(child));
        self.kept.uses_dependencies |=
            matches!(item.kind, Kind::Type) && tree.invocation.dependencies.contains("bytemuck");
    }

    fn scan(&mut self, tokens: &Tokens, range: Range<usize>, scope_at: &dyn Fn(usize) -> ScopeId) {
        self.words.extend(tokens.words(range.clone()));
        for (at, path) in tokens.paths(range.clone()) {
            let after = tokens.path(at).1;
            let is_macro = tokens.text(after) == "!" && tokens.is(after + 1, Class::Open);
            self.kept.needs_true_lines |=
                is_macro && matches!(path.last(), Some(&("line" | "file" | "dbg")));
            match tokens.text(after) {
                _ if is_macro => self.resolve(scope_at(at), path, &[Namespace::Macro]),
                // A field or a variable that is being declared.
                ":" if path.len() == 1 => {}
                // A macro may be passed to another by name.
                _ if self.tree.macros.contains_key(path[0]) => {
                    self.resolve(scope_at(at), path, &NAMESPACES)
                }
                _ => self.resolve(scope_at(at), path, &[Namespace::Type, Namespace::Value]),
            }
        }
        for at in range.clone() {
            match tokens.text(at) {
                "use" => {
                    let end = tokens.find(at..range.end, &[";"]).unwrap_or(at + 1);
                    tokens
                        .leaves(at + 1..end, &[])
                        .into_iter()
                        .for_each(|leaf| self.resolve(scope_at(at), leaf.path, &NAMESPACES));
                }
                // A format string may name a constant.
                text if text.ends_with(['"', '#']) => {
                    let names =
                        text.split('{').skip(1).filter_map(|rest| rest.split(['}', ':']).next());
                    names.for_each(|name| {
                        self.resolve(scope_at(at), vec![name], &[Namespace::Value])
                    });
                }
                _ => {}
            }
        }
    }

    fn resolve(&mut self, scope: ScopeId, path: Path, namespaces: &[Namespace]) {
        self.scopes.extend(self.tree.visible_scopes(scope));
        for &namespace in namespaces {
            if self.resolved.insert((scope, path.clone(), namespace)) {
                let found = self.index.resolver().path(scope, &path, namespace);
                self.keep_found(&found, scope);
            }
        }
    }

    /// Keeps what no path names: traits in scope, `impl`s, and their members.
    fn keep_implicit(&mut self) {
        let (index, tree) = (self.index, self.tree);
        let mut seen = BTreeSet::new();
        while let Some(&scope) = self.scopes.difference(&seen).next() {
            seen.insert(scope);
            tree.scopes[scope].globs.iter().for_each(|&glob| self.consider_glob(glob));
            tree.scopes[scope]
                .method_sources
                .iter()
                .for_each(|&source| self.consider_trait(source));
        }
        let joined = self.kept.items.iter().filter_map(|item| index.impls_of.get(item)).flatten();
        let joined: Vec<_> = joined
            .filter(|id| index.subjects[id].iter().all(|subject| self.kept.items.contains(subject)))
            .copied()
            .collect();
        for id in joined {
            let (tokens, outline) = (tree.tokens(id), tree.items[id].outline);
            if tokens
                .find_in_signature(outline.keyword..outline.body.unwrap_or(outline.end), &["for"])
                .is_some()
            {
                self.keep(id);
            }
            self.containers.insert(id);
        }
        for container in self.containers.clone() {
            let keeps_all = index.foreign_trait_impls.contains(&container);
            for &member in &tree.items[container].children {
                let name = tree.items[member].name;
                match tree.items[member].kind {
                    // What a macro makes in one place must be kept in the trait and all its impls.
                    Kind::MacroCall => self.keep(member),
                    _ if keeps_all || self.words.contains(name) => self.keep(member),
                    _ => {}
                }
            }
        }
        let is_subject = |&item: &ItemId| {
            matches!(tree.items[item].kind, Kind::Type | Kind::Trait | Kind::Alias)
        };
        let mut names: HashSet<_> = self
            .kept
            .items
            .iter()
            .copied()
            .filter(is_subject)
            .map(|item| tree.items[item].name)
            .collect();
        names.extend(
            self.kept
                .items
                .iter()
                .filter_map(|item| index.generated.get(item))
                .flat_map(|it| &it.names)
                .filter(|name| super::syntax::is_capitalised(name)),
        );
        for (&call, generated) in &index.generated {
            if generated.implemented.iter().any(|word| names.contains(word)) {
                self.keep(call);
            }
        }
    }

    fn consider_glob(&mut self, glob: ItemId) {
        for target in self.index.globs.get(&glob).into_iter().flat_map(|found| &found.targets) {
            match target {
                Target::Module(module) => _ = self.scopes.insert(*module),
                Target::External(path)
                    if origin(&self.tree.invocation, path) != Origin::Missing => {}
                _ => continue,
            }
            self.keep(glob);
        }
    }

    fn consider_trait(&mut self, source: ItemId) {
        let tree = self.tree;
        if self.kept.items.contains(&source) {
            return;
        }
        let found = match tree.items[source].kind {
            Kind::Trait => Target::Item(source).into(),
            _ => self.index.resolver().import(source, Namespace::Type),
        };
        let is_called = |target: &Target| match target {
            Target::Item(id) if matches!(tree.items[*id].kind, Kind::Trait) => {
                let is_used = |&member: &ItemId| {
                    matches!(tree.items[member].kind, Kind::MacroCall)
                        || self.words.contains(tree.items[member].name)
                };
                tree.items[*id].children.iter().any(is_used)
            }
            Target::Item(id) => self
                .index
                .generated
                .get(id)
                .is_some_and(|it| it.names.iter().any(|name| self.words.contains(name))),
            Target::External(path) => may_be_trait(&tree.invocation, path),
            Target::Module(_) => false,
        };
        if found.targets.iter().any(is_called) {
            self.keep(source);
        }
    }
}
