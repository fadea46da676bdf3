//! Finds the items of a crate that involve a macro which is not the compiler's own.

use std::collections::HashSet;
use std::ops::Range;

use crate::host::Unit;
use crate::reach::attributes::{is_built_in_attribute, is_built_in_derive, is_built_in_macro};
use crate::reach::config::Config;
use crate::reach::lexer::Tokens;
use crate::reach::tree::{CrateId, ItemId, Kind, Tree};

pub struct Survey<'a> {
    tree: &'a Tree,
    unit: &'a Unit,
    /// The names that the crate may have given to macros of its own. A glob cannot hide a standard
    /// macro, and nor can a macro that another defines: rustc calls both ambiguous.
    taken: HashSet<&'static str>,
    /// Whether the crate has a `#[macro_use] extern crate`, which may hide any standard macro.
    takes_any: bool,
}

impl<'a> Survey<'a> {
    /// The outermost items to expand, in the order of the source. The crate is the tree's last.
    pub fn items_to_expand(tree: &'a Tree, krate: CrateId) -> Vec<ItemId> {
        let mut survey =
            Self { tree, unit: tree.crates[krate].unit, taken: HashSet::new(), takes_any: false };
        for id in (0..tree.items.len()).rev().take_while(|&id| tree.crate_of(id) == krate) {
            let item = &tree.items[id];
            match &item.kind {
                Kind::MacroDefinition => _ = survey.taken.insert(item.name),
                Kind::Import(leaf) if leaf.path.first() == Some(&"extern") => {
                    survey.takes_any |= !survey.is_standard_crate(leaf.path[1])
                        && tree
                            .tokens(id)
                            .contains(item.outline.start..item.outline.head, "macro_use");
                }
                Kind::Import(leaf)
                    if !survey.is_standard_path(&leaf.path)
                        || leaf.path.last() != Some(&leaf.name) =>
                {
                    survey.taken.insert(leaf.name);
                }
                _ => {}
            }
        }
        let mut found = Vec::new();
        survey.visit(&tree.crates[krate].top, &mut found);
        found
    }

    fn is_standard_crate(&self, name: &str) -> bool {
        let is_warplend = |(known, artifact): &(String, crate::host::Artifact)| {
            known == name && artifact.name() == "warplend"
        };
        matches!(name, "std" | "core" | "alloc") || self.unit.externs.iter().any(is_warplend)
    }

    fn is_standard_path(&self, path: &[&str]) -> bool {
        matches!(*path, ["::", first, _, ..] | [first, _, ..] if self.is_standard_crate(first))
    }

    fn is_standard(&self, path: &[&str], is_built_in: impl Fn(&str) -> bool) -> bool {
        match *path {
            [name] => is_built_in(name) && !self.takes_any && !self.taken.contains(name),
            [.., name] => is_built_in(name) && self.is_standard_path(path),
            [] => false,
        }
    }

    fn visit(&self, items: &[ItemId], found: &mut Vec<ItemId>) {
        for &id in items {
            let item = &self.tree.items[id];
            let config = self.tree.config(item.file);
            match item.kind {
                Kind::Inactive | Kind::MacroDefinition | Kind::Import(_) => {}
                Kind::MacroCall => found.push(id),
                Kind::Include(_) => self.visit(&item.children, found),
                Kind::Module(..)
                    if !self.has_macros(config, item.outline.start..item.outline.head) =>
                {
                    self.visit(&item.children, found);
                }
                Kind::Module(..) => found.push(id),
                _ => found.extend(self.has_macros(config, item.outline.range()).then_some(id)),
            }
        }
    }

    fn has_macros(&self, config: Config<'_>, range: Range<usize>) -> bool {
        let tokens = &config.file.tokens;
        range.into_iter().any(|at| match tokens.0[at].text.as_bytes() {
            [b'#'] => !config
                .attributes(at..at + 1)
                .into_iter()
                .all(|it| self.is_standard_attribute(config, it)),
            [b'!'] => match tokens.macro_called(at) {
                // The device crate has warplend's one macro too.
                Some((_, path)) => !self.is_standard(&path, |name| {
                    is_built_in_macro(name) || name == "unroll" && self.unit.uses_warplend()
                }),
                None => tokens.before(at) == "macro_rules",
            },
            _ => false,
        })
    }

    fn is_standard_attribute(&self, config: Config<'_>, attribute: Range<usize>) -> bool {
        let tokens = &config.file.tokens;
        match tokens.path(attribute.start).0[..] {
            ["derive"] => {
                let derives = tokens.list(tokens.inside(attribute.start + 1));
                derives
                    .into_iter()
                    .all(|it| self.is_standard(&tokens.path(it.start).0, is_built_in_derive))
            }
            ["rustfmt" | "clippy" | "diagnostic", ..] => true,
            // No other macro can have the name of a true attribute, but these two are macros.
            [.., "kernel"] if may_be_open(tokens, attribute.clone()) => false,
            ref path @ [.., "kernel" | "test"] => self.is_standard(path, |_| true),
            [name] => is_built_in_attribute(name),
            _ => false,
        }
    }
}

/// Whether the kernel with this attribute is generic and lists no instances. Only its expansion has
/// what their entry points call.
fn may_be_open(tokens: &Tokens, attribute: Range<usize>) -> bool {
    let is_listed =
        attribute.clone().any(|at| tokens.text(at) == "instances" && tokens.text(at + 1) == "(");
    let keyword = (attribute.end..tokens.0.len()).find(|&at| tokens.text(at) == "fn");
    !is_listed && keyword.is_some_and(|at| tokens.text(at + 2) == "<")
}
