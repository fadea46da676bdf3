//! Writes out the kept items as a crate.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Selection;
use super::config::Config;
use super::lexer::{Class, Token};
use super::repair::{Level, STUB};
use super::source::{Source, page_name};
use super::syntax::{Leaf, escaped, is_capitalised};
use super::tree::{File, ItemId, Kind, ROOT, Tree};

const MISSING: &str = "::__warplend::__private::support::Missing";

struct Writer<'a> {
    selection: &'a Selection<'a>,
    tree: &'a Tree,
    /// The kept items and all that are around them.
    shown: BTreeSet<ItemId>,
    source: Source,
    page: usize,
}

impl Selection<'_> {
    pub fn render(&self) -> Source {
        let tree = &self.index.tree;
        let outwards =
            |&item: &ItemId| std::iter::successors(Some(item), |&item| tree.items[item].parent);
        let shown = self.kept.items.iter().chain(&self.anchor.item).flat_map(outwards).collect();
        let mut source = Source { has_true_lines: self.kept.needs_true_lines, ..Source::default() };
        source.add_page(tree.files[ROOT].path.clone(), Some(ROOT));
        let mut writer = Writer { selection: self, tree, shown, source, page: 0 };
        tree.top.iter().for_each(|&item| writer.item(item));
        if self.anchor.item.is_none() {
            writer.add("#[allow(unused_imports)] use ::__warplend::prelude::*;");
            writer.kernel_and_glue();
        }
        writer.source.append("extern crate core as std; #[macro_use] extern crate __warplend;");
        writer.source
    }
}

impl<'a> Writer<'a> {
    fn add(&mut self, text: &str) {
        self.source.pages[self.page].add(text);
    }

    fn place(&mut self, token: &Token, text: &str) {
        self.source.pages[self.page].place(token, text);
    }

    fn on_new_page(
        &mut self,
        file: &File,
        id: Option<usize>,
        write: impl FnOnce(&mut Self),
    ) -> String {
        let page = self.source.add_page(file.path.clone(), id);
        let outer = std::mem::replace(&mut self.page, page);
        write(self);
        self.page = outer;
        page_name(page)
    }

    fn kernel_and_glue(&mut self) {
        let anchor = &self.selection.anchor;
        for file in anchor.detached.iter().chain([&anchor.glue]) {
            let name = self.on_new_page(file, None, |writer| {
                if std::ptr::eq(file, &anchor.glue) {
                    return file.tokens.0.iter().for_each(|token| writer.place(token, token.text));
                }
                writer.add("#[inline(always)]");
                writer.tokens(
                    Config { invocation: &writer.tree.invocation, file },
                    file.tokens.all(),
                );
            });
            // In a block, `include!` would have to give an expression.
            match self.tree.scopes[anchor.scope].block {
                None => self.add(&format!("include!({name:?});")),
                Some(_) => {
                    let text =
                        self.source.pages.pop().map(|page| page.into_line()).unwrap_or_default();
                    self.add(&text);
                }
            }
        }
    }

    /// Copies tokens, with what depends on the host's build evaluated.
    fn tokens(&mut self, config: Config<'_>, range: Range<usize>) {
        let (tokens, mut at) = (&config.file.tokens, range.start);
        while at < range.end {
            let token = &tokens.0[at];
            if let Some(open) = tokens.attribute_bracket(at) {
                let text = config.translated_attribute(at);
                if !text.is_empty() {
                    self.place(token, &text);
                }
                at = tokens.next(open);
            } else if let Some((text, end)) = self.evaluated_macro(config, at) {
                self.place(token, &text);
                at = end;
            } else {
                self.place(token, token.text);
                at += 1;
            }
        }
    }

