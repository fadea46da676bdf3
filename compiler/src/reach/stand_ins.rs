//! What is written in the place of an item that cannot be compiled for the GPU.

use super::lexer::Class;
use super::syntax::{escaped, is_capitalised};
use super::tree::{ItemId, Kind, Tree};

/// A stub calls this undefined function, with its item's number after it.
pub const STUB: &str = "__warplend_stub_";
/// The name of a type with no size and no methods, before its item's number.
const OPAQUE: &str = "__WarplendOpaque";
/// A placeholder's type holds an array whose length is this plus its item's number. No real code
/// has such a length.
const FIRST_LENGTH: usize = 777_000_000;

/// The item whose stand-in's type a compiler's message shows.
pub fn shown_in(message: &str) -> Option<ItemId> {
    let number_after = |prefix| {
        let rest = message.split_once(prefix)?.1;
        rest.split(|it: char| !it.is_ascii_digit()).next()?.parse::<usize>().ok()
    };
    number_after(OPAQUE).or_else(|| number_after("[(); ")?.checked_sub(FIRST_LENGTH))
}

impl Tree {
    pub fn visibility(&self, id: ItemId) -> String {
        let tokens = self.tokens(id);
        let head = self.items[id].outline.head;
        tokens.source(head..tokens.after_visibility(head))
    }

    /// A body or a value that is an error only if it is used.
    pub fn stub_body(&self, id: ItemId) -> String {
        match self.items[id].kind {
            Kind::Value => format!("= ::core::panic!(\"{STUB}{id}\");"),
            _ => format!("{{ unsafe extern \"C\" {{ safe fn {STUB}{id}() -> !; }} {STUB}{id}() }}"),
        }
    }

    /// The token after a type's name and generic parameters.
    pub fn end_of_generics(&self, id: ItemId) -> usize {
        let tokens = self.tokens(id);
        let outline = self.items[id].outline;
        let open = outline.keyword + 2;
        let close = tokens.find_in_signature(open..outline.end, &[">"]);
        close.filter(|_| tokens.text(open) == "<").map_or(open, |at| at + 1)
    }

    /// A struct with no size and no fields, of which only associated items can be used.
    pub fn opaque_struct(&self, id: ItemId) -> String {
        let tokens = self.tokens(id);
        let outline = self.items[id].outline;
        let (start, end) = (outline.keyword + 3, self.end_of_generics(id));
        let mut marks = String::new();
        let mut at = start;
        while at + 1 < end {
            match tokens.text(at) {
                "const" => {}
                name if name.starts_with('\'') => marks += &format!("&{name} (),"),
                name => marks += &format!("*const {name},"),
            }
            at = tokens.find_in_signature(at..end - 1, &[","]).map_or(end, |it| it + 1);
        }
        let head = tokens.source(outline.head..end);
        let opaque = format!("{OPAQUE}{id}");
        let marks = format!("::core::marker::PhantomData<({marks})>");
        let fields = match outline.body {
            Some(_) => format!("{{ __warplend_marks: {marks}, __warplend_rest: {opaque} }}"),
            None => format!("({marks}, {opaque});"),
        };
        format!("unsafe extern \"C\" {{ type {opaque}; }} {head} {fields}")
    }

    /// Keeps the name taken, so that nothing else slips into its place, and makes any use an error.
    pub fn placeholder(&self, id: ItemId) -> String {
        let tokens = self.tokens(id);
        let item = &self.items[id];
        let visibility = self.visibility(id);
        let name = escaped(item.name);
        let container = self.container(id).map(|it| &self.items[it].kind);
        let receiver = tokens
            .receiver(&item.outline)
            .filter(|_| matches!(item.kind, Kind::Function | Kind::HostFunction));
        // A trait stays usable as `dyn` only if such a function asks for a size.
        let needs_size = matches!(container, Some(Kind::Trait))
            && !receiver.is_some_and(|it| it.starts_with('&'));
        let bound = if needs_size { "where Self: ::core::marker::Sized" } else { "" };
        let receiver = receiver.map(|it| format!("{it},")).unwrap_or_default();
        // It has no methods, and a tuple is always printed in full.
        let missing = format!("(::core::marker::PhantomData<[(); {}]>,)", FIRST_LENGTH + id);
        let function = format!(
            "{visibility} fn {name}({receiver} _: {missing}, _: {missing}, _: [{missing}; 1]) {bound}"
        );
        let constant = |visibility: &str, name: &str| {
            format!("{visibility} const {name}: {missing} = (::core::marker::PhantomData,);")
        };
        let module = |contents: &str| format!("{visibility} mod {name} {{ {contents} }}");
        // Taking its address would compile, so that must fail later.
        let variable = format!(
            "pub type {OPAQUE}{id}; #[link_name = \"{STUB}{id}\"] {visibility} static {name}: {OPAQUE}{id};"
        );
        match (&item.kind, self.keyword(id)) {
            (Kind::Function, _) if matches!(container, Some(Kind::Foreign)) => function + ";",
            (Kind::Function | Kind::HostFunction, _) => function + "{}",
            (_, "static") if container.is_some() => variable,
            (_, "static") => format!("unsafe extern \"C\" {{ {variable} }}"),
            (Kind::Value, _) => constant(&visibility, &name),
            (Kind::Import(_), _) if is_capitalised(item.name) => {
                module("") + &constant(&visibility, &name)
            }
            (Kind::Import(_), _) => module("") + &function + "{}",
            // A glob may import the variants, which a pattern would otherwise take for variables.
            (_, "enum") => {
                let inside = item.outline.body.map_or(0..0, |open| tokens.inside(open));
                let names = tokens.outermost(inside).filter(|&at| {
                    tokens.is(at, Class::Word) && matches!(tokens.before(at), "{" | "," | "]")
                });
                let names: std::collections::BTreeSet<_> =
                    names.map(|at| tokens.text(at)).collect();
                module(
                    &names.into_iter().map(|variant| constant("pub", variant)).collect::<String>(),
                )
            }
            (_, "struct") if item.outline.body.is_none() => {
                module("") + &constant(&visibility, &name)
            }
            _ => module(""),
        }
    }
}
