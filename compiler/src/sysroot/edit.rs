//! Edits Rust source by its tokens, so that a patch outlives changes of comments and layout.

use std::ops::Range;

use crate::reach::lexer::{Class, Tokens};

/// One change to a file.
#[derive(Clone, Copy)]
pub enum Edit<'a> {
    /// Adds items at the end.
    Append(&'a str),
    /// Replaces every run of these tokens.
    Replace(&'a str, &'a str),
    /// Removes, with its attributes, every item in which these tokens follow the visibility.
    Remove(&'a str),
    /// Puts a statement at the start of the functions of this name.
    Prepend(&'a str, &'a str),
    /// Gives the functions of this name another body.
    Body(&'a str, &'a str),
    /// Makes the functions of this name `#[inline(always)]`.
    Inline(&'a str),
}

impl Edit<'_> {
    /// The edited text, or `None` if it lacks what this would change.
    pub fn applied_to(self, text: &str) -> Option<String> {
        let mut file = File::new(text);
        match self {
            Self::Append(items) => return Some(format!("{text}\n{items}")),
            Self::Replace(old, new) => {
                file.runs_of(old).into_iter().for_each(|run| file.replace(run, new));
            }
            Self::Remove(start) => {
                for run in file.runs_of(start) {
                    let item = file.item_at(run.start)?;
                    file.replace(item, "");
                }
            }
            Self::Prepend(name, statement) => {
                file.functions_named(name).iter().for_each(|it| file.prepend(it, statement));
            }
            Self::Body(name, body) => {
                file.functions_named(name).iter().for_each(|it| file.set_body(it, body));
            }
            Self::Inline(name) => file.functions_named(name).iter().for_each(|it| file.inline(it)),
        }
        (!file.changes.is_empty()).then(|| file.finish())
    }
}

/// A function that has a body. The numbers are those of tokens.
pub struct Function {
    keyword: usize,
    pub body: Range<usize>,
    pub is_const: bool,
}

/// A file and the changes that wait for [`File::finish`].
pub struct File<'a> {
    text: &'a str,
    pub tokens: Tokens,
    /// The address of the copy of `text` that the tokens point into.
    origin: usize,
    changes: Vec<(Range<usize>, String)>,
}

impl<'a> File<'a> {
    pub fn new(text: &'a str) -> Self {
        let copy = text.to_owned();
        Self { text, origin: copy.as_ptr().addr(), tokens: Tokens::new(copy), changes: Vec::new() }
    }

    fn bytes_of(&self, token: usize) -> Range<usize> {
        let text = self.tokens.text(token);
        let start = text.as_ptr().addr() - self.origin;
        start..start + text.len()
    }

    pub fn runs_of(&self, pattern: &str) -> Vec<Range<usize>> {
        let pattern = Tokens::new(pattern.to_owned());
        let matches =
            |at: &usize| pattern.all().all(|it| self.tokens.text(at + it) == pattern.text(it));
        self.tokens.all().filter(matches).map(|at| at..at + pattern.all().end).collect()
    }

    /// The opening bracket of the group that ends just before `end`.
    fn group_before(&self, end: usize) -> usize {
        let opens = |&at: &usize| self.tokens.is(at, Class::Open) && self.tokens.next(at) == end;
        (0..end).rfind(opens).unwrap_or(0)
    }

    /// The first attribute, or else the first word, of the item that has a keyword at `at`.
    fn item_start(&self, mut at: usize) -> usize {
        loop {
            at = match self.tokens.before(at) {
                "pub" | "const" | "unsafe" | "extern" | "default" => at - 1,
                abi if abi.starts_with('"') => at - 1,
                ")" | "]" => {
                    let open = self.group_before(at);
                    if !matches!(self.tokens.before(open), "pub" | "#") {
                        return at;
                    }
                    open - 1
                }
                _ => return at,
            }
        }
    }

    /// The whole item that has a keyword at `at`.
    pub fn item_at(&self, at: usize) -> Option<Range<usize>> {
        let ends_with_semicolon = matches!(self.tokens.text(at), "static" | "use");
        let ends: &[_] = if ends_with_semicolon { &[";"] } else { &["{", ";"] };
        let last = self.tokens.find(at..self.tokens.all().end, ends)?;
        Some(self.item_start(at)..self.tokens.next(last))
    }

    /// Each `const impl Trait`, which older sources spell `impl const Trait`.
    fn const_impls(&self) -> Vec<Range<usize>> {
        let tokens = &self.tokens;
        let const_impl = |keyword: usize| {
            (tokens.text(keyword) == "impl").then_some(())?;
            let after_generics = match tokens.text(keyword + 1) {
                "<" => tokens.find_in_signature(keyword + 1..tokens.all().end, &[">"])? + 1,
                _ => keyword + 1,
            };
            let is_const =
                tokens.before(keyword) == "const" || tokens.text(after_generics) == "const";
            if is_const { self.item_at(keyword) } else { None }
        };
        tokens.all().filter_map(const_impl).collect()
    }

