//! Procedural macros. Code that loses an attribute still compiles, but means something else.

use proc_macro::{Delimiter, Group, Ident, TokenStream, TokenTree};

/// Turns each `u8` in a type's definition into `u32`.
#[proc_macro_attribute]
pub fn widened(_: TokenStream, item: TokenStream) -> TokenStream {
    widen(item)
}

fn widen(tokens: TokenStream) -> TokenStream {
    let widen_one = |token| match token {
        TokenTree::Ident(name) if name.to_string() == "u8" => Ident::new("u32", name.span()).into(),
        TokenTree::Group(group) => Group::new(group.delimiter(), widen(group.stream())).into(),
        other => other,
    };
    tokens.into_iter().map(widen_one).collect()
}

/// Multiplies a function's result.
#[proc_macro_attribute]
pub fn scaled(factor: TokenStream, item: TokenStream) -> TokenStream {
    with_body(item, |body| format!("{factor} * {{ {body} }}"))
}

/// Adds a constant `OFFSET` to an impl.
#[proc_macro_attribute]
pub fn offset(offset: TokenStream, item: TokenStream) -> TokenStream {
    with_body(item, |body| format!("const OFFSET: u64 = {offset}; {body}"))
}

fn with_body(item: TokenStream, change: impl Fn(TokenStream) -> String) -> TokenStream {
    let mut tokens: Vec<_> = item.into_iter().collect();
    let Some(TokenTree::Group(body)) = tokens.pop() else { panic!("the item needs a body") };
    tokens.push(Group::new(Delimiter::Brace, change(body.stream()).parse().unwrap()).into());
    tokens.into_iter().collect()
}

/// Unlike the built-in derive, this gives 7 for the one field of a tuple struct.
#[proc_macro_derive(Default)]
pub fn default(item: TokenStream) -> TokenStream {
    let name = item.into_iter().skip_while(|token| token.to_string() != "struct").nth(1).unwrap();
    format!("impl ::core::default::Default for {name} {{ fn default() -> Self {{ Self(7) }} }}")
        .parse()
        .unwrap()
}

/// An array of so many squares.
#[proc_macro]
pub fn squares(len: TokenStream) -> TokenStream {
    let squares: Vec<u64> = (0..len.to_string().parse().unwrap()).map(|i| i * i).collect();
    format!("{squares:?}").parse().unwrap()
}
