//! Turns a macro's tokens into text.

use std::collections::HashMap;
use std::fmt::Write;

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};

use super::syntax::{is_capitalised, is_keyword};

/// Tokens as text, each at its own line and column as far as they follow each other.
#[derive(Default)]
pub struct Layout {
    pub text: String,
    is_placed: bool,
    line: usize,
    column: usize,
    /// The last two words or marks.
    previous: [String; 2],
    /// The hygiene contexts in which each name is used, and whether it is bound as a variable.
    names: HashMap<String, (Vec<String>, bool)>,
}

impl Layout {
    pub fn of(tokens: TokenStream, is_placed: bool) -> Self {
        let mut layout = Self { is_placed, line: 1, ..Self::default() };
        layout.write(tokens);
        layout
    }

    fn write(&mut self, tokens: TokenStream) {
        let mut is_joined = false;
        let mut tokens = tokens.into_iter().peekable();
        while let Some(token) = tokens.next() {
            match &token {
                TokenTree::Group(group) => {
                    // What a macro passed as one expression stays one. Other fragments cannot
                    // take parentheses, and need none.
                    let is_compound = || {
                        matches!(
                            syn::parse2(group.stream()),
                            Ok(syn::Expr::Binary(_)
                                | syn::Expr::Cast(_)
                                | syn::Expr::Unary(_)
                                | syn::Expr::Range(_)
                                | syn::Expr::Closure(_)
                                | syn::Expr::Reference(_)
                                | syn::Expr::If(_)
                                | syn::Expr::Match(_))
                        )
                    };
                    let [open, close] = match group.delimiter() {
                        Delimiter::Brace => ["{", "}"],
                        Delimiter::Bracket => ["[", "]"],
                        Delimiter::None if !is_compound() => ["", ""],
                        Delimiter::Parenthesis | Delimiter::None => ["(", ")"],
                    };
                    self.put(open, group.span_open(), false);
                    self.write(group.stream());
                    self.put(close, group.span_close(), false);
                }
                TokenTree::Ident(name) if name == "$crate" => self.put("crate", name.span(), false),
                TokenTree::Ident(name) => {
                    let is_typed = matches!(tokens.peek(), Some(TokenTree::Punct(mark)) if mark.as_char() == ':' && mark.spacing() == Spacing::Alone);
                    self.note(name, is_typed);
                    self.put(&name.to_string(), name.span(), is_joined);
                }
                other => self.put(&other.to_string(), other.span(), is_joined),
            }
            is_joined =
                matches!(&token, TokenTree::Punct(mark) if mark.spacing() == Spacing::Joint);
        }
    }

    fn put(&mut self, text: &str, span: Span, is_joined: bool) {
        let start = if self.is_placed {
            span.start()
        } else {
            proc_macro2::LineColumn { line: 0, column: 0 }
        };
        if !is_joined {
            if start.line > self.line {
                self.text += &"\n".repeat(start.line - self.line);
                (self.line, self.column) = (start.line, 0);
            }
            let is_in_place = start.line == self.line && start.column >= self.column;
            let gap = if is_in_place { start.column - self.column } else { 1 };
            let _ = write!(self.text, "{:gap$}", "");
            self.column += gap;
        }
        self.text += text;
        self.column += text.chars().count();
        self.line += text.matches('\n').count();
        self.previous = [std::mem::take(&mut self.previous[1]), text.to_owned()];
    }

    fn note(&mut self, name: &proc_macro2::Ident, is_typed: bool) {
        let [before, last] = self.previous.each_ref().map(String::as_str);
        let text = name.to_string();
        let is_member = last == "." && before != "." || [before, last] == [":", ":"];
        if is_member || is_keyword(&text) || is_capitalised(&text) {
            return;
        }
        // Stable Rust shows a span's context only in its debug text, as `#3 bytes(..)`.
        let context = format!("{:?}", name.span()).split(' ').next().unwrap_or_default().to_owned();
        let is_bound =
            is_typed || matches!(last, "let" | "for" | "|") || [before, last] == ["let", "mut"];
        let (contexts, bound) = self.names.entry(text).or_default();
        *bound |= is_bound;
        if !contexts.contains(&context) {
            contexts.push(context);
        }
    }

    pub fn unhygienic_variable(&self) -> Option<&str> {
        self.names
            .iter()
            .filter(|(_, (contexts, is_bound))| *is_bound && contexts.len() > 1)
            .map(|(name, _)| name.as_str())
            .min()
    }
}
