//! Finds a kernel's place in its crate.

use std::collections::HashMap;
use std::fmt::Write;

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use super::lexer::Tokens;
use super::tree::{File, ItemId, Kind, ROOT, ScopeId, Tree};
use crate::{Error, Request, ptx};

pub struct Anchor {
    /// The kernel, or the macro call that makes it. Without one, it sees nothing of its crate.
    pub item: Option<ItemId>,
    pub scope: ScopeId,
    /// The kernel's own tokens, if no file shows them as they are.
    pub detached: Option<File>,
    /// The entry points and layout probes.
    pub glue: File,
}

impl Anchor {
    pub fn find(tree: &Tree, request: &Request) -> Result<Self, Error> {
        let mut glue = TokenStream::new();
        for (index, entry) in request.entries.iter().enumerate() {
            let (name, probes) = (quote::format_ident!("{}{index}", ptx::LAYOUTS), &entry.layouts);
            let count = probes.len() + 1;
            glue.extend([entry.glue.clone(), quote!(#[unsafe(no_mangle)] static #name: [u64; #count] = [#((#probes) as u64,)* 1];)]);
        }
        let glue = File::new("glue".into(), Layout::of(glue, false).text);

        let place = request.site.as_ref().and_then(|site| {
            let file = tree.files.iter().position(|file| same_file(&file.path, &site.file))?;
            tree.item_at(file, tree.files[file].token_at(site)?)
        });
        let mut function = request.item.clone();
        function.attrs.retain(|it| matches!(it.style, syn::AttrStyle::Inner(_)));
        function.vis = syn::Visibility::Inherited;
        let layout = Layout::of(function.into_token_stream(), true);
        let own = File::new(
            request.site.as_ref().map_or("kernel".into(), |site| site.file.clone()),
            layout.text.clone(),
        );
        let item = place.and_then(|place| match tree.items[place].kind {
            Kind::MacroDefinition => only_call(tree, place),
            _ => Some(place),
        });
        let is_shown = item.is_some_and(|item| {
            let (tokens, outline) = (tree.tokens(item), tree.items[item].outline);
            matches!(tree.items[item].kind, Kind::Function | Kind::HostFunction)
                && spelling(tokens, tokens.after_visibility(outline.head)..outline.end)
                    == spelling(&own.tokens, own.tokens.all())
        });
        if let Some(name) = layout.unhygienic_variable().filter(|_| !is_shown) {
            let message = format!(
                "a macro and its caller both use the name `{name}` in this kernel, and the GPU's build cannot tell them apart; rename one"
            );
            return Err(Error::new(message).at(request.site.clone()));
        }
        let scope = item.map_or(ROOT, |item| tree.items[item].scope);
        Ok(Self { item, scope, detached: (!is_shown).then_some(own), glue })
    }

    /// The kernel's item, if the source shows it.
    pub fn kernel(&self) -> Option<ItemId> {
        self.item.filter(|_| self.detached.is_none())
    }
}

fn same_file(a: &std::path::Path, b: &std::path::Path) -> bool {
    a == b
        || a.file_name() == b.file_name()
            && a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// A call of a macro, if all its calls are in one scope.
fn only_call(tree: &Tree, definition: ItemId) -> Option<ItemId> {
    let is_call = |&id: &ItemId| {
        matches!(tree.items[id].kind, Kind::MacroCall)
            && tree.items[id].name == tree.items[definition].name
    };
    let calls: Vec<_> = (0..tree.items.len()).filter(is_call).collect();
    calls.first().copied().filter(|&first| {
        calls.iter().all(|&call| tree.items[call].scope == tree.items[first].scope)
    })
}

/// The text without spaces, and without attributes, since comments may be among them.
fn spelling(tokens: &Tokens, range: std::ops::Range<usize>) -> String {
    let (mut text, mut at) = (String::new(), tokens.after_attributes(range.start));
    while at < range.end {
        // syn drops some optional commas.
        text.extend(Some(tokens.text(at)).filter(|token| *token != ","));
        at = tokens.after_attributes(at + 1);
    }
    text
}

/// Tokens as text, each at its own line and column as far as they follow each other.
#[derive(Default)]
struct Layout {
    text: String,
    is_placed: bool,
    line: usize,
    column: usize,
    /// The last two words or marks.
    previous: [String; 2],
    /// The hygiene contexts in which each name is used, and whether it is bound as a variable.
    names: HashMap<String, (Vec<String>, bool)>,
}

impl Layout {
    fn of(tokens: TokenStream, is_placed: bool) -> Self {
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
        let ([before, last], text) =
            (self.previous.each_ref().map(String::as_str), name.to_string());
        let is_member = last == "." && before != "." || [before, last] == [":", ":"];
        if is_member || super::syntax::is_keyword(&text) || super::syntax::is_capitalised(&text) {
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

    fn unhygienic_variable(&self) -> Option<&str> {
        self.names
            .iter()
            .filter(|(_, (contexts, is_bound))| *is_bound && contexts.len() > 1)
            .map(|(name, _)| name.as_str())
            .min()
    }
}
