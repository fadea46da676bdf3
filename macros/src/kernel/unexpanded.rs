//! Macro calls and `$crate` paths in a kernel's parameters and options.
//!
//! The entry points repeat them, but the GPU's build has no macros. So each gets a name, which the
//! expanded crate defines in the kernel's body, and the compiler puts that definition in its place.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Path, Type, parse_quote};
use warplend_compiler::{Entry, UNEXPANDED};

#[derive(Default)]
pub struct Definitions(BTreeMap<Ident, TokenStream>);

impl Definitions {
    /// Leaves names in the place of what only the host's compiler can expand.
    pub fn take_from(&mut self, entry: &mut Entry) {
        for tokens in entry.layouts.iter_mut().chain([&mut entry.glue]) {
            let text = tokens.to_string();
            if text.contains(['!', '$']) {
                let mut block: Block = parse_quote!({ #tokens });
                self.visit_block_mut(&mut block);
                *tokens = block.stmts.iter().map(ToTokens::to_token_stream).collect();
            }
        }
    }

    pub fn items(&self) -> impl Iterator<Item = &TokenStream> {
        self.0.values()
    }

    fn define(&mut self, written: &dyn ToTokens, is_type: bool) -> Ident {
        let mut hasher = DefaultHasher::new();
        (written.to_token_stream().to_string(), is_type).hash(&mut hasher);
        let name = format_ident!("{UNEXPANDED}{:016x}", hasher.finish());
        let head = if is_type { quote!(type #name) } else { quote!(const #name: ()) };
        self.0.insert(name.clone(), quote!(#head = #written;));
        name
    }
}

impl VisitMut for Definitions {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Macro(call) => *ty = Type::Verbatim(self.define(call, true).into_token_stream()),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Macro(call) => {
                let name = self.define(call, false);
                *expr = parse_quote!((#name));
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_path_mut(&mut self, path: &mut Path) {
        if let Some(first) = path.segments.first_mut().filter(|it| it.ident == "$crate") {
            let root = &first.ident;
            first.ident = self.define(&quote!(#root), true);
        }
        visit_mut::visit_path_mut(self, path);
    }
}