    /// Every function, also those inside others and in macros.
    pub fn functions(&self) -> Vec<Function> {
        let tokens = &self.tokens;
        let const_impls = self.const_impls();
        let function = |keyword: usize| {
            // The type `fn(u8)` has no name.
            (tokens.text(keyword) == "fn" && tokens.text(keyword + 1) != "(").then_some(())?;
            let open = tokens.find_in_signature(keyword..tokens.all().end, &["{", ";", "}"])?;
            let is_qualifier = |word: &&str| {
                matches!(*word, "const" | "unsafe" | "extern") || word.starts_with('"')
            };
            let mut qualifiers =
                (0..keyword).rev().map(|at| tokens.text(at)).take_while(is_qualifier);
            (tokens.text(open) == "{").then(|| Function {
                keyword,
                body: open..tokens.next(open),
                is_const: qualifiers.any(|word| word == "const")
                    || const_impls.iter().any(|it| it.contains(&keyword)),
            })
        };
        tokens.all().filter_map(function).collect()
    }

    fn functions_named(&self, name: &str) -> Vec<Function> {
        let runs = self.runs_of(&format!("fn {name}"));
        let mut functions = self.functions();
        functions.retain(|function| runs.iter().any(|run| run.start == function.keyword));
        functions
    }

    pub fn replace(&mut self, tokens: Range<usize>, new: &str) {
        let bytes = self.bytes_of(tokens.start).start..self.bytes_of(tokens.end - 1).end;
        // The lines after it keep their numbers, which panics report.
        let breaks = "\n".repeat(self.text[bytes.clone()].matches('\n').count());
        self.changes.push((bytes, format!("{new}{breaks}")));
    }

    fn insert_before(&mut self, token: usize, new: &str) {
        let at = self.bytes_of(token).start;
        self.changes.push((at..at, format!("{new} ")));
    }

    pub fn prepend(&mut self, function: &Function, statement: &str) {
        let mut first = function.body.start + 1;
        while self.tokens.text(first) == "#" && self.tokens.text(first + 1) == "!" {
            first = self.tokens.next(first + 2);
        }
        self.insert_before(first, statement);
    }

    pub fn set_body(&mut self, function: &Function, body: &str) {
        self.replace(function.body.clone(), &format!("{{ {body} }}"));
    }

    fn inline(&mut self, function: &Function) {
        let mut at = self.item_start(function.keyword);
        let mut is_cold = false;
        while self.tokens.text(at) == "#" {
            let attribute = at..self.tokens.next(at + 1);
            at = attribute.end;
            // `optimize(size)` would stand in the way of inlining.
            if ["inline", "optimize"].iter().any(|it| self.tokens.contains(attribute.clone(), it)) {
                is_cold |= self.tokens.contains(attribute.clone(), "cold");
                self.replace(attribute, "");
            }
        }
        self.insert_before(
            at,
            if is_cold { "#[cold] #[inline(always)]" } else { "#[inline(always)]" },
        );
    }

    /// The changed text. A change inside a part that another replaces is void.
    pub fn finish(mut self) -> String {
        self.changes.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
        let mut changed = String::new();
        let mut done = 0;
        for (bytes, new) in &self.changes {
            if bytes.start >= done {
                changed.extend([&self.text[done..bytes.start], new]);
                done = bytes.end;
            }
        }
        changed + &self.text[done..]
    }
}

#[cfg(test)]
mod tests {
    use super::Edit::{self, Body, Inline, Prepend, Remove, Replace};
    use super::File;

    /// The edited text, with single spaces.
    fn edited(edit: Edit<'_>, text: &str) -> String {
        edit.applied_to(text).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_replacement_ignores_layout_and_comments_and_keeps_line_numbers() {
        let text = "// a(b)\né; a (\nb); \"a(b)\"";
        assert_eq!(Replace("a(b)", "c").applied_to(text).unwrap(), "// a(b)\né; c\n; \"a(b)\"");
    }

    #[test]
    fn an_edit_that_finds_nothing_says_so() {
        for edit in [Replace("g", ""), Remove("fn g"), Prepend("g", ""), Body("g", ""), Inline("g")]
        {
            assert_eq!(edit.applied_to("fn f() {} // fn g() {}"), None);
        }
    }

    #[test]
    fn a_removed_item_takes_its_own_attributes_along() {
        let text =
            "#![a] #[b] #[c(d)] pub(crate) const fn f() {} #[e] static S: T = T {}; fn g() {}";
        assert_eq!(edited(Remove("fn f"), text), "#![a] #[e] static S: T = T {}; fn g() {}");
        assert_eq!(edited(Remove("static S"), "#[e] static S: T = T {}; fn g() {}"), "fn g() {}");
    }

    #[test]
    fn a_body_is_found_behind_a_signature_with_braces() {
        let text = "trait T { fn f(); } fn f<const N: u8>(g: fn()) -> A<{ N }> { #![a] 1 }";
        assert!(edited(Body("f", "2"), text).ends_with("-> A<{ N }> { 2 }"));
        assert!(edited(Prepend("f", "g();"), text).ends_with("{ #![a] g(); 1 }"));
    }

    #[test]
    fn inlining_touches_only_its_own_function_which_stays_cold() {
        let text =
            "#[inline(never)] fn e() {} #[cfg_attr(a, inline(never), cold)] #[b] pub fn f() {}";
        let expected = "#[inline(never)] fn e() {} #[b] #[cold] #[inline(always)] pub fn f() {}";
        assert_eq!(edited(Inline("f"), text), expected);
    }

    #[test]
    fn the_functions_of_a_const_impl_are_const() {
        let text = "const unsafe fn a() {} impl<T: A<u8>> const B for T { fn b() {} }
            const impl B for u8 { fn c() {} } impl B for *const u8 { fn d() {} }";
        let is_const: Vec<_> = File::new(text).functions().iter().map(|it| it.is_const).collect();
        assert_eq!(is_const, [true, true, true, false]);
    }
}
