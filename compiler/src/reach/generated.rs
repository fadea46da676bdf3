//! Estimates what macro calls define, without expanding them.
//!
//! The device's compiler does the expanding, which keeps hygiene intact. All that is needed here
//! is never to miss a call that matters.

use super::lexer::Tokens;
use super::syntax::{Outline, is_keyword};
use super::tree::{ItemId, Kind, Tree};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// What some macro tokens may expand to.
#[derive(Clone, Debug, Default)]
pub struct Generated {
    /// The names of items.
    pub names: BTreeSet<&'static str>,
    /// The words in the headers of `impl`s.
    pub implemented: BTreeSet<&'static str>,
    /// An item is named by a metavariable.
    names_argument: bool,
    /// The header of an `impl` holds a metavariable.
    implements_argument: bool,
    defines_macro: bool,
    calls: BTreeSet<&'static str>,
}

impl Generated {
    pub fn scan(&mut self, tokens: &Tokens, range: Range<usize>) {
        let mut at = range.start;
        while at < range.end {
            let outline = match tokens.text(at) {
                "impl" if matches!(tokens.before(at), ":" | "->" | "&" | "<" | "mut") => None,
                "const" if matches!(tokens.before(at), "<" | "*") => None,
                "#" | "fn" | "struct" | "enum" | "union" | "trait" | "mod" | "const" | "static"
                | "type" | "use" | "impl" => tokens.outline(at, range.end),
                "macro_rules" => {
                    self.defines_macro = true;
                    self.name(tokens, at + 2);
                    None
                }
                "!" => {
                    self.calls.extend(tokens.word(at.wrapping_sub(1)));
                    None
                }
                _ => None,
            };
            at = outline.map_or(at + 1, |outline| self.scan_item(tokens, outline));
        }
    }

    /// Returns where to go on.
    fn scan_item(&mut self, tokens: &Tokens, outline: Outline) -> usize {
        let header = outline.keyword + 1..outline.body.unwrap_or(outline.end);
        match tokens.text(outline.keyword) {
            "fn" if is_host_function(tokens, &outline) => return outline.end,
            "!" | "macro_rules" => return outline.head,
            "impl" => {
                self.implements_argument |= tokens.contains(header.clone(), "$");
                self.implemented.extend(tokens.words(header));
                return outline.end;
            }
            "use" => {
                self.names_argument |= tokens.contains(header.clone(), "$");
                let leaves = tokens.leaves(header.start..header.end - 1, &[]);
                self.names.extend(leaves.iter().map(|leaf| leaf.name));
            }
            "extern" => {}
            _ => self.name(tokens, tokens.name_of(&outline)),
        }
        // A body is scanned only if it may hold an `impl`, which counts wherever it stands.
        let is_function = tokens.text(outline.keyword) == "fn";
        let body = header.end..outline.end;
        if is_function && !tokens.contains(body, "impl") { outline.end } else { header.start }
    }

    fn name(&mut self, tokens: &Tokens, at: usize) {
        match tokens.word(at) {
            // As in `lazy_static!`.
            Some("ref") => self.name(tokens, at + 1),
            Some(name) => _ = self.names.insert(name),
            None => self.names_argument = true,
        }
    }

    fn merge(&mut self, other: &Self) {
        self.names.extend(&other.names);
        self.implemented.extend(&other.implemented);
        self.calls.extend(&other.calls);
        self.defines_macro |= other.defines_macro;
        self.names_argument |= other.names_argument;
        self.implements_argument |= other.implements_argument;
    }
}

/// Whether a function in macro tokens is a kernel or a test.
pub fn is_host_function(tokens: &Tokens, outline: &Outline) -> bool {
    let mut attributes = tokens.outermost(outline.start..outline.head);
    attributes.any(|at| tokens.text(at) == "[" && tokens.marks_host_function(at + 1))
}

/// What each macro call that defines anything may define. Its names are added to its scope.
pub fn declare(tree: &mut Tree) -> HashMap<ItemId, Generated> {
    let mut by_macro = HashMap::<&str, Generated>::new();
    for (&name, definitions) in &tree.macros {
        for &definition in definitions {
            let outline = tree.items[definition].outline;
            let rules = outline.body.unwrap_or(outline.end)..outline.end;
            by_macro.entry(name).or_default().scan(tree.tokens(definition), rules);
        }
    }
    let mut by_call = HashMap::new();
    for (id, item) in tree.items.iter().enumerate() {
        let is_local = by_macro.contains_key(item.name);
        if !matches!(item.kind, Kind::MacroCall) || (!is_local && item.name.contains("assert")) {
            continue;
        }
        let (tokens, arguments) = (tree.tokens(id), item.outline.keyword..item.outline.end);
        let mut generated = Generated::default();
        generated.scan(tokens, arguments.clone());
        // A macro may be passed by name, to be called back.
        generated.calls.extend(
            tokens.words(arguments.clone()).filter(|word| is_local && by_macro.contains_key(word)),
        );
        let mut merged = BTreeSet::new();
        while let Some(&called) = generated.calls.difference(&merged).next() {
            merged.insert(called);
            by_macro.get(called).inspect(|inner| generated.merge(inner));
        }
        let mut words: Vec<_> = tokens.words(arguments).collect();
        // A macro may pass words of its own to the macros it calls.
        if merged.iter().filter(|called| by_macro.contains_key(*called)).count() > 1 {
            for &definition in merged.iter().filter_map(|called| tree.macros.get(called)).flatten()
            {
                let tokens = tree.tokens(definition);
                for at in tree.items[definition].outline.range() {
                    if tokens.text(at) == "!" && by_macro.contains_key(tokens.before(at)) {
                        words.extend(tokens.words(tokens.inside(at + 1)));
                    }
                }
            }
        }
        words.retain(|word| !is_keyword(word));
        if generated.names_argument {
            generated.names.extend(&words);
        }
        if generated.implements_argument {
            generated.implemented.extend(&words);
        }
        if !generated.names.is_empty() || !generated.implemented.is_empty() {
            by_call.insert(id, generated);
        }
    }
    for call in 0..tree.items.len() {
        if let Some(generated) = by_call.get(&call).filter(|_| tree.container(call).is_none()) {
            let scope = &mut tree.scopes[tree.items[call].scope];
            for name in &generated.names {
                scope.names.entry(name).or_default().push(call);
                if generated.defines_macro {
                    tree.macro_makers.entry(name).or_default().push(call);
                }
            }
        }
    }
    by_call
}
