//! Frees `HashMap` and `HashSet` of hashbrown, which rust-src may lack.
//!
//! They keep their signatures, so code that names them compiles. They would need a heap to run.

use super::lacks;
use crate::reach::lexer::Class;
use crate::sysroot::edit::File;

pub fn without_hashbrown(text: &str) -> Option<String> {
    let text = lacks::hollow(text, "collections");
    let mut file = File::new(&text);
    for import in file.runs_of("use hashbrown") {
        let item = file.item_at(import.start)?;
        file.replace(item, "");
    }
    for path in [file.runs_of("base::"), file.runs_of("hashbrown::")].concat() {
        let tokens = &file.tokens;
        if matches!(tokens.text(path.end), "HashMap" | "HashSet") {
            continue;
        }
        let mut end = path.end + 1;
        let mut used = String::new();
        if tokens.text(end) == "<" {
            let close = tokens.find_in_signature(end..tokens.all().end, &[">"])?;
            for argument in tokens.list(end + 1..close) {
                let is_lifetime = tokens.is(argument.start, Class::Literal);
                let argument = tokens.source(argument);
                let argument = argument.trim();
                used +=
                    &if is_lifetime { format!("&{argument} (),") } else { format!("{argument},") };
            }
            end = close + 1;
        }
        file.replace(path.start..end, &format!("base::Absent<({used})>"));
    }
    Some(file.finish() + "use crate::warplend_tables as base;\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_of_hashbrown_become_stand_ins_with_the_same_parameters() {
        let text = "use hashbrown::hash_map::{self as base, Other};
struct Map<K, V, S, A> { base: base::HashMap<K, V, S, A> }
struct Iter<'a, K> { base: base::AnyName<'a, K> }
fn convert(error: hashbrown::Error) { base::anything() }";
        let expected = "
struct Map<K, V, S, A> { base: base::HashMap<K, V, S, A> }
struct Iter<'a, K> { base: base::Absent<(&'a (),K,)> }
fn convert(error: base::Absent<()>) { LACKS }use crate::warplend_tables as base;
";
        let changed = without_hashbrown(text).unwrap();
        assert_eq!(changed.replace(&lacks::call("collections"), "LACKS"), expected);
    }
}
