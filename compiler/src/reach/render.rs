//! Writes out the kept items as crates.

use std::collections::BTreeSet;
use std::ops::Range;

use super::lexer::Token;
use super::naming::{Export, SELF, in_place_of_self};
use super::repair::Level;
use super::source::{CrateSource, ENTRIES, Mark, Page, Source};
use super::syntax::{Leaf, escaped};
use super::tree::{CrateId, FileId, ItemId, Kind, Tree};
use super::{Library, Selection};
use crate::host::Artifact;

/// What the source is compiled for.
#[derive(Clone, Copy, PartialEq)]
pub enum Machine {
    Gpu,
    /// The host compiles it only to show which of the doubtful imports are used.
    Host,
}

/// What std's macros expand to, and what does the same without `std`.
const WITHOUT_STD: [([&str; 4], &str); 3] = [
    (["::", "std", "io", "_print"], "::__warplend::print::print"),
    (["::", "std", "io", "_eprint"], "::__warplend::print::print"),
    (["::", "std", "rt", "begin_panic"], "::core::panicking::panic"),
];

struct Writer<'a> {
    selection: &'a Selection<'a>,
    tree: &'a Tree,
    machine: Machine,
    /// The items to write, and all that are around them.
    shown: &'a BTreeSet<ItemId>,
    /// Tells this crate's pages from those of the others.
    prefix: String,
    pages: Vec<Page>,
    page: usize,
}

impl Selection<'_> {
    pub fn render(&self, machine: Machine) -> Source {
        let tree = &self.program.tree;
        let mut written: BTreeSet<_> =
            self.kept.items.iter().copied().chain(self.anchor.kernel).collect();
        let mut links = self.kept.links.clone();
        if machine == Machine::Host {
            for &import in &self.kept.doubtful {
                let found = self.program.resolver().import(import, super::resolve::Namespace::Type);
                written.extend(found.trail.iter().chain([&import]));
                links.extend(found.links);
            }
        }
        let shown = written.iter().flat_map(|&item| tree.ancestors(item)).collect();
        let externs_of =
            |krate| links.iter().filter(move |it| it.from == krate).map(|it| (it.name, it.to));

        let mut order = Vec::new();
        let read = |to| tree.crates.iter().position(|it| it.unit.artifact == Some(to));
        let dependencies = |krate| externs_of(krate).filter_map(|(_, to)| read(to)).collect();
        let home = self.anchor.kernel.map_or(0, |it| tree.crate_of(it));
        after_dependencies(home, &dependencies, &mut order);
        let render = |(position, &krate): (usize, &CrateId)| {
            let unit = tree.crates[krate].unit;
            let namesakes =
                order[..position].iter().filter(|&&it| tree.crates[it].unit.name == unit.name);
            let prefix = if position + 1 == order.len() {
                "f".to_owned()
            } else {
                format!("{}-{}-", unit.name, namesakes.count())
            };
            let writer = Writer {
                selection: self,
                tree,
                machine,
                shown: &shown,
                prefix,
                pages: Vec::new(),
                page: 0,
            };
            writer.krate(krate, externs_of(krate).collect())
        };
        Source(order.iter().enumerate().map(render).collect())
    }
}

fn after_dependencies(
    krate: CrateId,
    dependencies: &dyn Fn(CrateId) -> Vec<CrateId>,
    order: &mut Vec<CrateId>,
) {
    if !order.contains(&krate) {
        dependencies(krate).into_iter().for_each(|it| after_dependencies(it, dependencies, order));
        order.push(krate);
    }
}

