//! Follows a kernel's paths to every item that it may use.
//!
//! Types are unknown here, so a member is kept if its type is and its name is mentioned anywhere.
//! That also keeps a trait and its `impl`s in step: each has the member, or none has.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::anchor::Anchor;
use super::external::{Library, is_in_std_prelude};
use super::lexer::Tokens;
use super::repair::Level;
use super::resolve::{Found, Link, NAMESPACES, Namespace, Resolver, Target};
use super::syntax::{Path, is_capitalised};
use super::tree::{ItemId, Kind, ScopeId, Tree};
use super::{Plan, Program};

#[derive(Default)]
pub struct Kept {
    pub items: BTreeSet<ItemId>,
    pub links: BTreeSet<Link>,
    /// The optional libraries that kept code names.
    pub libraries: BTreeSet<Library>,
    /// The libraries that are not built, but whose absence might change what kept code means.
    pub missed: BTreeSet<Library>,
    /// Imports that kept code sees, of globs or maybe traits that the GPU's build lacks. Only the
    /// host's compiler can tell whether they are used.
    pub doubtful: BTreeSet<ItemId>,
    /// Every word in kept code.
    pub words: HashSet<&'static str>,
    /// The words that follow a `.` or a `::`.
    pub members: HashSet<&'static str>,
    /// The code asks for its own file or line, so those must be the real ones.
    pub needs_true_lines: bool,
}

struct Walk<'a> {
    program: &'a Program,
    tree: &'a Tree,
    plan: &'a Plan,
    /// Follows only the paths that surely name an item, and guesses at no method.
    is_strict: bool,
    kept: Kept,
    pending: Vec<ItemId>,
    /// The scopes whose traits and globs kept code sees, and whether it does so from another crate.
    scopes: BTreeSet<(ScopeId, bool)>,
    /// The traits and `impl`s whose members may be needed.
    containers: BTreeSet<ItemId>,
    resolved: HashSet<(ScopeId, Path, Namespace)>,
}

impl Kept {
    pub fn reached_from(program: &Program, anchor: &Anchor, plan: &Plan) -> Self {
        let mut walk = Walk::new(program, plan, false);
        walk.start_at(anchor);
        loop {
            walk.follow_pending();
            walk.keep_traits_in_scope();
            walk.keep_impls();
            if walk.pending.is_empty() {
                break;
            }
        }
        walk.kept.needs_true_lines |= walk.kept.words.contains("Location");
        walk.kept
    }

    /// The optional libraries that a kernel, or some `items` that it reaches, surely use.
    pub fn surely_needed(
        program: &Program,
        anchor: &Anchor,
        items: &[ItemId],
    ) -> BTreeSet<Library> {
        let plan = Plan::everything();
        let mut walk = Walk::new(program, &plan, true);
        walk.start_at(anchor);
        items.iter().for_each(|&item| walk.keep(item));
        walk.follow_pending();
        walk.kept.libraries
    }
}

impl<'a> Walk<'a> {
    fn new(program: &'a Program, plan: &'a Plan, is_strict: bool) -> Self {
        let (kept, pending, scopes, containers, resolved) = Default::default();
        Self {
            program,
            tree: &program.tree,
            plan,
            is_strict,
            kept,
            pending,
            scopes,
            containers,
            resolved,
        }
    }

