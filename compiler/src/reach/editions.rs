//! Finds expanded code that may change its meaning by losing the edition of its macro.
//!
//! An expansion is text, and so has the edition of the crate around it.

use std::collections::HashSet;

use super::tree::{ItemId, Kind};
use super::{Selection, unread};

/// The methods that give a `RefCell`'s guards, whose destructors `core` defines.
const BORROWS: [&str; 4] = ["borrow", "borrow_mut", "try_borrow", "try_borrow_mut"];

impl Selection<'_> {
    /// The names of kept types with a destructor, of those that hold one, and of functions that
    /// take or give one.
    pub(super) fn names_with_destructors(&self) -> HashSet<&'static str> {
        let tree = &self.program.tree;
        let impls = &self.program.index.impls;
        let kept = || self.kept.items.iter().copied();
        let drops = kept().filter_map(|id| impls.get(&id)).filter(|it| it.implements("Drop"));
        let mut names: HashSet<_> =
            drops.flat_map(|it| &it.subjects).map(|&it| tree.items[it].name).collect();
        if self.kept.words.contains("RefCell") {
            names.extend(BORROWS.into_iter().chain(["Ref", "RefMut"]));
        }
        loop {
            let mentions_one = |&id: &ItemId| {
                let outline = tree.items[id].outline;
                let end = match tree.items[id].kind {
                    Kind::Type | Kind::Alias => outline.end,
                    Kind::Function | Kind::Value => tree.body_start(id).unwrap_or(outline.end),
                    _ => return false,
                };
                let own_types = tree.container(id).and_then(|it| impls.get(&it));
                let own_types = own_types.into_iter().flat_map(|it| &it.subjects);
                let is_own = own_types.into_iter().any(|&it| names.contains(tree.items[it].name));
                let mut words = tree.tokens(id).words(outline.keyword..end);
                words.any(|word| names.contains(word) || is_own && word == "Self")
            };
            let fresh =
                kept().filter(|&id| !names.is_empty() && !names.contains(tree.items[id].name));
            let found: Vec<_> = fresh.filter(mentions_one).map(|id| tree.items[id].name).collect();
            if found.is_empty() {
                return names;
            }
            names.extend(found);
        }
    }

    /// The token of a function at which a macro's edition may matter, and why.
    pub(super) fn clash_of_editions(
        &self,
        function: ItemId,
        with_destructors: &HashSet<&str>,
    ) -> Option<(usize, String)> {
        let tree = &self.program.tree;
        let krate = &tree.crates[tree.crate_of(function)];
        let tokens = tree.tokens(function);
        let body = tree.body_start(function)?..tree.items[function].outline.end;
        // An item is expanded whole or not at all, so its first token tells whether it has been.
        tokens.0[body.start].context?;
        let has_destructors = tokens.words(body.clone()).any(|it| with_destructors.contains(it));
        let mut asked = HashSet::new();
        body.into_iter().find_map(|at| {
            let is_iteration = tokens.before(at) == "." && tokens.text(at) == "into_iter";
            let context = tokens.0[at].context.filter(|_| has_destructors || is_iteration)?;
            let name = krate.contexts.get(context)?.macro_name.rsplit("::").next()?;
            if !asked.insert((name, is_iteration)) {
                return None;
            }
            let own = krate.unit.edition.as_str();
            let editions = unread::editions_of_macro(krate.unit, name, tree.invocation);
            let across = |since| editions.iter().find(|&&it| (it >= since) != (own >= since));
            let (edition, what, fix) = match (across("2021"), across("2024")) {
                (Some(edition), _) if is_iteration => {
                    (edition, "what `.into_iter()` gives for an array", "write the code without it")
                }
                (Some(edition), _) | (_, Some(edition)) if has_destructors => (
                    edition,
                    "when values are dropped",
                    "call it in a function that has no value with a destructor",
                ),
                _ => return None,
            };
            Some((at, format!(
                "the macro `{name}!` is of edition {edition} and this crate of {own}, which differ in {what}, and the GPU's build can only follow the crate's; {fix}"
            )))
        })
    }
}
