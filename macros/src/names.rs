//! Names for generated code that cannot clash with the user's.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use std::collections::HashSet;
use syn::ext::IdentExt;
use syn::{Lifetime, Path};

/// The path of the `warplend` crate, under the name that the user's manifest gives it.
pub fn runtime_crate() -> Path {
    let name = Ident::new(warplend_compiler::runtime_crate_name(), Span::call_site());
    syn::parse_quote!(::#name)
}

/// The same place, but marked as generated, so that lints pass over it.
pub fn generated(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// Hands out generic parameters, which stable Rust's hygiene does not cover.
pub struct Names {
    types: HashSet<String>,
    lifetimes: HashSet<String>,
    /// A macro may expand to names that are not among the tokens.
    has_macro_call: bool,
}

impl Names {
    /// Avoids every name in `tokens`.
    pub fn avoiding(tokens: TokenStream) -> Self {
        let reserved = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        let mut names = Self {
            types: reserved(&["Self"]),
            lifetimes: reserved(&["static"]),
            has_macro_call: false,
        };
        names.reserve(tokens);
        names
    }

    fn reserve(&mut self, tokens: TokenStream) {
        let mut mark_before = None;
        for token in tokens {
            match &token {
                TokenTree::Group(group) => {
                    self.has_macro_call |= mark_before == Some('!');
                    self.reserve(group.stream());
                }
                TokenTree::Ident(name) => {
                    let is_lifetime = mark_before == Some('\'');
                    let set = if is_lifetime { &mut self.lifetimes } else { &mut self.types };
                    set.insert(name.unraw().to_string());
                }
                _ => {}
            }
            mark_before = if let TokenTree::Punct(it) = &token { Some(it.as_char()) } else { None };
        }
    }

    /// A type parameter named after a variable: `RowStarts` for `row_starts`, or `_RowStarts`
    /// where it could capture a name that a macro expands to.
    pub fn ty(&mut self, variable: &str) -> Ident {
        let capitalised = |word: &str| {
            let mut letters = word.chars();
            let first = letters.next().map(|first| first.to_ascii_uppercase());
            first.into_iter().chain(letters).collect::<String>()
        };
        let mut name: String = variable.split('_').map(capitalised).collect();
        if !name.starts_with(|first: char| first.is_ascii_uppercase()) {
            name.insert_str(0, "Arg");
        }
        if self.has_macro_call {
            name.insert(0, '_');
        }
        Ident::new(&unused(&mut self.types, name), Span::call_site())
    }

    /// A lifetime named after a variable.
    pub fn lifetime(&mut self, variable: &str) -> Lifetime {
        let name = if syn::parse_str::<Ident>(variable).is_ok() { variable } else { "arg" };
        let name = unused(&mut self.lifetimes, name.to_owned());
        Lifetime::new(&format!("'{name}"), Span::call_site())
    }
}

/// Takes `name`, or else the first free one of `name2`, `name3` and so on.
pub fn unused(taken: &mut HashSet<String>, name: String) -> String {
    let mut candidate = name.clone();
    let mut number = 1;
    while !taken.insert(candidate.clone()) {
        number += 1;
        candidate = format!("{name}{number}");
    }
    candidate
}
