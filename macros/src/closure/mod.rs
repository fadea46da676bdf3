//! `closure!`: a `move` closure whose text the GPU's build can find.

mod captures;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Error, ExprClosure, Result, parse_quote};
use warplend_compiler::{self as compiler, CLOSURE_MARK, Survey};

use crate::kernel::{site_of, table};
use crate::names::{generated, runtime_crate};

pub fn expand(tokens: TokenStream) -> TokenStream {
    let mut closure = match parse(tokens.clone()) {
        Ok(closure) => closure,
        Err(error) => return error.into_compile_error(),
    };
    let key = compiler::key_of(tokens.clone(), site_of(Span::call_site()).as_ref());
    let krate = runtime_crate();
    let mark = format_ident!("{CLOSURE_MARK}{key}");
    // The GPU's build knows the types of variables, but not those of their fields.
    let wholes = captures::partly_used(&closure).into_iter().map(|variable| {
        quote_spanned!(generated(variable.span())=> #krate::__private::capture(&#variable);)
    });
    let wholes: TokenStream = wholes.collect();
    let body = statements(&closure.body);
    closure.capture = Some(Default::default());

    if compiler::is_expanding() {
        closure.body = parse_quote!({ #wholes #body });
        // The item is for an instance. The closure itself serves code that runs on the GPU anyway.
        return quote!({ fn #mark() { #closure } #closure });
    }
    closure.body = parse_quote!({ let #mark = (); #wholes #body });
    let items = table::items(Span::call_site());
    let references = captured_references(&key, &tokens);
    let errors = table::errors_of(&key, &tokens);
    let errors = if references.is_empty() { errors } else { references };
    quote!({ #items #errors #closure })
}

/// The body without its braces, which would be linted inside the block that `expand` adds.
fn statements(body: &syn::Expr) -> TokenStream {
    match body {
        syn::Expr::Block(syn::ExprBlock { attrs, label: None, block }) if attrs.is_empty() => {
            block.stmts.iter().map(ToTokens::to_token_stream).collect()
        }
        other => other.to_token_stream(),
    }
}

fn parse(tokens: TokenStream) -> Result<ExprClosure> {
    let with_comma = |input: syn::parse::ParseStream<'_>| {
        let expr = input.parse::<syn::Expr>()?;
        input.parse::<Option<syn::Token![,]>>().map(|_| expr)
    };
    let mut expr = syn::parse::Parser::parse2(with_comma, tokens)?;
    while let syn::Expr::Group(group) = expr {
        expr = *group.expr;
    }
    match expr {
        syn::Expr::Closure(closure) => match closure.asyncness {
            Some(token) => {
                Err(Error::new(token.span, "a kernel cannot call an `async` closure; remove this"))
            }
            None => Ok(closure),
        },
        other => Err(Error::new_spanned(
            other,
            "`closure!` takes a closure's text; to pass a function, write `closure!(|x| function(x))`",
        )),
    }
}

/// An error at each captured variable that is a reference. The borrow checker would let a `'static`
/// one pass, and report any other where it is made.
fn captured_references(key: &str, tokens: &TokenStream) -> TokenStream {
    let Ok(Some(survey)) = Survey::current() else { return TokenStream::new() };
    let error = |name: &str| {
        let message = format!(
            "`{name}` is a reference or a pointer, which a closure for a kernel cannot capture; copy \
             the values that it needs into variables, or pass a buffer to the kernel as `&[T]`"
        );
        Error::new(find(tokens.clone(), name).unwrap_or(Span::call_site()), message)
            .into_compile_error()
    };
    survey.captured_pointers(key).into_iter().map(error).collect()
}

/// The first `name` that is no field or method.
fn find(tokens: TokenStream, name: &str) -> Option<Span> {
    let mut follows_dot = false;
    tokens.into_iter().find_map(|token| {
        let is_dot = matches!(&token, TokenTree::Punct(it) if it.as_char() == '.');
        let is_member = std::mem::replace(&mut follows_dot, is_dot);
        match token {
            TokenTree::Group(group) => find(group.stream(), name),
            TokenTree::Ident(it) if !is_member && it.unraw() == name => Some(it.span()),
            _ => None,
        }
    })
}
