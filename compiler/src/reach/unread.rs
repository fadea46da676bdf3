//! Answers a few questions about dependencies that are not read, from a search of their text.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::{Mutex, PoisonError};

use super::lexer::Tokens;
use crate::host::{Artifact, Invocation, Unit};

/// How many aliases are followed to a type.
const MAX_ALIASES: usize = 8;

fn files_with(unit: &Unit, text: &str) -> Vec<Tokens> {
    let files = unit.files.iter().flat_map(|file| fs::read_to_string(unit.directory.join(file)));
    files.filter(|it| it.contains(text)).map(Tokens::new).collect()
}

/// Whether `name` is surely a type or trait of the crate's own, and no other name for a foreign one.
pub fn is_own_type(artifact: Artifact, name: &'static str, invocation: &Invocation) -> bool {
    static KNOWN: Mutex<BTreeMap<(Artifact, &str), bool>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    *known.entry((artifact, name)).or_insert_with(|| {
        let unit = Unit::of(artifact, invocation);
        unit.is_ok_and(|unit| defines(&|name| files_with(unit, name), name, 0))
    })
}

fn defines(files_with: &dyn Fn(&str) -> Vec<Tokens>, name: &str, depth: usize) -> bool {
    let mut is_found = false;
    for tokens in files_with(name) {
        for at in tokens.all().filter(|&at| tokens.word(at) == Some(name)) {
            match tokens.before(at) {
                "struct" | "enum" | "union" | "trait" => is_found = true,
                "type" if tokens.before(at - 1) == "pub" => {
                    let equals = tokens.find_in_signature(at..tokens.0.len(), &["=", ";"]);
                    let value = equals.and_then(|at| tokens.path(at + 1).0.pop());
                    is_found = depth < MAX_ALIASES
                        && value.is_some_and(|it| defines(files_with, it, depth + 1));
                    if !is_found {
                        return false;
                    }
                }
                "as" if matches!(tokens.text(at + 1), ";" | "," | "}") => return false,
                _ => {}
            }
        }
    }
    is_found
}

/// The editions of the crates below `unit` that have a `macro_rules!` of this name.
pub fn editions_of_macro(
    unit: &Unit,
    name: &str,
    invocation: &Invocation,
) -> BTreeSet<&'static str> {
    let mut editions = BTreeSet::new();
    let mut seen = BTreeSet::new();
    let mut pending = vec![unit];
    while let Some(user) = pending.pop() {
        let used = user.externs.iter().filter(|(_, it)| !it.is_proc_macro && seen.insert(*it));
        for library in used.flat_map(|&(_, it)| Unit::of(it, invocation)) {
            let defines_it = |tokens: &Tokens| {
                let is_it = |at| tokens.text(at) == "macro_rules" && tokens.text(at + 2) == name;
                tokens.all().any(is_it)
            };
            if files_with(library, &format!("! {name}")).iter().any(defines_it) {
                editions.insert(library.edition.as_str());
            }
            pending.push(library);
        }
    }
    editions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_are_followed_and_anything_else_is_in_doubt() {
        let source = "pub struct Matrix<T>(T); pub type Vector<T = f32> = base::Matrix<T>;
            pub type Real = f64; pub use other::{Complex, Old as Error}; enum Error {}
            impl Tr for A { type Matrix = u8; } pub type Cycle = Cycle;";
        let is_own = |name| defines(&|_| vec![Tokens::of(source)], name, 0);
        assert_eq!(["Matrix", "Vector"].map(is_own), [true; 2]);
        assert_eq!(["Real", "Complex", "Error", "Cycle"].map(is_own), [false; 4]);
    }
}
