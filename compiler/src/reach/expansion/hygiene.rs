//! Renames the variables and labels that only hygiene tells apart, since text has no hygiene.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::ops::Range;

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, Pat};

use super::Contexts;
use crate::reach::lexer::{Class, Tokens};
use crate::reach::syntax::{is_capitalised, is_keyword};

/// The new text of some tokens.
pub type Renamed = HashMap<usize, String>;

/// In the text that is parsed, a token that may be renamed is this prefix and its index.
const STAND_IN: &str = "__warplend_token_";

/// The new names in the item in `range`, or `None` if it cannot be parsed. A name for which
/// `is_constant` holds is no variable in a pattern.
pub fn renamed(
    tokens: &Tokens,
    range: Range<usize>,
    contexts: &Contexts,
    is_constant: &dyn Fn(&str) -> bool,
) -> Option<Renamed> {
    let mut clashing = BTreeMap::<_, Vec<u32>>::new();
    let candidates: Vec<_> = range.clone().filter(|&at| may_be_variable(tokens, at)).collect();
    for &at in &candidates {
        let seen = clashing.entry(tokens.text(at)).or_default();
        seen.extend(tokens.0[at].context.filter(|it| !seen.contains(it)));
    }
    clashing.retain(|_, seen| seen.len() > 1);
    if clashing.is_empty() {
        return Some(Renamed::new());
    }
    let mut text = String::new();
    for at in range {
        let token = &tokens.0[at];
        text.extend((!token.joined).then_some(' '));
        if clashing.contains_key(token.text) && candidates.binary_search(&at).is_ok() {
            let _ =
                write!(text, "{}{STAND_IN}{at}", if token.class == Class::Word { "" } else { "'" });
        } else {
            text += token.text;
        }
    }
    let mut scopes = Scopes {
        tokens,
        contexts,
        is_constant,
        clashing,
        visible: Vec::new(),
        renamed: Renamed::new(),
    };
    visit::visit_item(&mut scopes, &syn::parse_str(&text).ok()?);
    Some(scopes.renamed)
}

fn may_be_variable(tokens: &Tokens, at: usize) -> bool {
    let token = &tokens.0[at];
    match token.class {
        _ if token.context.is_none() => false,
        Class::Literal => {
            token.text.starts_with('\'') && !token.text.ends_with('\'') && token.text != "'static"
        }
        Class::Word => {
            !is_keyword(token.text)
                && !matches!(token.text, "self" | "Self" | "crate" | "super")
                && !matches!(tokens.before(at), "." | "::")
                && tokens.text(at + 1) != "::"
                && tokens.macro_called(at + 1).is_none()
                && tokens.before(at.saturating_sub(1)) != "macro_rules"
        }
        _ => false,
    }
}

enum Visible {
    /// The token that declares a variable or a label.
    Binding(usize),
    /// A `macro_rules!`, which sees the variables before it.
    Macro(String),
}

struct Scopes<'a> {
    tokens: &'a Tokens,
    contexts: &'a Contexts,
    is_constant: &'a dyn Fn(&str) -> bool,
    /// The names that occur in several contexts, with those contexts.
    clashing: BTreeMap<&'static str, Vec<u32>>,
    visible: Vec<Visible>,
    renamed: Renamed,
}

fn token_of(name: &Ident) -> Option<usize> {
    name.to_string().strip_prefix(STAND_IN)?.parse().ok()
}