    /// The value and the end of a call at `at` that the child compiler would evaluate differently.
    fn evaluated_macro(&mut self, config: Config<'_>, at: usize) -> Option<(String, usize)> {
        let tokens = &config.file.tokens;
        if tokens.before(at) == "::" || !matches!(tokens.text(at + 1), "!" | "::") {
            return None;
        }
        let (path, bang) = tokens.path(at);
        let arguments = tokens.inside(bang + 1);
        if tokens.text(bang) != "!"
            || !tokens.is(bang + 1, Class::Open)
            || tokens.contains(arguments.clone(), "$")
        {
            return None;
        }
        let contents = || config.included(arguments.start).map(|(_, bytes)| bytes);
        let text = match *path.last()? {
            "cfg" => config.holds(arguments.clone()).to_string(),
            "include_bytes" => format!("b\"{}\"", contents()?.escape_ascii()),
            "include_str" => format!("{:?}", String::from_utf8(contents()?).ok()?),
            "include" => {
                let included = super::lexer::Tokens::new(String::from_utf8(contents()?).ok()?);
                format!("({})", included.source(included.all()))
            }
            "env" | "option_env" => {
                self.source.environment.push(std::env::var(config.string(arguments.start)?).ok());
                return None;
            }
            _ => return None,
        };
        Some((text, tokens.next(bang + 1)))
    }

    fn item(&mut self, id: ItemId) {
        if !self.shown.contains(&id) {
            return;
        }
        let (selection, item) = (self.selection, &self.tree.items[id]);
        let (config, outline) = (self.tree.config(item.file), item.outline);
        let tokens = &config.file.tokens;
        let children =
            |writer: &mut Self| item.children.iter().for_each(|&child| writer.item(child));
        match (&item.kind, selection.repairs.get(&id).map(|repair| repair.level)) {
            _ if selection.anchor.kernel() == Some(id) => {
                self.add("#[inline(always)]");
                self.code(id, outline.head..outline.end);
            }
            (&Kind::Module(_, file), _) => {
                let name =
                    file.map(|file| self.on_new_page(&self.tree.files[file], Some(file), children));
                self.add(&format!("#[macro_use] #[path = {:?}]", name.as_deref().unwrap_or(".")));
                self.tokens(
                    config,
                    outline.head..outline.body.map_or(outline.end, |open| open + 1),
                );
                if file.is_none() {
                    children(self);
                    self.add("}");
                }
            }
            (&Kind::Include(file), _) => {
                let name = self.on_new_page(&self.tree.files[file], Some(file), children);
                self.add(&format!("include!({name:?});"));
            }
            (Kind::Branch, _) => children(self),
            (_, Some(Level::Removed)) => {}
            _ if !selection.kept.items.contains(&id) => self.shell(id),
            (_, Some(Level::Placeholder)) => self.placeholder(id),
            (_, Some(Level::Stub)) => {
                let head = outline.start..outline.keyword;
                let constness = tokens.find(outline.head..head.end, &["const"]);
                self.tokens(config, outline.head..constness.unwrap_or(head.end));
                self.tokens(
                    config,
                    constness.map_or(head.end, |at| at + 1)..outline.body.unwrap_or(outline.end),
                );
                self.add(&format!(
                    "{{ unsafe extern \"C\" {{ safe fn {STUB}{id}() -> !; }} {STUB}{id}() }}"
                ));
            }
            (Kind::Import(leaf), None) => self.import(id, leaf),
            (Kind::Impl | Kind::Trait | Kind::Foreign, None) if outline.body.is_some() => {
                self.tokens(config, outline.start..outline.body.unwrap_or(outline.end) + 1);
                for &member in &item.children {
                    if selection.kept.items.contains(&member) {
                        self.item(member);
                    }
                }
                self.add("}");
                item.children
                    .iter()
                    .filter(|member| !selection.kept.items.contains(member))
                    .for_each(|&member| self.item(member));
            }
            (kind, None) => {
                self.code(id, outline.range());
                if matches!(kind, Kind::Type) {
                    let definition = || self.text_of(config, outline.start..outline.end);
                    let impls = config.derived_impls(outline.start..outline.head, definition);
                    self.add(&impls);
                } else if tokens.text(outline.keyword) == "static"
                    && self.tree.container(id).is_none()
                {
                    self.add(&format!(
                        "const _: fn() = || ::__warplend::__private::support::is_immutable(&{});",
                        escaped(item.name)
                    ));
                }
            }
        }
        if selection.anchor.item == Some(id) {
            self.kernel_and_glue();
        }
    }

    fn text_of(&mut self, config: Config<'_>, range: Range<usize>) -> String {
        self.on_new_page(config.file, None, |writer| writer.tokens(config, range));
        self.source.pages.pop().map(|page| page.into_line()).unwrap_or_default()
    }

