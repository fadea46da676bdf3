//! Crates as files, scopes and items. Each is read once, and shared by all kernels.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::config::Config;
use super::expansion::{self, Contexts, Renamed};
use super::lexer::Tokens;
use super::syntax::{Leaf, Outline};
use crate::Site;
use crate::host::{Artifact, Condition, Invocation, Unit};

pub type CrateId = usize;
pub type FileId = usize;
pub type ScopeId = usize;
pub type ItemId = usize;

#[derive(Debug)]
pub struct Crate {
    pub unit: &'static Unit,
    pub root_file: FileId,
    pub root_scope: ScopeId,
    /// The items of the root file.
    pub top: Vec<ItemId>,
    /// Every `cfg` that held for it on the host.
    pub conditions: BTreeSet<Condition>,
    /// Whether its `cfg`s see the GPU's processor, so that its portable code replaces its code for
    /// the host's.
    pub is_portable: bool,
    /// Some condition outside its functions is judged for the GPU, so a type may differ there.
    pub has_gpu_definitions: bool,
    pub contexts: Contexts,
}

#[derive(Debug)]
pub struct File {
    pub krate: CrateId,
    /// As the host's rustc names it.
    pub path: PathBuf,
    pub text: &'static str,
    pub tokens: Tokens,
    /// A condition in it mentions `"nvptx64"`.
    pub names_gpu: bool,
}

impl File {
    pub fn new(krate: CrateId, path: PathBuf, text: String) -> Self {
        let text = text.leak();
        let tokens = Tokens::of(text);
        let is_gpu = |at| tokens.text(at) == "target_arch" && tokens.text(at + 2) == "\"nvptx64\"";
        let names_gpu = text.contains("\"nvptx64\"") && tokens.all().any(is_gpu);
        Self { krate, path, text, tokens, names_gpu }
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn site(&self, at: usize) -> Option<Site> {
        let token = self.tokens.0.get(at)?;
        Some(Site { file: self.path.clone(), line: token.line, column: token.column })
    }
}

/// A module, or a block that holds items.
#[derive(Debug, Default)]
pub struct Scope {
    pub krate: CrateId,
    pub parent: Option<ScopeId>,
    /// Its braces and what they enclose; `None` for a module.
    pub block: Option<Range<usize>>,
    /// The items that bind each name.
    pub names: HashMap<&'static str, Vec<ItemId>>,
    pub globs: Vec<ItemId>,
    /// The traits and the imports but globs: whatever may bring methods into scope.
    pub method_sources: Vec<ItemId>,
}

#[derive(Debug)]
pub enum Kind {
    /// A module's scope, and its file unless it is inline.
    Module(ScopeId, Option<FileId>),
    /// `include!`, which adds the items of a file to this scope.
    Include(FileId),
    Function,
    /// A kernel or a test. On the host, it is not the function that its source shows.
    HostFunction,
    /// A constant or a static.
    Value,
    /// A struct, an enum or a union.
    Type,
    Alias,
    Trait,
    Impl,
    /// An `extern` block.
    Foreign,
    /// A leaf of a `use`, or an `extern crate`, whose path starts with `extern`.
    Import(Leaf),
    MacroDefinition,
    /// A call of a macro in the place of an item. None is left once the crate is expanded.
    MacroCall,
    /// Removed by `cfg`, or a module whose file is missing.
    Inactive,
}

#[derive(Debug)]
pub struct Item {
    pub kind: Kind,
    pub name: &'static str,
    pub file: FileId,
    pub outline: Outline,
    /// Where its paths start from.
    pub scope: ScopeId,
    pub parent: Option<ItemId>,
    /// The items of a module, the members of an `impl`, or the items in a body, in order.
    pub children: Vec<ItemId>,
    /// The scopes in its body, but not in its children's; each comes before those inside it.
    pub blocks: Vec<ScopeId>,
    /// The new names of its variables, which are worked out when the item is first written.
    pub renamed: OnceLock<Option<Renamed>>,
}

#[derive(Debug)]
pub struct Tree {
    pub invocation: &'static Invocation,
    pub crates: Vec<Crate>,
    pub files: Vec<File>,
    pub scopes: Vec<Scope>,
    pub items: Vec<Item>,
    /// The name of every `macro_rules!`.
    pub macros: BTreeSet<&'static str>,
    /// Files with their macros expanded, which the parser takes instead of reading them.
    pub expanded: Vec<File>,
    /// Names by which made code in any crate knows a library.
    pub aliases: HashMap<&'static str, Artifact>,
}

impl Tree {
    pub fn new(invocation: &'static Invocation) -> Self {
        let (crates, files, scopes, items, macros, expanded, aliases) = Default::default();
        Self { invocation, crates, files, scopes, items, macros, expanded, aliases }
    }

    pub fn alias_of(&mut self, artifact: Artifact) -> &'static str {
        let mut names = (0..).map(|number| format!("__warplend_{}_{number}", artifact.name()));
        let name = names.find(|it| self.aliases.get(&**it).is_none_or(|&it| it == artifact));
        let name = name.unwrap_or_default().leak();
        self.aliases.insert(name, artifact);
        name
    }

