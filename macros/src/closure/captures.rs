//! Finds the outer variables of which a closure might capture only a part.
//!
//! One that this misses, inside another macro, is an error in the GPU's build.

use proc_macro2::Ident;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, ExprClosure, Pat, Token, parse_quote};

/// The macros whose arguments are expressions, and bind no names for each other.
const PLAIN_MACROS: [&str; 19] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "dbg",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "eprint",
    "eprintln",
    "format_args",
    "panic",
    "print",
    "println",
    "todo",
    "unimplemented",
    "unreachable",
    "unroll",
    "write",
    "writeln",
];

/// The macros whose arguments start as those of `matches!` do.
const MATCHING_MACROS: [&str; 3] = ["assert_matches", "debug_assert_matches", "matches"];

/// Also gives those that are indexed or have a method called, since they are often buffers. Any
/// other name may be a generic function's, which could not be written alone.
pub fn partly_used(closure: &ExprClosure) -> Vec<Ident> {
    let mut finder = Finder::default();
    finder.visit_expr_closure(closure);
    finder.found
}

#[derive(Default)]
struct Finder {
    bound: Vec<Ident>,
    found: Vec<Ident>,
}

impl Finder {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        visit(self);
        self.bound.truncate(outer);
    }

    fn note(&mut self, place: &Expr) {
        match place {
            Expr::Group(inner) => self.note(&inner.expr),
            Expr::Paren(inner) => self.note(&inner.expr),
            Expr::Path(path) => {
                let is_outer_variable = |name: &&Ident| {
                    !name.to_string().starts_with(char::is_uppercase)
                        && !self.bound.contains(name)
                        && !self.found.contains(name)
                };
                let variable = path.path.get_ident().filter(is_outer_variable).cloned();
                self.found.extend(variable);
            }
            _ => {}
        }
    }
}

impl<'ast> Visit<'ast> for Finder {
    /// An inner item sees no variable.
    fn visit_item(&mut self, _: &'ast syn::Item) {}

    fn visit_pat_ident(&mut self, pattern: &'ast syn::PatIdent) {
        self.bound.push(pattern.ident.clone());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_block(&mut self, block: &'ast syn::Block) {
        self.scoped(|finder| visit::visit_block(finder, block));
    }

    fn visit_arm(&mut self, arm: &'ast syn::Arm) {
        self.scoped(|finder| visit::visit_arm(finder, arm));
    }

    fn visit_stmt(&mut self, statement: &'ast syn::Stmt) {
        match statement {
            // It may declare any variable that it names.
            syn::Stmt::Macro(call) if arguments(&call.mac).is_none() => {
                self.bound.extend(call.mac.tokens.clone().into_iter().filter_map(|it| match it {
                    proc_macro2::TokenTree::Ident(name) => Some(name),
                    _ => None,
                }))
            }
            _ => visit::visit_stmt(self, statement),
        }
    }

    fn visit_local(&mut self, local: &'ast syn::Local) {
        if let Some(init) = &local.init {
            let pattern = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
            if !matches!(pattern, Pat::Ident(_) | Pat::Wild(_)) {
                self.note(&init.expr);
            }
            self.visit_local_init(init);
        }
        self.visit_pat(&local.pat);
    }

    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        arguments(call).iter().flatten().for_each(|it| self.visit_expr(it));
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        match expr {
            Expr::Field(it) => self.note(&it.base),
            Expr::Index(it) => self.note(&it.expr),
            Expr::MethodCall(it) => self.note(&it.receiver),
            Expr::Match(it) => self.note(&it.expr),
            Expr::Struct(it) => it.rest.iter().for_each(|rest| self.note(rest)),
            Expr::Assign(it) if !matches!(*it.left, Expr::Path(_)) => self.note(&it.right),
            _ => {}
        }
        match expr {
            Expr::Let(binding) => {
                self.note(&binding.expr);
                self.visit_expr(&binding.expr);
                self.visit_pat(&binding.pat);
            }
            Expr::If(branch) => {
                self.scoped(|finder| {
                    finder.visit_expr(&branch.cond);
                    finder.visit_block(&branch.then_branch);
                });
                branch.else_branch.iter().for_each(|(_, other)| self.visit_expr(other));
            }
            Expr::ForLoop(each) => {
                self.visit_expr(&each.expr);
                self.scoped(|finder| {
                    finder.visit_pat(&each.pat);
                    finder.visit_block(&each.body);
                });
            }
            Expr::While(_) | Expr::Closure(_) => {
                self.scoped(|finder| visit::visit_expr(finder, expr))
            }
            _ => visit::visit_expr(self, expr),
        }
    }
}

/// What a macro evaluates, if it is a known one.
fn arguments(call: &syn::Macro) -> Option<Vec<Expr>> {
    let name = call.path.segments.last()?.ident.to_string();
    let is_matching = MATCHING_MACROS.contains(&&*name);
    if !is_matching && !PLAIN_MACROS.contains(&&*name) {
        return None;
    }
    let parse = |input: ParseStream<'_>| {
        let first = is_matching.then(|| as_match(input)).transpose()?;
        let rest = Punctuated::<Expr, Token![,]>::parse_terminated(input)?;
        Ok(first.into_iter().chain(rest).collect())
    };
    call.parse_body_with(parse).ok()
}

/// Reads `value, pattern if guard,`.
fn as_match(input: ParseStream<'_>) -> syn::Result<Expr> {
    let value = input.parse::<Expr>()?;
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    let guard = guard.iter();
    Ok(parse_quote!(match (#value) { #pattern #(if #guard)* => () }))
}

#[cfg(test)]
mod tests {
    #[track_caller]
    fn assert_found(closure: &str, expected: &[&str]) {
        let found = super::partly_used(&syn::parse_str(closure).unwrap());
        assert_eq!(found.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_variable_is_found_wherever_a_part_of_it_is_used() {
        assert_found(
            "|i| { let (x, _) = a; assert!(b.0); S { x, ..c }.f(self.d, e[i]) }",
            &["a", "b", "c", "self", "e"],
        );
    }

    #[test]
    fn the_closures_own_names_and_functions_are_not() {
        assert_found(
            "|p| { let q = p.a; if let Some(r) = f(q.b) { r.map(g) } else { LIMIT.c } }",
            &[],
        );
    }

    #[test]
    fn the_standard_macros_hide_no_variable() {
        assert_found(
            "|| { matches!(a, (0, _)); todo!(\"{}\", b.0); matches!(c.0, A(n) | B(n) if n.0 > d.0,) }",
            &["a", "b", "c", "d"],
        );
    }

    #[test]
    fn a_binding_hides_a_variable_only_in_its_scope() {
        assert_found("|| { { let a = 1; a.f() }; let b = b.0; a.0 + b.0 }", &["b", "a"]);
    }
}