    /// Code that may have items inside it.
    fn code(&mut self, id: ItemId, range: Range<usize>) {
        let (tree, mut at) = (self.tree, range.start);
        let config = tree.config(tree.items[id].file);
        for &child in tree.items[id].children.iter().filter(|&&child| !tree.is_statement(child)) {
            let outline = tree.items[child].outline;
            self.tokens(config, at..outline.start.max(at));
            self.item(child);
            at = outline.end;
        }
        self.tokens(config, at..range.end);
    }

    /// Stands for a function or an `impl` of which only some inner items are needed.
    fn shell(&mut self, id: ItemId) {
        let (tree, item) = (self.tree, &self.tree.items[id]);
        self.add("const _: () = {");
        let mut open = Vec::new();
        for &child in
            item.children.iter().filter(|child| self.shown.contains(child)).collect::<Vec<_>>()
        {
            let mut blocks: Vec<_> = tree
                .outwards(tree.items[child].scope)
                .take_while(|scope| item.blocks.contains(scope))
                .collect();
            blocks.reverse();
            let common = open.iter().zip(&blocks).take_while(|(a, b)| a == b).count();
            self.add(&("}".repeat(open.len() - common) + &"{".repeat(blocks.len() - common)));
            open = blocks;
            self.item(child);
        }
        self.add(&("}".repeat(open.len()) + "};"));
    }

    fn visibility(&self, id: ItemId) -> String {
        let (tokens, head) = (self.tree.tokens(id), self.tree.items[id].outline.head);
        tokens.source(head..tokens.after_visibility(head))
    }

    fn import(&mut self, id: ItemId, leaf: &Leaf) {
        let tokens = self.tree.tokens(id);
        let segments: Vec<_> = leaf
            .path
            .iter()
            .map(|&it| if it == "::" { String::new() } else { escaped(it) })
            .collect();
        let (visibility, path) = (self.visibility(id), segments.join("::"));
        let text = match leaf.name {
            "std" | "core" | "__warplend" => return,
            "*" => format!("{visibility} use {path}::*;"),
            _ if tokens.text(self.tree.items[id].outline.keyword) == "extern" => {
                tokens.source(self.tree.items[id].outline.head..self.tree.items[id].outline.end)
            }
            name => format!("{visibility} use {path} as {};", escaped(name)),
        };
        self.source.pages[self.page].place_alone(&tokens.0[leaf.at], &text);
    }

    /// Keeps the name taken, so that nothing else slips into its place, and makes any use an error.
    fn placeholder(&mut self, id: ItemId) {
        let (tokens, item) = (self.tree.tokens(id), &self.tree.items[id]);
        let (visibility, name) = (self.visibility(id), escaped(item.name));
        let parameters = tokens
            .find_in_signature(item.outline.keyword..item.outline.end, &["("])
            .map(|open| tokens.list(tokens.inside(open)));
        let receiver = parameters
            .and_then(|list| list.into_iter().next())
            .filter(|first| tokens.contains(first.clone(), "self"));
        let receiver = receiver.map_or("", |first| {
            match (tokens.text(first.start), tokens.contains(first, "mut")) {
                ("&", true) => "&mut self,",
                ("&", false) => "&self,",
                _ => "self,",
            }
        });
        let module = format!("{visibility} mod {name} {{}}");
        let function = format!(
            "{visibility} fn {name}({receiver} _: {MISSING}, _: {MISSING}, _: [{MISSING}; 1]) {{}}"
        );
        let constant = format!("{visibility} const {name}: {MISSING} = {MISSING};");
        let (text, at) = match &item.kind {
            Kind::Function | Kind::HostFunction => (function, item.outline.head),
            // Taking its address would compile, so that must fail later.
            Kind::Value if tokens.text(item.outline.keyword) == "static" => (
                format!(
                    "unsafe extern \"C\" {{ #[link_name = \"{STUB}{id}\"] {visibility} safe static {name}: {MISSING}; }}"
                ),
                item.outline.head,
            ),
            Kind::Value => (constant, item.outline.head),
            Kind::Import(leaf) => {
                (module + if is_capitalised(item.name) { &constant } else { &function }, leaf.at)
            }
            _ if item.outline.body.is_none() && tokens.text(item.outline.keyword) == "struct" => {
                (module + &constant, item.outline.head)
            }
            _ => (module, item.outline.head),
        };
        self.source.pages[self.page].place_alone(&tokens.0[at], &text);
    }
}
