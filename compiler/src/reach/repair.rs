//! Takes kept code that cannot run on the GPU out of the way, and remembers why.

use super::Selection;
use super::external::{Origin, explain, origin};
use super::resolve::{NAMESPACES, Target};
use super::source::Source;
use super::tree::{ItemId, Kind};
use crate::diagnostic::Diagnostic;
use crate::{Error, Site};

/// A stub calls this undefined function, with its item's number after it.
pub const STUB: &str = "__warplend_stub_";
const MUTABLE: &str =
    "is mutable, and each device would have its own; pass a `Cells` parameter instead";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    /// A function without its body. A call is an error if it survives optimisation.
    Stub,
    /// Only the name is left.
    Placeholder,
    Removed,
}

pub struct Repair {
    pub level: Level,
    cause: Error,
}

impl Selection<'_> {
    /// Makes the repairs that need no compiler to find.
    pub(super) fn foresee_repairs(&mut self) {
        let tree = &self.index.tree;
        for &id in self.kept.items.iter().filter(|&&id| Some(id) != self.anchor.kernel()) {
            let (tokens, item) = (tree.tokens(id), &tree.items[id]);
            let (name, outline) = (item.name, item.outline);
            let (level, at, message) = match &item.kind {
                Kind::HostFunction => (
                    Level::Placeholder,
                    None,
                    format!(
                        "`{name}` is a kernel or a test, which only the host can call; move the shared code into a plain function"
                    ),
                ),
                Kind::Value if tokens.text(outline.keyword + 1) == "mut" => {
                    (Level::Placeholder, None, format!("the static `{name}` {MUTABLE}"))
                }
                Kind::Function => {
                    match tree.config(item.file).attribute_macro(outline.start..outline.head) {
                        Some(at) => (
                            Level::Stub,
                            Some(at),
                            format!(
                                "`{name}` has an attribute macro, which cannot run in the GPU's build; remove it"
                            ),
                        ),
                        None => continue,
                    }
                }
                Kind::Import(_) => {
                    let targets = NAMESPACES
                        .into_iter()
                        .flat_map(|namespace| self.index.resolver().import(id, namespace).targets);
                    let mut paths = targets.filter_map(|target| {
                        if let Target::External(path) = target { Some(path) } else { None }
                    });
                    let Some(path) =
                        paths.find(|path| origin(&tree.invocation, path) == Origin::Missing)
                    else {
                        continue;
                    };
                    (
                        if matches!(name, "*" | "_") { Level::Removed } else { Level::Placeholder },
                        None,
                        explain(&path),
                    )
                }
                _ => continue,
            };
            let cause = Error::new(message).at(at.and_then(|at| tree.files[item.file].site(at)));
            self.repairs.insert(id, Repair { level, cause });
        }
    }

    /// Repairs what failed to compile, or gives the error if that is the kernel itself.
    pub fn repair(&mut self, source: &Source, errors: &[Diagnostic]) -> Result<(), Error> {
        let tree = &self.index.tree;
        let (mut repaired, mut fatal) = (Vec::new(), None);
        for error in errors {
            let places: Vec<_> =
                error.sites.iter().filter_map(|site| self.place_of(source, site)).collect();
            let blamed = places.iter().find(|place| {
                place
                    .item
                    .is_none_or(|item| !matches!(tree.items[item].kind, Kind::MacroDefinition))
            });
            match blamed.and_then(|place| Some((place.item?, place.token))) {
                Some((item, token))
                    if Some(item) != self.anchor.kernel() && self.kept.items.contains(&item) =>
                {
                    if !repaired.contains(&item) {
                        repaired.push(item);
                        self.escalate(item, token, self.cause(error, &places));
                    }
                }
                _ => fatal = fatal.or(Some((error, places))),
            }
        }
        match fatal {
            Some((error, places)) => Err(self.cause(error, &places)),
            None => Ok(()),
        }
    }

    fn escalate(&mut self, id: ItemId, token: usize, cause: Error) {
        let item = &self.index.tree.items[id];
        let has_name = !matches!(item.name, "*" | "_")
            && matches!(
                item.kind,
                Kind::Function
                    | Kind::Value
                    | Kind::Type
                    | Kind::Alias
                    | Kind::Trait
                    | Kind::Import(_)
            );
        let level = match self.repairs.get(&id).map(|repair| repair.level) {
            None if matches!(item.kind, Kind::Function)
                && item.outline.body.is_some_and(|open| token >= open) =>
            {
                Level::Stub
            }
            None | Some(Level::Stub) if has_name => Level::Placeholder,
            _ => Level::Removed,
        };
        self.repairs.entry(id).or_insert(Repair { level, cause }).level = level;
    }

    fn place_of(&self, source: &Source, site: &Site) -> Option<Place> {
        let (tree, (page, site)) = (&self.index.tree, source.locate(site)?);
        let Some(file) = page.file else {
            let detached = self.anchor.detached.as_ref().filter(|file| file.path == site.file);
            let word = detached.and_then(|file| file.tokens.word(file.token_at(&site)?));
            return Some(Place { site: detached.map(|_| site), item: None, token: 0, word });
        };
        let token = tree.files[file].token_at(&site)?;
        let mut item = tree.item_at(file, token);
        if let Some(inner) = item {
            // The leaves of a `use` share their tokens. Each is written where its last one is.
            let is_leaf = |&&other: &&ItemId| {
                tree.items[other].file == file
                    && matches!(&tree.items[other].kind, Kind::Import(leaf) if leaf.at == token)
            };
            item = self.kept.items.iter().find(is_leaf).copied().or(if tree.is_statement(inner) {
                tree.items[inner].parent
            } else {
                item
            });
        }
        Some(Place { word: tree.files[file].tokens.word(token), site: Some(site), item, token })
    }

    /// The first mistake behind an error, which may be that of a repaired item that it is about.
    fn cause(&self, error: &Diagnostic, places: &[Place]) -> Error {
        let tree = &self.index.tree;
        let site = places.iter().find_map(|place| place.site.clone()).or(self.request.site.clone());
        let word = places.first().and_then(|place| place.word);
        let is_about = |&(&id, repair): &(&ItemId, &Repair)| {
            let is_named =
                |name: &str| word == Some(name) || error.message.contains(&format!("`{name}`"));
            let is_pointed_at = places.iter().skip(1).any(|place| place.item == Some(id));
            let makes_it = self
                .index
                .generated
                .get(&id)
                .is_some_and(|it| it.names.iter().any(|name| is_named(name)));
            repair.level > Level::Stub
                && (is_named(tree.items[id].name) || is_pointed_at || makes_it)
        };
        if let Some((_, Repair { cause, .. })) = self.repairs.iter().find(is_about) {
            return cause.clone().at(cause.site.clone().or(site));
        }
        let message = match word {
            _ if error.message.contains("Freeze") => {
                let name = places
                    .first()
                    .and_then(|place| place.item)
                    .map_or("", |item| tree.items[item].name);
                return Error::new(format!("the static `{name}` {MUTABLE}"));
            }
            Some(name)
                if tree.invocation.externs.iter().any(|it| it == name)
                    && origin(&tree.invocation, &[name]) == Origin::Missing =>
            {
                explain(&[name])
            }
            _ if self.anchor.item.is_none() => format!(
                "{}; a kernel that is in no file, or that a macro makes in several modules, sees only the prelude and its own body, so move this into it",
                error.message
            ),
            _ => format!(
                "{}; code on the GPU has `core` and the crates in `device-dependencies`, so it cannot allocate or use the operating system",
                error.message
            ),
        };
        Error::new(message).at(site)
    }

    /// Why the function that calls `symbol` is a stub, if it is one.
    pub fn cause_of_stub(&self, symbol: &str) -> Option<Error> {
        let id = symbol.strip_prefix(STUB)?.parse().ok()?;
        Some(self.repairs.get(&id)?.cause.clone())
    }
}

/// A place that an error points at.
struct Place {
    site: Option<Site>,
    item: Option<ItemId>,
    token: usize,
    word: Option<&'static str>,
}
