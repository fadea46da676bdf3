//! What is worked out once for a tree, however many kernels it has: its globs and its `impl`s.

use std::collections::HashMap;
use std::ops::Range;

use super::external::{External, Library, is_in_std_prelude};
use super::lexer::Class;
use super::resolve::{self, Globs, Namespace, Resolver};
use super::syntax::Path;
use super::tree::{ItemId, Kind, Tree};

#[derive(Default)]
pub struct Index {
    pub globs: Globs,
    pub impls: HashMap<ItemId, Impl>,
    /// The `impl`s of each type and trait.
    pub impls_of: HashMap<ItemId, Vec<ItemId>>,
    /// The `impl`s whose header names no item for certain. They are kept with their crate.
    pub unattached: Vec<ItemId>,
}

/// What the header of an `impl` names, apart from its bounds.
///
/// The `impl` applies only to code that has all of these, so other code does not miss it.
#[derive(Default)]
pub struct Impl {
    pub subjects: Vec<ItemId>,
    /// What it names in libraries that are not read. One may be an alias of a type that code has
    /// without that library.
    pub externals: Vec<External>,
    /// Whether the header may name `i32` or `f64`, which a literal becomes when several `impl`s
    /// fit.
    pub names_default_number: bool,
    /// The tokens of the header that name the trait and the type.
    pub header: Range<usize>,
    pub implemented: Option<Implemented>,
}

/// The trait of an `impl`.
pub struct Implemented {
    /// The trait's item, if its source is read.
    pub item: Option<ItemId>,
    /// Its path in its own library if that is known, or else as written.
    pub path: Path,
    pub library: Option<Library>,
}

impl Index {
    pub fn new(tree: &Tree) -> Self {
        let mut index = Self { globs: resolve::resolve_globs(tree), ..Self::default() };
        for id in (0..tree.items.len()).filter(|&id| matches!(tree.items[id].kind, Kind::Impl)) {
            let described = index.describe(tree, id);
            described
                .subjects
                .iter()
                .for_each(|&it| index.impls_of.entry(it).or_default().push(id));
            index.unattached.extend(described.subjects.is_empty().then_some(id));
            index.impls.insert(id, described);
        }
        index
    }

    fn describe(&self, tree: &Tree, id: ItemId) -> Impl {
        let tokens = tree.tokens(id);
        let outline = tree.items[id].outline;
        let end = outline.body.unwrap_or(outline.end);
        let start = match tokens.text(outline.keyword + 1) {
            "<" => {
                tokens.find_in_signature(outline.keyword + 1..end, &[">"]).map_or(end, |at| at + 1)
            }
            _ => outline.keyword + 1,
        };
        let end = tokens.find_in_signature(start..end, &["where"]).unwrap_or(end);
        let mut described = Impl { header: start..end, ..Impl::default() };
        self.collect(tree, id, start..end, &mut described, 0);
        if tokens.find_in_signature(start..end, &["for"]).is_some() {
            let path = tokens.path(start).0;
            let found =
                Resolver::new(tree, &self.globs).path(tree.items[id].scope, &path, Namespace::Type);
            let external = found.externals().next();
            described.implemented = Some(Implemented {
                item: found.items().find(|&it| matches!(tree.items[it].kind, Kind::Trait)),
                library: external.map(|it| it.library()),
                path: external.map_or(path, |it| it.path.clone()),
            });
        }
        described
    }

    /// Adds what `range` of an `impl` or an alias names. A name that could be one of several things
    /// adds none, since the `impl` would then be missed wherever one of the others is absent.
    fn collect(
        &self,
        tree: &Tree,
        item: ItemId,
        range: Range<usize>,
        into: &mut Impl,
        depth: usize,
    ) {
        let tokens = tree.tokens(item);
        let generics = tree.items[item].outline.keyword..range.start;
        let declared = generics.filter(|&at| matches!(tokens.before(at), "<" | "," | "const"));
        let parameters: Vec<_> = declared.filter_map(|at| tokens.word(at)).collect();
        // `<A as B>::C` is a type that code may have without `A`.
        if tokens.contains(range.clone(), "as") {
            let is_projection = |at| tokens.text(at) == "<" && !tokens.is(at - 1, Class::Word);
            let first = range.clone().find(|&at| is_projection(at)).unwrap_or(range.start);
            into.names_default_number = true;
            return self.collect(tree, item, range.start..first, into, depth);
        }
        // An array's length or a constant argument can be had without what it names.
        let value = |at| match tokens.text(at) {
            "{" => Some(at..tokens.next(at)),
            "[" => Some(tokens.find(tokens.inside(at), &[";"])?..tokens.next(at)),
            _ => None,
        };
        let values: Vec<_> = range.clone().filter_map(value).collect();
        let is_type = |(at, path): &(usize, Path)| {
            let is_constant =
                path.len() > 1 && path.last().is_some_and(|it| *it == it.to_uppercase());
            !parameters.contains(&path[0])
                && !is_constant
                && !values.iter().any(|it| it.contains(at))
        };
        for (_, path) in tokens.paths(range).filter(is_type) {
            let found = Resolver::new(tree, &self.globs).path(
                tree.items[item].scope,
                &path,
                Namespace::Type,
            );
            if found.targets.is_empty() && is_in_std_prelude(&path, false) {
                into.externals.push(External { root: Library::Std, path: vec!["alloc", path[0]] });
            }
            into.names_default_number |=
                matches!(path.last(), Some(&("i32" | "f64"))) || found.targets.len() > 1;
            if found.targets.len() > 1 {
                continue;
            }
            into.externals.extend(found.externals().cloned());
            for named in found.items() {
                match tree.items[named].kind {
                    Kind::Alias if depth < 16 => {
                        let range = tree.items[named].outline.range();
                        let value = tree.tokens(named).find_in_signature(range.clone(), &["="]);
                        self.collect(
                            tree,
                            named,
                            value.unwrap_or(range.end)..range.end,
                            into,
                            depth + 1,
                        );
                    }
                    Kind::Type | Kind::Trait => into.subjects.push(named),
                    _ => {}
                }
            }
        }
    }
}

impl Impl {
    pub fn implements(&self, name: &str) -> bool {
        self.implemented
            .as_ref()
            .is_some_and(|it| it.item.is_none() && it.path.last() == Some(&name))
    }
}
