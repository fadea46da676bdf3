//! Recognises items, attributes, paths and imports in a list of tokens.

use super::lexer::{Class, Tokens};
use std::ops::Range;

/// The outline of one item.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    /// The first attribute.
    pub start: usize,
    /// The visibility, or whatever follows the attributes.
    pub head: usize,
    /// Such as `fn`; for a macro call, the `!`.
    pub keyword: usize,
    /// The opening brace; for a macro, any opening bracket.
    pub body: Option<usize>,
    pub end: usize,
}

impl Outline {
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }
}

/// A path without its generic arguments. A leading `::` is a segment.
pub type Path = Vec<&'static str>;

/// One leaf of a `use` tree.
#[derive(Clone, Debug)]
pub struct Leaf {
    pub path: Path,
    /// The name it binds; `*` for a glob.
    pub name: &'static str,
    /// Its last token.
    pub at: usize,
}

impl Tokens {
    /// The index after the attributes that start at `at`.
    pub fn after_attributes(&self, mut at: usize) -> usize {
        while let Some(open) = self.attribute_bracket(at) {
            at = self.next(open);
        }
        at
    }

    /// The `[` of the outer or inner attribute at `at`.
    pub fn attribute_bracket(&self, at: usize) -> Option<usize> {
        if self.text(at) != "#" {
            return None;
        }
        let open = at + 1 + usize::from(self.text(at + 1) == "!");
        (self.text(open) == "[").then_some(open)
    }

    /// The index after the visibility at `at`, if there is one.
    pub fn after_visibility(&self, at: usize) -> usize {
        match (self.text(at), self.text(at + 1)) {
            ("pub", "(") => self.next(at + 1),
            ("pub", _) => at + 1,
            _ => at,
        }
    }

    /// The item that starts at `start` and ends by `limit`, if one does.
    pub fn outline(&self, start: usize, limit: usize) -> Option<Outline> {
        let head = self.after_attributes(start);
        let mut keyword = self.after_visibility(head);
        loop {
            keyword += match (self.text(keyword), self.text(keyword + 1)) {
                ("const", "fn" | "unsafe" | "async" | "extern") | ("extern", "fn") => 1,
                ("unsafe" | "async" | "safe" | "default", _)
                    if self.is(keyword + 1, Class::Word) =>
                {
                    1
                }
                ("extern", _) if self.text(keyword + 2) == "fn" => 2,
                _ => break,
            };
        }
        let named = self.is(keyword + 1, Class::Word);
        let last = match self.text(keyword) {
            "use" => self.find(keyword..limit, &[";"])?,
            "const" | "static" | "type" if named => self.find(keyword..limit, &[";"])?,
            "impl" | "extern" => self.find_in_signature(keyword..limit, &["{", ";"])?,
            "fn" | "struct" | "enum" | "trait" | "mod" if named => {
                self.find_in_signature(keyword..limit, &["{", ";"])?
            }
            "union" if named && matches!(self.text(keyword + 2), "{" | "<" | "where") => {
                self.find_in_signature(keyword..limit, &["{"])?
            }
            _ => return self.macro_outline(start, head),
        };
        let body = (self.text(last) == "{").then_some(last);
        Some(Outline { start, head, keyword, body, end: self.next(last) })
    }

    fn macro_outline(&self, start: usize, head: usize) -> Option<Outline> {
        let bang = self.path(head).1;
        if bang == head || self.text(bang) != "!" || is_keyword(self.before(bang)) {
            return None;
        }
        let (keyword, open) =
            if self.text(head) == "macro_rules" { (head, bang + 2) } else { (bang, bang + 1) };
        let after = self.next(open);
        let end = match (self.text(open), self.text(after)) {
            ("(" | "[" | "{", ";") => after + 1,
            ("{", next) if next != "." && next != "?" => after,
            _ => return None,
        };
        Some(Outline { start, head, keyword, body: Some(open), end })
    }

    /// The token that names an item.
    pub fn name_of(&self, outline: &Outline) -> usize {
        match (self.text(outline.keyword), self.text(outline.keyword + 1)) {
            ("!", _) => outline.keyword - 1,
            ("macro_rules", _) | ("static", "mut") => outline.keyword + 2,
            _ => outline.keyword + 1,
        }
    }

    /// The path at `at`, up to any generic arguments, and the index after it.
    pub fn path(&self, mut at: usize) -> (Path, usize) {
        let mut path = Path::new();
        if self.text(at) == "::" && self.is(at + 1, Class::Word) {
            path.push("::");
            at += 1;
        }
        while let Some(segment) = self.word(at) {
            path.push(segment);
            at += 1;
            if self.text(at) != "::" || !self.is(at + 1, Class::Word) {
                break;
            }
            at += 1;
        }
        (path, at)
    }

    /// The paths in `range`, each with its first token.
    pub fn paths(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Path)> {
        let starts_path = |&at: &usize| match (self.before(at), self.text(at)) {
            ("." | "::", _) => false,
            (before, "::") => {
                // After `>` it may go on from `<T>`, or start afresh as in `impl<T> ::a::B`.
                !self.is(at.wrapping_sub(1), Class::Word) || is_keyword(before)
            }
            (_, text) => self.is(at, Class::Word) && !is_keyword(text),
        };
        range
            .filter(starts_path)
            .map(|at| (at, self.path(at).0))
            .filter(|(_, path)| !path.is_empty())
    }

