//! Questions about the item that holds the text of a `closure!`.

use std::collections::BTreeSet;

use super::paths::label;
use crate::instances::{CLOSURE_MARK, Capture, Signature};
use crate::reach::tree::{ItemId, Kind, ScopeId, Tree};
use crate::{Error, Step};

impl Tree {
    /// Whether the item holds the text of a `closure!`.
    pub fn is_closure(&self, item: ItemId) -> bool {
        self.items[item].name.starts_with(CLOSURE_MARK)
    }

    /// The tokens of a closure that may be the variable `name`.
    fn uses_of(&self, closure: ItemId, name: &str) -> impl Iterator<Item = usize> {
        let tokens = self.tokens(closure);
        let renamed = self.renamed(closure);
        self.items[closure].outline.range().filter(move |&at| {
            tokens.word(at) == Some(name)
                && !matches!(tokens.before(at), "." | "::")
                && !matches!(tokens.text(at + 1), "::" | ":")
                && !renamed.is_some_and(|it| it.contains_key(&at))
        })
    }

    pub(super) fn text_of_closure(&self, closure: ItemId) -> Vec<String> {
        let tokens = self.tokens(closure);
        let renamed = self.renamed(closure);
        let text =
            |at| renamed.and_then(|it| it.get(&at)).map_or(tokens.text(at), |it| it).to_owned();
        self.items[closure].outline.range().map(text).collect()
    }

    pub(super) fn fault(&self, closure: ItemId, variable: Option<&str>, message: String) -> Error {
        let item = &self.items[closure];
        let at = variable.and_then(|name| self.uses_of(closure, name).last());
        let site = self.files[item.file].site(at.unwrap_or(item.outline.end - 1));
        let step = site.map(|site| Step { name: "closure".to_owned(), site });
        Error { chain: Vec::from_iter(step), ..Error::new(message) }
    }

    pub(super) fn check_captures(
        &self,
        closure: ItemId,
        signature: &Signature,
        captures: &[Capture],
    ) -> Result<(), Error> {
        if let Some(Capture { name, ty, .. }) = captures.iter().find(|it| it.has_pointer) {
            let message = format!(
                "a closure captures `{name}`, whose type `{}` holds a reference or a pointer; capture plain values, and pass buffers to the kernel",
                label(ty)
            );
            return Err(self.fault(closure, Some(name), message));
        }
        let tokens = self.tokens(closure);
        for (name, _) in &signature.captures {
            let contexts: BTreeSet<_> =
                self.uses_of(closure, name).map(|at| tokens.0[at].context).collect();
            let message = match contexts.len() {
                0 if name.contains("__") => format!(
                    "a closure uses `{}`, which is only a part of a variable, in a macro or by a name that starts with a capital; copy that part into a variable of its own",
                    name.replace("__", ".")
                ),
                0 | 1 => continue,
                _ => format!(
                    "a macro and its caller both use the name `{name}` in a closure, and the GPU's build cannot tell them apart; rename one"
                ),
            };
            return Err(self.fault(closure, Some(name), message));
        }
        Ok(())
    }

    /// Whether a closure with these words may call a method of the trait of the `impl` around it.
    pub(super) fn may_call_own_trait(&self, closure: ItemId, words: &BTreeSet<&str>) -> bool {
        let container = self.items[closure].parent.and_then(|it| self.container(it));
        let header = container.map(|it| self.tokens(it).words(self.header(it)).collect::<Vec<_>>());
        let traits = (0..self.items.len()).filter(|&it| {
            matches!(self.items[it].kind, Kind::Trait)
                && header.as_ref().is_some_and(|header| header.contains(&self.items[it].name))
        });
        let mut members =
            container.into_iter().chain(traits).flat_map(|it| &self.items[it].children);
        members.any(|&it| words.contains(self.items[it].name))
    }

    fn header(&self, item: ItemId) -> std::ops::Range<usize> {
        let outline = self.items[item].outline;
        outline.keyword..outline.body.unwrap_or(outline.end)
    }

    /// The scopes that `closure` sees, but for blocks that hold only closures.
    pub(super) fn scopes_with_items(&self, closure: ItemId) -> Vec<ScopeId> {
        let has_items = |&scope: &ScopeId| {
            let scope = &self.scopes[scope];
            scope.block.is_none()
                || !scope.globs.is_empty()
                || scope.names.keys().any(|it| *it != "_" && !it.starts_with(CLOSURE_MARK))
                || !scope.method_sources.is_empty()
        };
        self.visible_scopes(self.items[closure].scope).filter(has_items).collect()
    }
}