impl<'a> Writer<'a> {
    fn krate(mut self, id: CrateId, externs: Vec<(&'static str, Artifact)>) -> CrateSource {
        let krate = &self.tree.crates[id];
        self.on_new_page(krate.root_file, &krate.top);
        let root = self.tree.config(krate.root_file);
        let mut attributes = root.crate_attributes();
        let is_taken = |name: &str| {
            let named = self.tree.scopes[krate.root_scope].names.get(name).into_iter().flatten();
            named.into_iter().any(|&it| self.shown.contains(&it) && !self.is_standard_crate(it))
        };
        let has_std = self.selection.plan.has(Library::Std);
        let mut declarations = Vec::new();
        if self.machine == Machine::Gpu && !has_std {
            attributes.push("no_std".to_owned());
            declarations.extend((!is_taken("std")).then(|| "extern crate core as std;".to_owned()));
        } else {
            attributes.extend(root.is_no_std().then(|| "no_std".to_owned()));
            let standard = [if root.is_no_std() { "std" } else { "core" }, "alloc"];
            declarations.extend(
                standard.iter().filter(|it| !is_taken(it)).map(|it| format!("extern crate {it};")),
            );
        }
        // The device crate brings `println!`, and the methods of floats that `core` lacks.
        let links_std = !root.is_no_std() || krate.unit.uses_warplend() || self.declares_std(id);
        if self.machine == Machine::Gpu && links_std {
            declarations.push("#[macro_use] extern crate __warplend;".to_owned());
        }
        if krate.unit.edition == "2015" {
            let free = externs.iter().filter(|(name, _)| !is_taken(name));
            declarations.extend(free.map(|(name, _)| format!("extern crate {name};")));
        }
        let anchor = self.selection.anchor;
        let exports = anchor.exports.iter().filter(|it| self.tree.crate_of(it.item) == id);
        declarations.extend(exports.map(Export::declaration));
        if id == 0 && anchor.kernel.is_none() && self.machine == Machine::Gpu {
            declarations.push(format!("#[path = {ENTRIES:?}] mod __warplend_entries;"));
            let mut page = Page::new(ENTRIES.to_owned(), root.file.path.clone(), false);
            page.add(&anchor.glue.source(anchor.glue.all()));
            self.pages.push(page);
        }
        self.pages[0].add(&declarations.concat());
        CrateSource {
            unit: krate.unit,
            pages: self.pages,
            attributes,
            externs,
            has_gpu_definitions: krate.has_gpu_definitions,
        }
    }

    fn declares_std(&self, krate: CrateId) -> bool {
        self.tree.scopes[self.tree.crates[krate].root_scope].names.contains_key("std")
    }

    /// Whether the item is an `extern crate` at the root that every copy gets anyway.
    fn is_standard_crate(&self, id: ItemId) -> bool {
        let item = &self.tree.items[id];
        let is_at_root = self.tree.scopes[item.scope].parent.is_none();
        matches!(item.name, "core" | "std" | "alloc")
            && self.tree.keyword(id) == "extern"
            && is_at_root
    }

    fn add(&mut self, text: &str) {
        self.pages[self.page].add(text);
    }

    /// Writes `text` for the token `at` of `item`.
    fn place(&mut self, item: ItemId, at: usize, text: &str) {
        self.pages[self.page].place(&self.tree.tokens(item).0[at], text, Mark { item, token: at });
    }

    /// Writes text that is in no file, as if it stood at the token `at`.
    fn place_made(&mut self, item: ItemId, at: usize, text: &str) {
        let token = Token { joined: false, ..self.tree.tokens(item).0[at] };
        self.pages[self.page].place(&token, text, Mark { item, token: at });
    }

    fn on_new_page(&mut self, file: FileId, items: &[ItemId]) -> String {
        let name = format!("{}{}.rs", self.prefix, self.pages.len());
        let outer = std::mem::replace(&mut self.page, self.pages.len());
        self.pages.push(Page::new(
            name.clone(),
            self.tree.files[file].path.clone(),
            self.selection.kept.needs_true_lines,
        ));
        self.items(items);
        self.page = outer;
        name
    }

    fn items(&mut self, items: &[ItemId]) {
        items.iter().for_each(|&item| self.item(item));
    }

    fn item(&mut self, id: ItemId) {
        if !self.shown.contains(&id) {
            return;
        }
        let selection = self.selection;
        let item = &self.tree.items[id];
        let outline = item.outline;
        let is_asked_about = self.machine == Machine::Host
            && matches!(item.kind, Kind::Import(_))
            && !selection.kept.items.contains(&id)
            || self.machine == Machine::Host && selection.kept.doubtful.contains(&id);
        match (&item.kind, selection.plan.level(id)) {
            (&Kind::Module(_, file), _) => {
                let name = file.map(|file| self.on_new_page(file, &item.children));
                self.place_made(
                    id,
                    outline.head,
                    &format!("#[path = {:?}] ", name.as_deref().unwrap_or(".")),
                );
                self.tokens(id, outline.head..outline.body.map_or(outline.end, |open| open + 1));
                if file.is_none() {
                    self.items(&item.children);
                    self.add("}");
                }
            }
            (&Kind::Include(file), _) => {
                let name = self.on_new_page(file, &item.children);
                self.place_made(id, outline.head, &format!("include!({name:?});"));
            }
            (Kind::Import(leaf), _) if is_asked_about => self.import(id, leaf),
            _ if !selection.kept.items.contains(&id) => self.shell(id),
            (_, Some(level)) => {
                self.stand_in(id, level);
                self.shell(id);
            }
            (Kind::Import(leaf), None) => self.import(id, leaf),
            (Kind::Impl | Kind::Trait | Kind::Foreign, None) => {
                self.tokens(id, outline.start..outline.body.map_or(outline.end, |open| open + 1));
                item.children.iter().for_each(|&member| self.member(member));
                self.add("}");
                let is_whole = |it: &ItemId| {
                    selection.kept.items.contains(it) && selection.plan.level(*it).is_none()
                };
                item.children
                    .iter()
                    .filter(|it| !is_whole(it))
                    .for_each(|&member| self.shell(member));
            }
            (_, None) if self.exports_of(id).next().is_some() => {
                self.exports_of(id).for_each(|export| self.export(export))
            }
            (_, None) => {
                self.code(id, outline.range());
                if self.machine == Machine::Gpu && self.tree.keyword(id) == "static" {
                    let name = escaped(item.name);
                    self.add(&format!("const _: fn() = || ::__warplend::__private::support::is_immutable(&{name});"));
                }
            }
        }
    }

    fn member(&mut self, id: ItemId) {
        match self.selection.plan.level(id) {
            _ if !self.selection.kept.items.contains(&id) => {}
            Some(level) => self.stand_in(id, level),
            None => self.code(id, self.tree.items[id].outline.range()),
        }
    }

    fn stand_in(&mut self, id: ItemId, level: Level) {
        let item = &self.tree.items[id];
        let tokens = self.tree.tokens(id);
        let outline = item.outline;
        match (level, &item.kind) {
            (Level::Stub, Kind::Type) => {
                self.place_made(id, outline.head, &self.tree.opaque_struct(id))
            }
            (Level::Stub, _) => {
                // The stub of a function cannot be `const`.
                let constness = tokens.find(outline.head..outline.keyword, &["const"]);
                let body = self.tree.body_start(id).unwrap_or(outline.end - 1);
                self.tokens(id, outline.head..constness.unwrap_or(outline.keyword));
                self.tokens(id, constness.map_or(outline.keyword, |at| at + 1)..body);
                self.place_made(id, body, &self.tree.stub_body(id));
            }
            (Level::Placeholder, Kind::Import(leaf)) => {
                self.place_made(id, leaf.at, &self.tree.placeholder(id))
            }
            (Level::Placeholder, _) => {
                self.place_made(id, outline.head, &self.tree.placeholder(id))
            }
            (Level::Removed, _) => {}
        }
    }

    fn import(&mut self, id: ItemId, leaf: &Leaf) {
        if self.is_standard_crate(id) {
            return;
        }
        let is_doubtful =
            self.machine == Machine::Host && self.selection.kept.doubtful.contains(&id);
        // rustc counts an import as used if another crate could use it.
        let is_exported = is_doubtful && self.tree.may_be_exported(id);
        let visibility =
            if is_exported { "pub(crate)".to_owned() } else { self.tree.visibility(id) };
        let segment = |&name: &&str| if name == "::" { String::new() } else { escaped(name) };
        let path = leaf.path.iter().map(segment).collect::<Vec<_>>().join("::");
        let is_std_missing = self.machine == Machine::Gpu && !self.selection.plan.has(Library::Std);
        let text = match (&leaf.path[..], escaped(leaf.name)) {
            (["extern", "std"], name) if is_std_missing => {
                format!("{visibility} extern crate core as {name};")
            }
            (["extern", krate], name) => format!("{visibility} extern crate {krate} as {name};"),
            (["crate"], name) if self.tree.keyword(id) == "extern" => {
                format!("{visibility} extern crate self as {name};")
            }
            _ if leaf.name == "*" => format!("{visibility} use {path}::*;"),
            (_, name) => format!("{visibility} use {path} as {name};"),
        };
        self.place_made(id, leaf.at, &text);
    }

    /// The kernel and its entry points, in a scope of their own, as they are on the host.
    fn kernel(&mut self, id: ItemId) {
        let outline = self.tree.items[id].outline;
        self.add("const _: () = { #[inline(always)]");
        self.code(id, self.tree.tokens(id).after_visibility(outline.head)..outline.end);
        if self.machine == Machine::Gpu {
            let glue = &self.selection.anchor.glue;
            self.place_made(id, outline.end - 1, &glue.source(glue.all()));
        }
        self.add("};");
    }

    fn exports_of(&self, id: ItemId) -> impl Iterator<Item = &'a Export> + use<'a> {
        self.selection.anchor.exports.iter().filter(move |it| it.item == id)
    }

    fn export(&mut self, export: &Export) {
        let id = export.item;
        let outline = self.tree.items[id].outline;
        let tokens = self.tree.tokens(id);
        if self.tree.is_closure(id) {
            self.place_made(id, outline.head, &export.before);
            self.code(id, outline.body.map_or(0..0, |open| tokens.inside(open)));
        } else if self.tree.may_be_exported(id) {
            self.code(id, outline.range());
        } else {
            // Only a `pub` type can be used anywhere. Hygiene hides that name from globs, and an
            // import gives the user's name its own visibility back.
            let name = tokens.text(outline.keyword + 1);
            let shell = format!("__warplend_public_{}", export.name);
            let definition = format!(
                "macro {shell}([$($a:tt)*] [$($b:tt)*] [$($c:tt)*] [$($d:tt)*]) {{ $($a)* {name} $($b)* $($c)* {name} $($d)* }} {shell}! {{ ["
            );
            self.place_made(id, outline.start, &definition);
            self.tokens(id, outline.start..outline.head);
            self.add(&format!("pub {}] [", tokens.text(outline.keyword)));
            self.code(id, outline.keyword + 2..outline.end);
            self.add(&format!("] [{} use] [as {name};] }}", self.tree.visibility(id)));
        }
        self.add(&export.after);
    }

    /// What a closure has in the place of `self` and `Self`, since it is written outside their `impl`.
    fn replaced_self(&self, id: ItemId, at: usize) -> Option<String> {
        let tokens = self.tree.tokens(id);
        match (tokens.text(at), tokens.text(at + 1)) {
            ("self", next) if next != "::" && self.tree.is_closure(id) => Some(SELF.to_owned()),
            ("Self", next) => {
                Some(in_place_of_self(self.exports_of(id).next()?.self_type.as_ref()?, next))
            }
            _ => None,
        }
    }

    /// Stands for an item of which only the kernel or some inner items are needed.
    fn shell(&mut self, id: ItemId) {
        let tree = self.tree;
        let item = &self.tree.items[id];
        if Some(id) == self.selection.anchor.kernel {
            return self.kernel(id);
        } else if matches!(item.kind, Kind::Impl | Kind::Trait | Kind::Foreign) {
            return item.children.iter().for_each(|&member| self.shell(member));
        }
        let mut open = Vec::new();
        for &child in item.children.iter().filter(|child| self.shown.contains(child)) {
            let scopes = tree.outwards(tree.items[child].scope);
            let mut blocks: Vec<_> =
                scopes.take_while(|scope| item.blocks.contains(scope)).collect();
            blocks.reverse();
            if open.is_empty() {
                self.add("const _: () = {");
            }
            let common = open.iter().zip(&blocks).take_while(|(a, b)| a == b).count();
            self.add(&("}".repeat(open.len() - common) + &"{".repeat(blocks.len() - common)));
            open = blocks;
            self.item(child);
        }
        if !open.is_empty() {
            self.add(&("}".repeat(open.len()) + "};"));
        }
    }

    /// Code that may have items inside it.
    fn code(&mut self, id: ItemId, range: Range<usize>) {
        let mut at = range.start;
        for &child in &self.tree.items[id].children {
            let outline = self.tree.items[child].outline;
            self.tokens(id, at..outline.start.max(at));
            self.item(child);
            at = outline.end;
        }
        self.tokens(id, at..range.end);
    }

    /// Copies tokens of an item, with what depends on the host's build evaluated.
    fn tokens(&mut self, id: ItemId, range: Range<usize>) {
        let config = self.tree.config(self.tree.items[id].file);
        let tokens = &config.file.tokens;
        let Some(renamed) = self.tree.renamed(id) else {
            let error =
                "::core::compile_error! { \"warplend cannot parse what macros made of this\" }";
            return self.place_made(id, self.tree.items[id].outline.head, error);
        };
        let mut at = range.start;
        while at < range.end {
            let (text, end) = match tokens.attribute_bracket(at) {
                Some(open) => (Some(config.translated_attribute(at)), tokens.next(open)),
                None => self
                    .replaced_path(id, at)
                    .map_or((self.replaced_self(id, at), at + 1), |(text, end)| (Some(text), end)),
            };
            match text.as_ref().or(renamed.get(&at)) {
                Some(text) if text.is_empty() => {}
                Some(text) => self.place(id, at, text),
                None => self.place(id, at, tokens.text(at)),
            }
            at = end;
        }
    }

    /// The text and the end of a `cfg!`, or of a path into `std`'s printing or panics, at `at`.
    fn replaced_path(&self, id: ItemId, at: usize) -> Option<(String, usize)> {
        let config = self.tree.config(self.tree.items[id].file);
        let tokens = &config.file.tokens;
        if !matches!(tokens.text(at), "::" | "cfg" | "core" | "std") || tokens.before(at) == "::" {
            return None;
        }
        let (path, after) = tokens.path(at);
        if path.last() == Some(&"cfg") && tokens.macro_called(after).is_some() {
            return Some((
                config.holds(tokens.inside(after + 1)).to_string(),
                tokens.next(after + 1),
            ));
        }
        let (_, replacement) = WITHOUT_STD.iter().find(|(known, _)| path == known)?;
        let is_needed = self.machine == Machine::Gpu && !self.selection.plan.has(Library::Std);
        is_needed.then(|| ((*replacement).to_owned(), after))
    }
}
