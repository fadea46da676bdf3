//! Finds a kernel's place in its crate.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};

use super::Program;
use super::attributes::KERNEL_MARK;
use super::layout::Layout;
use super::lexer::Tokens;
use super::naming::Export;
use super::tree::{File, ItemId, Kind, Tree};
use crate::{Entry, Error, Site, ptx};

/// The prefix of a name that stands for a macro call in an entry point. The kernel's body defines
/// that name.
pub const UNEXPANDED: &str = "__warplend_unexpanded_";

/// Where a build for the GPU starts.
#[derive(Default)]
pub struct Anchor {
    /// The kernel, beside which the entry points stand. It is `None` for open kernels, whose entry
    /// points have a module of their own.
    pub kernel: Option<ItemId>,
    /// What the entry points of open kernels need.
    pub roots: BTreeSet<ItemId>,
    pub exports: Vec<Export>,
    /// The key and the item of each exported closure that is in the crate being compiled.
    pub own_closures: Vec<(String, ItemId)>,
    /// Items that put the instances' types into the debug information.
    pub probes: String,
    /// The entry points and layout probes.
    pub glue: Tokens,
    /// No file shows the kernel, so it sees nothing of its crate.
    pub is_detached: bool,
}

/// One of the places where a macro has put a kernel.
#[derive(Clone, Debug)]
pub struct Place {
    /// What `module_path!()` gives there.
    pub module: String,
    item: ItemId,
    is_detached: bool,
}

/// The text of the documentation that marks a kernel in an expansion.
pub fn kernel_mark(item: &syn::ItemFn, site: Option<&Site>) -> String {
    let signature = &item.sig;
    let body = &item.block;
    format!("{KERNEL_MARK}{}", key_of(quote!(#signature #body), site))
}

/// A name for a macro's input. It is the same in an expansion as in the host's build, whose `cfg`s
/// may be spelled otherwise.
pub fn key_of(tokens: TokenStream, site: Option<&Site>) -> String {
    fn hash(tokens: TokenStream, hasher: &mut DefaultHasher) {
        let mut previous = [String::new(), String::new()];
        for token in tokens {
            let text = match token {
                TokenTree::Group(_) if previous[1] == "#" || previous == ["cfg", "!"] => {
                    String::new()
                }
                TokenTree::Group(group) => {
                    hash(group.stream(), hasher);
                    format!("{:?}", group.delimiter())
                }
                other => other.to_string(),
            };
            text.hash(hasher);
            previous = [std::mem::take(&mut previous[1]), text];
        }
    }
    let mut hasher = DefaultHasher::new();
    site.map(|site| (site.file.file_name(), site.line)).hash(&mut hasher);
    hash(tokens, &mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The text of the entry point at `index`, and of its layout probes.
pub(super) fn glue_of(index: usize, entry: &Entry) -> String {
    let name = quote::format_ident!("{}{index}", ptx::LAYOUTS);
    let probes = &entry.layouts;
    let items = &entry.glue;
    let count = probes.len() + 1;
    let glue = quote! {
        #items
        #[unsafe(no_mangle)]
        static #name: [::core::primitive::u64; #count] = [#((#probes) as ::core::primitive::u64,)* 1];
    };
    Layout::of(glue, false).text
}

impl Anchor {
    pub fn new(program: &Program, place: &Place, entries: &[Entry]) -> Self {
        let tree = &program.tree;
        let kernel = place.item;
        let mut glue: String = entries.iter().enumerate().map(|(at, it)| glue_of(at, it)).collect();
        for &id in &tree.items[kernel].children {
            let item = &tree.items[id];
            let tokens = tree.tokens(id);
            let value = tokens.find(item.outline.range(), &["="]);
            if let Some(start) = value.filter(|_| item.name.starts_with(UNEXPANDED)) {
                glue = glue.replace(item.name, &tokens.source(start + 1..item.outline.end - 1));
            }
        }
        Self {
            kernel: Some(kernel),
            glue: Tokens::new(glue),
            is_detached: place.is_detached,
            ..Self::default()
        }
    }

    /// Whether the build is for this item, so that nothing can stand in for it.
    pub(super) fn is_root(&self, item: ItemId) -> bool {
        self.kernel == Some(item) || self.roots.contains(&item)
    }
}

impl Program {
    /// Where the kernel may be. There are several places only if a macro made equal kernels.
    pub fn places(&mut self, item: &syn::ItemFn, site: Option<&Site>) -> Result<Vec<Place>, Error> {
        let tree = &self.tree;
        let own = |&id: &ItemId| {
            tree.crate_of(id) == 0 && matches!(tree.items[id].kind, Kind::HostFunction)
        };
        let name = item.sig.ident.to_string();
        let named = (0..tree.items.len())
            .filter(|&id| tree.items[id].name == name.trim_start_matches("r#"));
        let (expanded, written): (Vec<_>, Vec<_>) =
            named.filter(own).partition(|&id| key(tree, id).is_some());
        let is_there = |&id: &ItemId| {
            tree.site(id).zip(site).is_some_and(|(a, b)| {
                (a.line, a.column) == (b.line, b.column) && same_file(&a.file, &b.file)
            })
        };
        let mut found: Vec<_> = written.into_iter().filter(is_there).collect();
        if found.is_empty() && !expanded.is_empty() {
            let mark = kernel_mark(item, site);
            found.extend(
                expanded.into_iter().filter(|&id| key(tree, id) == mark.strip_prefix(KERNEL_MARK)),
            );
        }
        if found.is_empty() {
            return self.detached(item, site).map(|place| vec![place]);
        }
        let place = |item| Place { module: module_path(tree, item), item, is_detached: false };
        Ok(found.into_iter().map(place).collect())
    }

    /// Makes a crate of the kernel's own tokens.
    fn detached(&mut self, item: &syn::ItemFn, site: Option<&Site>) -> Result<Place, Error> {
        let mut function = item.clone();
        function.attrs.retain(|it| matches!(it.style, syn::AttrStyle::Inner(_)));
        let layout = Layout::of(function.into_token_stream(), true);
        if let Some(name) = layout.unhygienic_variable() {
            let message = format!(
                "a macro and its caller both use the name `{name}` in this kernel, whose source is in no file, so the GPU's build cannot tell them apart; rename one"
            );
            return Err(Error::new(message));
        }
        let text = format!(
            "#[kernel] {}\nuse ::{}::prelude::*;",
            layout.text,
            crate::runtime_crate_name()
        );
        let path = site.map_or("kernel".into(), |site| site.file.clone());
        let krate = self.tree.crates.len();
        self.add_crate(&self.tree.invocation.unit, File::new(krate, path, text), false);
        self.reindex();
        Ok(Place { module: String::new(), item: self.tree.crates[krate].top[0], is_detached: true })
    }
}

fn key(tree: &Tree, id: ItemId) -> Option<&'static str> {
    let item = &tree.items[id];
    let attributes = tree.config(item.file).attributes(item.outline.start..item.outline.head);
    attributes.iter().find_map(|it| tree.tokens(id).kernel_key(it.start))
}

fn module_path(tree: &Tree, id: ItemId) -> String {
    let modules = tree.ancestors(id).filter(|&it| matches!(tree.items[it].kind, Kind::Module(..)));
    let mut path: Vec<_> = modules.map(|it| super::syntax::escaped(tree.items[it].name)).collect();
    path.push(tree.invocation.unit.name.clone());
    path.reverse();
    path.join("::")
}

fn same_file(a: &Path, b: &Path) -> bool {
    a == b
        || a.file_name() == b.file_name()
            && a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