    fn resolver(&self) -> Resolver<'a> {
        self.program.resolver()
    }

    fn start_at(&mut self, anchor: &Anchor) {
        let tree = self.tree;
        anchor.kernel.iter().for_each(|&it| self.follow_code(it, tree.items[it].outline.end));
        let scope = anchor.kernel.map_or(tree.crates[0].root_scope, |it| tree.items[it].scope);
        self.scan(&anchor.glue, anchor.glue.all(), &|_| scope);
        anchor.roots.iter().for_each(|&root| self.keep(root));
        for export in &anchor.exports {
            let scope = tree.items[export.item].scope;
            for text in [&export.before, &export.after].into_iter().chain(&export.self_type) {
                let tokens = Tokens::new(text.clone());
                self.scan(&tokens, tokens.all(), &|_| scope);
            }
        }
    }

    fn keep(&mut self, item: ItemId) {
        if self.kept.items.insert(item) {
            self.pending.push(item);
        }
    }

    fn keep_found(&mut self, found: &Found) {
        found.trail.iter().copied().chain(found.items()).for_each(|item| self.keep(item));
        self.kept.links.extend(&found.links);
        // A crate's name alone may as well be a variable's.
        let libraries = found.externals().filter(|it| it.path.len() > 1).map(|it| it.library());
        self.kept.libraries.extend(libraries.filter(|it| it.is_optional()));
    }

    fn follow_pending(&mut self) {
        while let Some(item) = self.pending.pop() {
            self.follow(item);
        }
    }

    fn follow(&mut self, id: ItemId) {
        let item = &self.tree.items[id];
        if let Some(container) = self.tree.container(id) {
            self.keep(container);
        }
        let body = self.tree.body_start(id).unwrap_or(item.outline.end);
        match (&item.kind, self.plan.level(id)) {
            (Kind::Type, Some(Level::Stub)) => self.follow_code(id, self.tree.end_of_generics(id)),
            (_, Some(Level::Stub)) => self.follow_code(id, body),
            (_, Some(_)) => {}
            (Kind::Import(leaf), None) => {
                let namespaces = if leaf.name == "*" { &NAMESPACES[..1] } else { &NAMESPACES };
                for &namespace in namespaces {
                    let found = self.resolver().import(id, namespace);
                    self.keep_found(&found);
                }
            }
            (Kind::Impl | Kind::Trait | Kind::Foreign, None) => {
                self.follow_code(id, body);
                if self.tree.is_derived_unsafe_impl(id) {
                    self.keep_checks(id);
                }
                self.containers.extend((!matches!(item.kind, Kind::Foreign)).then_some(id));
            }
            (Kind::Function | Kind::Value | Kind::Type | Kind::Alias, None) => {
                self.follow_code(id, item.outline.end);
            }
            _ => {}
        }
    }

    /// Keeps what a derive has put before its `unsafe impl`, so that the GPU's fields are checked too.
    fn keep_checks(&mut self, id: ItemId) {
        let tree = self.tree;
        let earlier = tree.siblings(id).iter().rev().skip_while(|&&it| it >= id);
        let mut pending: Vec<_> =
            earlier.take_while(|&&it| tree.impl_checked_by(it) == Some(id)).collect();
        while let Some(&item) = pending.pop() {
            self.keep(item);
            pending.extend(&tree.items[item].children);
        }
    }

    /// Follows the item's own tokens, up to `end`.
    fn follow_code(&mut self, id: ItemId, end: usize) {
        let tree = self.tree;
        let tokens = tree.tokens(id);
        // The visibility may hold a path too.
        for range in tree.own_ranges(id, tree.items[id].outline.head..end) {
            self.scan(tokens, range, &|at| tree.scope_at(id, at));
        }
    }

    fn scan(&mut self, tokens: &Tokens, range: Range<usize>, scope_at: &dyn Fn(usize) -> ScopeId) {
        for at in range.clone() {
            if let Some(word) = tokens.word(at) {
                self.kept.words.insert(word);
                self.kept.members.extend(matches!(tokens.before(at), "." | "::").then_some(word));
            } else if tokens.text(at).ends_with(['"', '#']) {
                // A format string may name a constant, as `{LIMIT}` or `{:WIDTH$}`.
                let fields =
                    tokens.text(at).split('{').skip(1).filter_map(|it| it.split('}').next());
                let is_apart = |letter: char| !letter.is_alphanumeric() && letter != '_';
                for name in fields.flat_map(|field| field.split(is_apart)) {
                    self.resolve(
                        scope_at(at),
                        vec![name.trim_start_matches('0')],
                        Namespace::Value,
                    );
                }
            }
        }
        for (at, path) in tokens.paths(range) {
            let after = tokens.path(at).1;
            let is_macro = tokens.macro_called(after).is_some();
            self.kept.needs_true_lines |=
                is_macro && matches!(path.last(), Some(&("line" | "file" | "dbg")));
            let may_be_variable = path.len() == 1
                && !is_capitalised(path[0])
                && !matches!(tokens.text(after), "(" | "::" | "!");
            if tokens.before(at) == "fn" || may_be_variable && self.is_strict {
                continue;
            }
            let found = NAMESPACES.map(|it| self.resolve(scope_at(at), path.clone(), it));
            if found == [Some(false); 2] && is_in_std_prelude(&path, is_macro) {
                self.kept.libraries.insert(Library::Std);
            }
        }
    }

    /// Keeps what a path names, and says whether that is anything; `None` if it has done so before.
    fn resolve(&mut self, scope: ScopeId, path: Path, namespace: Namespace) -> Option<bool> {
        if !self.resolved.insert((scope, path.clone(), namespace)) {
            return None;
        }
        self.scopes.extend(self.tree.visible_scopes(scope).map(|scope| (scope, false)));
        let found = self.resolver().path(scope, &path, namespace);
        self.keep_found(&found);
        if self.is_strict {
            // `Type::name` surely means a member of that name.
            let impls = found.items().filter_map(|it| self.program.index.impls_of.get(&it));
            for &member in impls.flatten().flat_map(|&it| &self.tree.items[it].children) {
                if path.len() > 1 && path.last() == Some(&self.tree.items[member].name) {
                    self.keep(member);
                }
            }
        }
        Some(!found.targets.is_empty())
    }

    fn keep_traits_in_scope(&mut self) {
        let tree = self.tree;
        let mut seen = BTreeSet::new();
        while let Some(&(scope, is_outside)) = self.scopes.difference(&seen).next() {
            seen.insert((scope, is_outside));
            let scope = &tree.scopes[scope];
            for &source in scope.globs.iter().chain(&scope.method_sources) {
                if !is_outside || tree.may_be_exported(source) {
                    self.consider(source, is_outside);
                }
            }
        }
    }

    /// Keeps a glob, or a trait or its import, if kept code may depend on it without naming it.
    fn consider(&mut self, source: ItemId, is_outside: bool) {
        let tree = self.tree;
        let is_glob = tree.items[source].name == "*";
        let found = match tree.items[source].kind {
            Kind::Trait => Target::Item(source).into(),
            _ if is_glob => self.program.index.globs.get(&source).cloned().unwrap_or_default(),
            _ => self.resolver().import(source, Namespace::Type),
        };
        for target in &found.targets {
            match target {
                &Target::Module(module) if is_glob => {
                    let leaves_crate = tree.scopes[module].krate != tree.crate_of(source);
                    self.scopes.insert((module, is_outside || leaves_crate));
                    self.keep(source);
                }
                &Target::Item(item) if matches!(tree.items[item].kind, Kind::Trait) => {
                    let is_called =
                        |&member: &ItemId| self.kept.members.contains(tree.items[member].name);
                    if tree.items[item].children.iter().any(is_called) {
                        self.keep(source);
                    }
                }
                Target::External(external) if is_glob || external.may_be_trait() => {
                    match external.library() {
                        Library::HostOnly => {}
                        Library::Crate(artifact) if artifact.is_proc_macro => {}
                        library if self.plan.has(library) && self.plan.level(source).is_none() => {
                            self.keep(source);
                        }
                        // The host's compiler is asked about one crate at a time.
                        library if is_outside => _ = self.kept.missed.insert(library),
                        _ => _ = self.kept.doubtful.insert(source),
                    }
                }
                _ => {}
            }
        }
    }

    fn keep_impls(&mut self) {
        let index = &self.program.index;
        let tree = self.tree;
        let crates: BTreeSet<_> =
            self.scopes.iter().map(|&(it, _)| tree.scopes[it].krate).collect();
        let unattached = index.unattached.iter().filter(|&&it| crates.contains(&tree.crate_of(it)));
        // An `impl` of a type that the GPU's build lacks can only fail.
        let is_there =
            |it: &ItemId| self.kept.items.contains(it) && self.plan.level(*it) <= Some(Level::Stub);
        let joined = self.kept.items.iter().filter_map(|item| index.impls_of.get(item)).flatten();
        let joined = joined.filter(|it| index.impls[it].subjects.iter().all(is_there));
        for id in joined.chain(unattached).copied().collect::<BTreeSet<_>>() {
            let described = &index.impls[&id];
            let missing = described.externals.iter().filter(|it| !self.plan.has(it.library()));
            let missing: Vec<_> = missing.collect();
            let lacks_trait =
                described.implemented.iter().flat_map(|it| it.library).any(|it| !self.plan.has(it));
            if lacks_trait && !missing.is_empty() {
                self.pass_over(id);
            } else if !missing.is_empty() {
                // Under other names, kept code may have all of these types.
                if missing.iter().all(|it| it.may_be_alias(tree.invocation)) {
                    self.kept.missed.extend(missing.iter().map(|it| it.library()));
                }
            } else if described.implemented.is_some() {
                self.keep(id);
            } else {
                self.containers.insert(id);
            }
        }
        for container in self.containers.clone() {
            // The language or another library may call any member of its own traits.
            let implemented = index.impls.get(&container).and_then(|it| it.implemented.as_ref());
            let keeps_all = implemented.is_some_and(|it| it.item.is_none());
            for &member in &tree.items[container].children {
                let is_type = matches!(tree.items[member].kind, Kind::Alias);
                let names = if is_type { &self.kept.words } else { &self.kept.members };
                let is_named = names.contains(tree.items[member].name);
                if (keeps_all || is_named) && !matches!(tree.items[member].kind, Kind::Inactive) {
                    self.keep(member);
                }
            }
        }
    }

    /// Notes the library of a trait whose `impl` is left out, if a call might miss that `impl` and
    /// reach another method of the same name.
    fn pass_over(&mut self, id: ItemId) {
        let index = &self.program.index;
        let tree = self.tree;
        let described = &index.impls[&id];
        let Some(implemented) = &described.implemented else { return };
        let Some(library) = implemented.library.filter(|&it| !self.plan.has(it)) else { return };
        let imports_it = |&import: &ItemId| {
            let found = self.resolver().import(import, Namespace::Type);
            found.externals().any(|it| {
                it.library() == library
                    && (tree.items[import].name == "*" || it.path.last() == implemented.path.last())
            })
        };
        let derefs = |other: &ItemId| index.impls[other].implements("Deref");
        // The trait may provide methods that the `impl` does not show.
        let may_fall_through =
            described.subjects.iter().flat_map(|it| &index.impls_of[it]).any(derefs)
                || tree.items[id]
                    .children
                    .iter()
                    .any(|&it| self.kept.members.contains(tree.items[it].name));
        // A library's macros may reach a trait of `core` through it, as `derive_more::core::ops::Add`.
        let is_standard = implemented.path[1..].iter().any(|it| matches!(*it, "core" | "std"));
        if library.is_optional()
            && (is_standard || may_fall_through && self.kept.doubtful.iter().any(imports_it))
        {
            self.kept.missed.insert(library);
        }
    }
}