    /// The new names of the item's variables that only hygiene tells apart; `None` if it cannot be
    /// parsed.
    pub fn renamed(&self, id: ItemId) -> Option<&Renamed> {
        let item = &self.items[id];
        let rename = || {
            let has_variables =
                matches!(item.kind, Kind::Function | Kind::HostFunction | Kind::Value);
            if !has_variables || self.tokens(id).0[item.outline.keyword].context.is_none() {
                return Some(Renamed::new());
            }
            let is_constant = |name: &str| {
                self.items.iter().any(|it| it.name == name && matches!(it.kind, Kind::Value))
            };
            let contexts = &self.crates[self.crate_of(id)].contexts;
            let range = item.outline.head..item.outline.end;
            expansion::renamed(self.tokens(id), range, contexts, &is_constant)
        };
        item.renamed.get_or_init(rename).as_ref()
    }

    pub fn tokens(&self, item: ItemId) -> &Tokens {
        &self.files[self.items[item].file].tokens
    }

    pub fn crate_of(&self, item: ItemId) -> CrateId {
        self.scopes[self.items[item].scope].krate
    }

    pub fn config(&self, file: FileId) -> Config<'_> {
        let file = &self.files[file];
        Config { krate: &self.crates[file.krate], file }
    }

    /// Such as `fn` or `static`.
    pub fn keyword(&self, item: ItemId) -> &'static str {
        self.tokens(item).text(self.items[item].outline.keyword)
    }

    /// Where the item is named.
    pub fn site(&self, id: ItemId) -> Option<Site> {
        let item = &self.items[id];
        self.files[item.file].site(match &item.kind {
            Kind::Import(leaf) => leaf.at,
            _ => self.tokens(id).name_of(&item.outline),
        })
    }

    /// False if only the module of `item` and those inside it can see it.
    pub fn may_be_public(&self, item: ItemId) -> bool {
        self.tokens(item).text(self.items[item].outline.head) == "pub"
    }

    /// False if no other crate can see it.
    pub fn may_be_exported(&self, item: ItemId) -> bool {
        self.may_be_public(item) && self.tokens(item).text(self.items[item].outline.head + 1) != "("
    }

    /// `scope` and all that enclose it, innermost first.
    pub fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent)
    }

    /// `item` and all that enclose it, innermost first.
    pub fn ancestors(&self, item: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(Some(item), |&item| self.items[item].parent)
    }

    /// The scopes whose names `scope` sees: its enclosing blocks, then its module.
    pub fn visible_scopes(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| {
            self.scopes[scope].block.as_ref().and(self.scopes[scope].parent)
        })
    }

    pub fn module_of(&self, scope: ScopeId) -> ScopeId {
        self.visible_scopes(scope).last().unwrap_or(scope)
    }

    /// The scope of the token `at` of `item`.
    pub fn scope_at(&self, item: ItemId, at: usize) -> ScopeId {
        let item = &self.items[item];
        let holds = |&&block: &&ScopeId| {
            self.scopes[block].block.as_ref().is_some_and(|it| it.contains(&at))
        };
        *item.blocks.iter().rfind(holds).unwrap_or(&item.scope)
    }

    /// The `impl`, trait or `extern` block that `item` is a member of.
    pub fn container(&self, item: ItemId) -> Option<ItemId> {
        let parent = self.items[item].parent?;
        matches!(self.items[parent].kind, Kind::Impl | Kind::Trait | Kind::Foreign)
            .then_some(parent)
    }

    /// The parts of `range` in `item` that belong to none of its children.
    pub fn own_ranges(&self, item: ItemId, range: Range<usize>) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut start = range.start;
        for &child in &self.items[item].children {
            let outline = self.items[child].outline;
            if (start..range.end).contains(&outline.start) {
                ranges.push(start..outline.start);
                start = outline.end;
            }
        }
        ranges.push(start..range.end);
        ranges
    }

    /// The `unsafe impl` whose soundness the item checks, if it is such a `const _` of a derive's.
    pub fn impl_checked_by(&self, check: ItemId) -> Option<ItemId> {
        let is_check = |&id: &ItemId| {
            let item = &self.items[id];
            let has_impl =
                item.children.iter().any(|&it| matches!(self.items[it].kind, Kind::Impl));
            matches!((&item.kind, item.name), (Kind::Value, "_")) && !has_impl
        };
        let siblings = self.siblings(check);
        let start = siblings.binary_search(&check).ok().filter(|_| is_check(&check))?;
        siblings[start..]
            .iter()
            .copied()
            .find(|it| !is_check(it))
            .filter(|&it| self.is_derived_unsafe_impl(it))
    }

    pub fn is_derived_unsafe_impl(&self, id: ItemId) -> bool {
        let item = &self.items[id];
        let tokens = self.tokens(id);
        matches!(item.kind, Kind::Impl)
            && tokens.before(item.outline.keyword) == "unsafe"
            && tokens.0[item.outline.keyword].context.is_some()
    }

    /// The items beside `item`, and itself, in order.
    pub fn siblings(&self, item: ItemId) -> &[ItemId] {
        match self.items[item].parent {
            Some(parent) => &self.items[parent].children,
            None => &self.crates[self.crate_of(item)].top,
        }
    }

    /// Where the body of a function, or the value of a constant, starts.
    pub fn body_start(&self, item: ItemId) -> Option<usize> {
        let outline = self.items[item].outline;
        match self.items[item].kind {
            Kind::Value => {
                self.tokens(item).find_in_signature(outline.keyword..outline.end, &["="])
            }
            _ => outline.body,
        }
    }
}