impl Scopes<'_> {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.visible.len();
        visit(self);
        self.visible.truncate(outer);
    }

    fn bind(&mut self, at: usize) {
        let token = self.tokens.0[at];
        // Shadowing works as in any text, except that a local macro sees past it.
        let macros = self.visible.iter().filter(|it| matches!(it, Visible::Macro(_))).count();
        let contexts = &self.clashing[token.text];
        let number = contexts.iter().position(|&it| Some(it) == token.context).unwrap_or(0);
        let name = token.text.replace("r#", "");
        self.renamed.insert(at, format!("{name}__{}", macros * contexts.len() + number));
        self.visible.push(Visible::Binding(at));
    }

    /// As rustc does: a name loses a macro's mark as the search passes that macro's definition.
    fn refer(&mut self, name: &Ident) {
        let Some(at) = token_of(name) else { return };
        let used = self.tokens.0[at];
        let mut context = used.context.unwrap_or(0);
        for visible in self.visible.iter().rev() {
            match visible {
                Visible::Macro(name) => {
                    let own = self.contexts.get(context).filter(|it| it.macro_name == name);
                    context = own.map_or(context, |it| it.parent);
                }
                &Visible::Binding(binding) => {
                    let bound = self.tokens.0[binding];
                    if bound.text == used.text && bound.context == Some(context) {
                        self.renamed.insert(
                            at,
                            self.renamed[&binding]
                                .rsplit(' ')
                                .next()
                                .unwrap_or_default()
                                .to_owned(),
                        );
                        return;
                    }
                }
            }
        }
    }

    /// Turns the shorthand `S { x }` into `S { x: renamed }`.
    fn spell_out(&mut self, member: &syn::Member) {
        let syn::Member::Named(name) = member else { return };
        let Some(at) = token_of(name).filter(|at| self.renamed.contains_key(at)) else { return };
        let mut first = at;
        while matches!(self.tokens.before(first), "ref" | "mut") {
            first -= 1;
        }
        let text = self.renamed.get(&first).map_or(self.tokens.text(first), String::as_str);
        self.renamed.insert(first, format!("{}: {text}", self.tokens.text(at)));
    }

    fn refer_in(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Ident(name) => self.refer(&name),
                TokenTree::Group(group) => self.refer_in(group.stream()),
                _ => {}
            }
        }
    }
}

