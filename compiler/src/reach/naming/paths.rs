//! Finds the item that the path of a definition means.

use std::path::PathBuf;

use super::Namer;
use crate::Error;
use crate::host::{Artifact, Unit};
use crate::instances::public_path;
use crate::reach::tree::{CrateId, ItemId, Kind, Tree};
use crate::reach::{Library, syntax};

/// These stand for the marks in a segment such as `{impl#0}`, so that it parses as a name.
const MARKS: [(&str, &str); 3] = [("{", "__Open_"), ("#", "__Number_"), ("}", "__Close")];
const PRIMITIVES: [&str; 17] = [
    "bool", "char", "str", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16",
    "u32", "u64", "u128", "usize",
];

pub enum Definition {
    /// An item of a crate whose source is read.
    Item(ItemId),
    /// A path that any crate of the GPU's build can use.
    Public(String),
}

pub fn is_primitive(name: &str) -> bool {
    PRIMITIVES.contains(&name)
}

pub fn is_standard(krate: &str) -> bool {
    matches!(krate, "core" | "std" | "alloc")
}

/// Parses a type of the debug information.
pub fn parse(ty: &str) -> Result<syn::Type, Error> {
    let mut text = MARKS.iter().fold(ty.to_owned(), |text, (mark, word)| text.replace(mark, word));
    // A module may have the name of a keyword.
    for word in ty.split(|it: char| !it.is_alphanumeric() && it != '_') {
        if !word.is_empty() && syntax::escaped(word) != word {
            text = text.replace(&format!("::{word}::"), &format!("::r#{word}::"));
        }
    }
    // The value of such a constant is not shown.
    syn::parse_str(&text).ok().filter(|_| !ty.contains("{CONST#")).ok_or_else(|| unnameable(ty))
}

/// Undoes what [`parse`] did to the marks of a type, and removes its spaces.
pub fn unparsed(text: &str) -> String {
    let text = text.replace(' ', "").replace("r#", "");
    MARKS.iter().fold(text, |text, (mark, word)| text.replace(word, mark))
}

pub fn segments(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|it| unparsed(&it.ident.to_string())).collect()
}

/// A type without its paths. A closure keeps its function's name, and loses that one's arguments.
pub fn label(ty: &str) -> String {
    let ty = unparsed(ty);
    let is_in_path = |it: char| it.is_alphanumeric() || "_:{#}".contains(it);
    let mut label = String::new();
    let mut rest = &ty[..];
    while let Some(first) = rest.chars().next() {
        let end = rest.find(|it| !is_in_path(it)).unwrap_or(rest.len()).max(first.len_utf8());
        let (path, after) = rest.split_at(end);
        let mut segments = path.rsplit("::");
        let last = segments.next().unwrap_or_default();
        let function = segments.find(|it| !it.starts_with('{')).unwrap_or_default();
        rest = after;
        match last.strip_prefix("{closure_env") {
            Some(number) => {
                label += &format!("{function}::{{closure{number}");
                rest = after_arguments(rest);
            }
            None => label += last,
        }
    }
    label.replace(',', ", ").replace(';', "; ").replace("->", " -> ")
}

fn after_arguments(text: &str) -> &str {
    let mut depth = 0;
    for (at, letter) in text.char_indices() {
        match letter {
            '<' => depth += 1,
            _ if depth == 0 => return &text[at..],
            '>' if !text[..at].ends_with('-') => depth -= 1,
            _ => {}
        }
    }
    ""
}

pub fn unnameable(ty: &str) -> Error {
    Error::new(format!(
        "the GPU's build cannot name the type `{}`; use a struct, an enum, a number or a `closure!` in its place",
        label(ty)
    ))
}

pub fn ambiguous(path: &[String]) -> Error {
    Error::new(format!(
        "several items are called `{}`, and the GPU's build cannot tell which one is meant; rename one, or depend on one version of its crate",
        path.join("::")
    ))
}

