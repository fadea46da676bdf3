//! The user's crate as files, scopes and items. It is read once, and shared by all its kernels.

use super::config::Config;
use super::lexer::Tokens;
use super::syntax::{Leaf, Outline};
use crate::{Invocation, Site};
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub type FileId = usize;
pub type ScopeId = usize;
pub type ItemId = usize;

/// The crate root, as a file and as a scope.
pub const ROOT: usize = 0;

#[derive(Debug)]
pub struct File {
    /// As the host's rustc names it.
    pub path: PathBuf,
    pub tokens: Tokens,
    /// A condition in it mentions `"nvptx64"`.
    pub names_gpu: bool,
}

impl File {
    pub fn new(path: PathBuf, text: String) -> Self {
        let may_name_gpu = text.contains("\"nvptx64\"");
        let tokens = Tokens::new(text);
        Self {
            path,
            names_gpu: may_name_gpu && tokens.contains(tokens.all(), "\"nvptx64\""),
            tokens,
        }
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The last token that starts at or before `site`.
    pub fn token_at(&self, site: &Site) -> Option<usize> {
        self.tokens
            .0
            .partition_point(|token| (token.line, token.column) <= (site.line, site.column))
            .checked_sub(1)
    }

    pub fn site(&self, at: usize) -> Option<Site> {
        let token = self.tokens.0.get(at)?;
        Some(Site { file: self.path.clone(), line: token.line, column: token.column })
    }
}

/// A module, or a block that holds items.
#[derive(Debug, Default)]
pub struct Scope {
    pub parent: Option<ScopeId>,
    /// Its braces and what they enclose; `None` for a module.
    pub block: Option<Range<usize>>,
    /// The items that bind, or may bind, each name.
    pub names: HashMap<&'static str, Vec<ItemId>>,
    pub globs: Vec<ItemId>,
    /// The traits and the imports but globs: whatever may bring methods into scope.
    pub method_sources: Vec<ItemId>,
}

#[derive(Debug)]
pub enum Kind {
    /// With its own file, unless it is inline.
    Module(ScopeId, Option<FileId>),
    /// `include!`, which adds the items of a file to this scope.
    Include(FileId),
    /// `cfg_select!` or `cfg_if!`, which adds the items of one branch to this scope.
    Branch,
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
    /// A leaf of a `use`, or an `extern crate`.
    Import(Leaf),
    MacroDefinition,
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
}

#[derive(Debug)]
pub struct Tree {
    pub invocation: Invocation,
    pub files: Vec<File>,
    pub scopes: Vec<Scope>,
    pub items: Vec<Item>,
    /// The items of the root file.
    pub top: Vec<ItemId>,
    /// Every `macro_rules!`, by name.
    pub macros: HashMap<&'static str, Vec<ItemId>>,
    /// The macro calls that may define a macro, by its name.
    pub macro_makers: HashMap<&'static str, Vec<ItemId>>,
}

impl Tree {
    pub fn tokens(&self, item: ItemId) -> &Tokens {
        &self.files[self.items[item].file].tokens
    }

    pub fn config(&self, file: FileId) -> Config<'_> {
        Config { invocation: &self.invocation, file: &self.files[file] }
    }

    pub fn has_attribute(&self, item: ItemId, name: &str) -> bool {
        let Item { file, outline, .. } = self.items[item];
        let attributes = self.config(file).attributes(outline.start..outline.head);
        attributes.iter().any(|attribute| self.tokens(item).text(attribute.start) == name)
    }

    /// `scope` and all that enclose it, innermost first.
    pub fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent)
    }

    /// The scopes whose names `scope` sees: its enclosing blocks, then its module.
    pub fn visible_scopes(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| {
            self.scopes[scope].block.as_ref().and(self.scopes[scope].parent)
        })
    }

    pub fn module_of(&self, scope: ScopeId) -> ScopeId {
        self.visible_scopes(scope).last().unwrap_or(ROOT)
    }

    /// The scope of the token `at` of `item`.
    pub fn scope_at(&self, item: ItemId, at: usize) -> ScopeId {
        let item = &self.items[item];
        let holds = |&&block: &&ScopeId| self.scopes[block].block.as_ref().unwrap().contains(&at);
        *item.blocks.iter().rfind(holds).unwrap_or(&item.scope)
    }

    /// The innermost item that holds a token.
    pub fn item_at(&self, file: FileId, at: usize) -> Option<ItemId> {
        // Children come after their parents.
        self.items.iter().rposition(|item| item.file == file && item.outline.range().contains(&at))
    }

    /// The `impl`, trait or `extern` block that `item` is a member of.
    pub fn container(&self, item: ItemId) -> Option<ItemId> {
        let parent = self.items[item].parent?;
        matches!(self.items[parent].kind, Kind::Impl | Kind::Trait | Kind::Foreign)
            .then_some(parent)
    }

    /// Whether `item` is a macro call among the statements of a body, and so part of that body.
    pub fn is_statement(&self, item: ItemId) -> bool {
        let Item { kind, scope, .. } = &self.items[item];
        matches!(kind, Kind::MacroCall)
            && self.scopes[*scope].block.is_some()
            && self.container(item).is_none()
    }

    /// The parts of `range` in `item` that belong to none of its children.
    pub fn own_ranges(&self, item: ItemId, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut ranges, mut start) = (Vec::new(), range.start);
        for &child in &self.items[item].children {
            let outline = self.items[child].outline;
            if !self.is_statement(child) && (start..range.end).contains(&outline.start) {
                ranges.push(start..outline.start);
                start = outline.end;
            }
        }
        ranges.push(start..range.end);
        ranges
    }
}