impl<'ast> Visit<'ast> for Scopes<'_> {
    /// An inner item sees no variable, and is renamed on its own.
    fn visit_item(&mut self, item: &'ast syn::Item) {
        if let syn::Item::Macro(syn::ItemMacro { ident: Some(name), .. }) = item {
            self.visible.push(Visible::Macro(name.to_string()));
        }
    }

    fn visit_block(&mut self, block: &'ast syn::Block) {
        self.scoped(|scopes| visit::visit_block(scopes, block));
    }

    fn visit_arm(&mut self, arm: &'ast syn::Arm) {
        self.scoped(|scopes| visit::visit_arm(scopes, arm));
    }

    fn visit_local(&mut self, local: &'ast syn::Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        let pattern = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
        match pattern {
            // Whatever its spelling, a name that cannot fail to match is a variable.
            Pat::Ident(name)
                if local.init.as_ref().is_none_or(|it| it.diverge.is_none())
                    && name.subpat.is_none() =>
            {
                token_of(&name.ident).into_iter().for_each(|at| self.bind(at));
            }
            _ => self.visit_pat(&local.pat),
        }
    }

    fn visit_pat_ident(&mut self, pattern: &'ast syn::PatIdent) {
        if let Some(at) = token_of(&pattern.ident) {
            let name = self.tokens.text(at);
            if !is_capitalised(name) && !(self.is_constant)(name) {
                self.bind(at);
            }
        }
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_label(&mut self, label: &'ast syn::Label) {
        token_of(&label.name.ident).into_iter().for_each(|at| self.bind(at));
    }

    fn visit_field_pat(&mut self, field: &'ast syn::FieldPat) {
        self.visit_pat(&field.pat);
        if field.colon_token.is_none() {
            self.spell_out(&field.member);
        }
    }

    fn visit_field_value(&mut self, field: &'ast syn::FieldValue) {
        self.visit_expr(&field.expr);
        if field.colon_token.is_none() {
            self.spell_out(&field.member);
        }
    }

    /// After expansion, the only macro calls left are those of `format_args!` and `asm!`.
    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        match call.parse_body_with(Punctuated::<Expr, syn::Token![,]>::parse_terminated) {
            Ok(arguments) => arguments.iter().for_each(|argument| self.visit_expr(argument)),
            Err(_) => self.refer_in(call.tokens.clone()),
        }
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        match expr {
            Expr::Path(path) => path.path.get_ident().into_iter().for_each(|name| self.refer(name)),
            Expr::Break(syn::ExprBreak { label: Some(label), .. })
            | Expr::Continue(syn::ExprContinue { label: Some(label), .. }) => {
                self.refer(&label.ident)
            }
            _ => {}
        }
        match expr {
            Expr::Let(binding) => {
                self.visit_expr(&binding.expr);
                self.visit_pat(&binding.pat);
            }
            Expr::If(branch) => {
                self.scoped(|scopes| {
                    scopes.visit_expr(&branch.cond);
                    scopes.visit_block(&branch.then_branch);
                });
                branch.else_branch.iter().for_each(|(_, other)| self.visit_expr(other));
            }
            Expr::ForLoop(each) => {
                self.visit_expr(&each.expr);
                self.scoped(|scopes| {
                    each.label.iter().for_each(|label| scopes.visit_label(label));
                    scopes.visit_pat(&each.pat);
                    scopes.visit_block(&each.body);
                });
            }
            Expr::While(_) | Expr::Loop(_) | Expr::Block(_) | Expr::Closure(_) => {
                self.scoped(|scopes| visit::visit_expr(scopes, expr));
            }
            _ => visit::visit_expr(self, expr),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reach::expansion::contexts::annotated;

    /// In `source`, `§` follows a name that the macro `m` wrote.
    fn rename(source: &str) -> String {
        let tables = "/*\nExpansions:\ne: parent: crate0, kind: Macro(Bang, \"m\")
#0: parent: #0, outer_mark: (r, Opaque)\n#1: parent: #0, outer_mark: (e, SemiOpaque)\n*/";
        let (tokens, contexts) = annotated((source.replace('§', "/* 7#1 */") + tables).leak());
        let renamed = renamed(&tokens, tokens.all(), &contexts, &|name| name == "limit").unwrap();
        let text = |at| renamed.get(&at).map_or(tokens.text(at), String::as_str).replace(' ', "");
        tokens.all().map(text).collect()
    }

    #[track_caller]
    fn assert_renamed(body: &str, expected: &str) {
        assert_eq!(
            rename(&format!("fn f() {{ {body} }}")),
            format!("fnf(){{{}}}", expected.replace(' ', ""))
        );
    }

    #[test]
    fn a_macros_variable_does_not_capture_its_callers() {
        assert_renamed(
            "let x = 1; { let x§ = x; x§ + x }",
            "let x__0 = 1; { let x__1 = x__0; x__1 + x__0 }",
        );
    }

    #[test]
    fn a_callers_variable_does_not_capture_a_function() {
        assert_renamed("let g = 1; g§(g)", "let g__0 = 1; g(g__0)");
    }

    #[test]
    fn a_local_macro_sees_the_variables_before_it() {
        assert_renamed(
            "let x = 1; macro_rules! m {} for x in 0..2 { g(x, x§); }",
            "let x__0 = 1; macro_rules! m {} for x__2 in 0..2 { g(x__2, x__0); }",
        );
    }

    #[test]
    fn fields_keep_their_names() {
        assert_renamed(
            "let S { ref x } = s; let x§ = s.x; S { x§, y: x }",
            "let S { x: ref x__0 } = s; let x__1 = s.x; S { x: x__1, y: x__0 }",
        );
    }

    #[test]
    fn a_binding_ends_with_its_scope() {
        assert_renamed(
            "let x§ = 0; if let Some(x) = x() { x } else { x() }",
            "let x__0 = 0; if let Some(x__1) = x() { x__1 } else { x() }",
        );
    }

    #[test]
    fn labels_are_hygienic_and_constants_are_not() {
        assert_renamed(
            "'a: loop { 'a§: loop { break 'a; } }",
            "'a__0: loop { 'a__1: loop { break 'a__0; } }",
        );
        assert_renamed(
            "match limit { limit§ => None, None§ => {} }",
            "match limit { limit => None, None => {} }",
        );
    }
}