impl Namer<'_> {
    /// Finds the type that is defined at `path`, which starts with its crate.
    pub(super) fn definition(&mut self, path: &[String]) -> Result<Definition, Error> {
        let invocation = self.program.tree.invocation;
        let escaped: Vec<_> = path.iter().map(|it| syntax::escaped(it)).collect();
        let mut found = Vec::new();
        if is_standard(&path[0]) {
            let public = public_path(&escaped, None, invocation)?;
            found.extend(public.map(|it| Definition::Public(format!("::{}::{it}", path[0]))));
        }
        for artifact in self.crates_that_may_define(path)? {
            if let Some(artifact) = artifact {
                let is_given = !matches!(Library::of(artifact), Library::Crate(_));
                if is_given || Unit::of(artifact, invocation)?.is_built_whole() {
                    if let Some(public) = public_path(&escaped, Some(artifact), invocation)? {
                        let root = self.program.tree.alias_of(artifact);
                        found.push(Definition::Public(format!("::{root}::{public}")));
                        continue;
                    } else if is_given {
                        continue;
                    }
                }
            }
            let krate = self.program.crate_of(artifact)?;
            let items = self.program.tree.defined_at(krate, &path[1..]).into_iter();
            let is_type = |&it: &ItemId| matches!(self.program.tree.items[it].kind, Kind::Type);
            found.extend(items.filter(is_type).map(Definition::Item));
        }
        match found.pop() {
            Some(only) if found.is_empty() => Ok(only),
            Some(_) => Err(ambiguous(path)),
            None => Err(unnameable(&path.join("::"))),
        }
    }

    /// The crates in which `path` may be defined. `None` stands for the crate being compiled.
    pub(super) fn crates_that_may_define(
        &self,
        path: &[String],
    ) -> Result<Vec<Option<Artifact>>, Error> {
        let invocation = self.program.tree.invocation;
        let mut crates: Vec<_> = self.crates_called(&path[0]).map(Some).collect();
        // Each version of a crate has files of its own.
        if let Some(files) = self.survey.files.get(&path.join("::")).filter(|_| crates.len() > 1) {
            let mut with_file = Vec::new();
            for artifact in crates.iter().copied().flatten() {
                let unit = Unit::of(artifact, invocation)?;
                let is_own =
                    |it: &PathBuf| unit.files.iter().any(|own| unit.directory.join(own) == *it);
                with_file.extend(files.iter().any(is_own).then_some(Some(artifact)));
            }
            if with_file.len() >= files.len() {
                crates = with_file;
            }
        }
        crates.extend((invocation.unit.name == path[0]).then_some(None));
        Ok(crates)
    }

    pub(super) fn crates_called(&self, name: &str) -> impl Iterator<Item = Artifact> {
        self.survey.crates.iter().copied().filter(move |it| it.name() == name)
    }
}

impl Tree {
    /// The items whose definition has this path after the crate's name. The number in a segment
    /// such as `{impl#0}` is ignored.
    pub(super) fn defined_at(&self, krate: CrateId, path: &[String]) -> Vec<ItemId> {
        let wanted = || {
            path.iter().rev().filter_map(|it| match it.starts_with('{') {
                true => it.starts_with("{impl#").then_some("impl"),
                false => Some(&**it),
            })
        };
        let segment = |id: ItemId| match self.items[id].kind {
            Kind::Include(_) => None,
            Kind::Impl => Some("impl"),
            _ => Some(self.items[id].name),
        };
        let is_it = |&id: &ItemId| {
            self.crate_of(id) == krate && self.ancestors(id).filter_map(segment).eq(wanted())
        };
        (0..self.items.len()).filter(is_it).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_no_paths() {
        let closure = "app::{impl#0}::go::{closure_env#1}<(u8, fn() -> u8), a::B<u8>>";
        let ty = format!("lib::map::K<a::P<[f32; 2]>, {closure}, -3>");
        assert_eq!(label(&ty), "K<P<[f32; 2]>, go::{closure#1}, -3>");
    }

    #[test]
    fn a_path_keeps_its_marks_and_keywords() {
        let syn::Type::Path(ty) = parse("a::move::{impl#2}::P<u8>").unwrap() else { panic!() };
        assert_eq!(segments(&ty.path), ["a", "move", "{impl#2}", "P"]);
    }
}