    /// The leaves of the `use` tree in `range`.
    pub fn leaves(&self, range: Range<usize>, prefix: &[&'static str]) -> Vec<Leaf> {
        let (own, mut at) = self.path(range.start);
        let mut path = [prefix, &own].concat();
        if self.text(at) == "::" {
            at += 1;
        }
        match self.text(at) {
            "{" => {
                let parts = self.list(self.inside(at));
                parts.into_iter().flat_map(|part| self.leaves(part, &path)).collect()
            }
            "*" => vec![Leaf { path, name: "*", at }],
            next => {
                if path.len() > 1 && path.last() == Some(&"self") {
                    path.pop();
                }
                let name = if next == "as" { self.word(at + 1) } else { path.last().copied() };
                name.map(|name| Leaf { path, name, at: range.end - 1 }).into_iter().collect()
            }
        }
    }

    /// Whether the attribute whose contents start at `at` makes a function host-only.
    pub fn marks_host_function(&self, at: usize) -> bool {
        matches!(self.path(at).0.last(), Some(&("kernel" | "test" | "bench")))
    }

    /// The path of the macro that is called with the `!` at `bang`, if one is.
    pub fn macro_called(&self, bang: usize) -> Option<(usize, Path)> {
        let is_name = |at: usize| self.is(at, Class::Word) && !is_keyword(self.text(at));
        let mut start = bang.checked_sub(1).filter(|&name| is_name(name))?;
        if self.text(bang) != "!" || !self.is(bang + 1, Class::Open) {
            return None;
        }
        while self.before(start) == "::" && start >= 2 && is_name(start - 2) {
            start -= 2;
        }
        Some((start, self.path(start).0))
    }

    /// How the function with this outline takes `self`: `&self`, `&mut self`, `self` or not at all.
    pub fn receiver(&self, outline: &Outline) -> Option<&'static str> {
        let open = self.find_in_signature(outline.keyword..outline.end, &["("])?;
        let first = self.list(self.inside(open)).into_iter().next()?;
        let name = self.find(first.clone(), &["self"]).filter(|&it| self.text(it + 1) != "::")?;
        let form = if self.text(name + 1) == ":" { name + 2..first.end } else { first };
        Some(match (self.text(form.start), self.contains(form, "mut")) {
            ("&", true) => "&mut self",
            ("&", false) => "&self",
            _ => "self",
        })
    }
}

/// Whether `word` can be no part of a path.
pub fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "as" | "async"
            | "await"
            | "break"
            | "const"
            | "continue"
            | "dyn"
            | "else"
            | "enum"
            | "extern"
            | "false"
            | "fn"
            | "for"
            | "if"
            | "impl"
            | "in"
            | "let"
            | "loop"
            | "match"
            | "mod"
            | "move"
            | "mut"
            | "pub"
            | "ref"
            | "return"
            | "static"
            | "struct"
            | "trait"
            | "true"
            | "type"
            | "unsafe"
            | "use"
            | "where"
            | "while"
            | "_"
    )
}

/// Whether `name` is spelled like a type, a trait or a constant.
pub fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// `name` as it must be written in source.
pub fn escaped(name: &str) -> String {
    let reserved = ["abstract", "become", "box", "do", "final", "gen", "macro", "override"];
    let raw = is_keyword(name) || reserved.contains(&name) || matches!(name, "try" | "yield");
    if raw && name != "_" { format!("r#{name}") } else { name.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_ends_where_rustc_ends_it() {
        for source in [
            "pub(crate) const unsafe fn f<const N: usize>() -> A<{ N }> where A: Fn() -> u8 {} next",
            "#[a] #[b] const C: S = S { a: 1 }; next",
            "struct S<T>(T) where T: A; next",
            "unsafe extern \"C\" { fn f(); } next",
            "a::b! { c } next",
            "macro_rules! m ( () => {} ); next",
        ] {
            let tokens = Tokens::of(source);
            let outline = tokens.outline(0, tokens.0.len()).unwrap();
            assert_eq!(tokens.text(outline.end), "next", "{source}");
        }
    }

    #[test]
    fn a_use_tree_has_a_leaf_for_each_name() {
        let tokens = Tokens::of("a::{self, b as c, d::{*, e as _}}");
        let leaves = tokens.leaves(tokens.all(), &[]);
        let found: Vec<_> = leaves.iter().map(|leaf| (leaf.path.join("::"), leaf.name)).collect();
        let expected = [("a", "a"), ("a::b", "c"), ("a::d", "*"), ("a::d::e", "_")];
        assert_eq!(found, expected.map(|(path, name)| (path.to_owned(), name)));
    }

    #[test]
    fn a_negation_is_no_macro_call() {
        let tokens = Tokens::of("if !(a) { std::assert!(b != (c)) }");
        let calls: Vec<_> = tokens.all().filter_map(|at| tokens.macro_called(at)).collect();
        assert_eq!(calls, [(6, vec!["std", "assert"])]);
    }

    #[test]
    fn receivers_are_told_apart() {
        for (source, receiver) in [
            ("fn f<F: Fn(u8)>(&'a mut self) {}", Some("&mut self")),
            ("fn f(mut self) {}", Some("self")),
            ("fn f(self: &Self) {}", Some("&self")),
            ("fn f(a: self::A) {}", None),
        ] {
            let tokens = Tokens::of(source);
            assert_eq!(tokens.receiver(&tokens.outline(0, tokens.0.len()).unwrap()), receiver);
        }
    }
}
