//! Reads the hygiene that rustc prints: `name /* SYMBOL#CONTEXT */`, and two tables at the end.

use std::collections::HashMap;

use super::DOLLAR_CRATE;
use crate::reach::lexer::{Token, Tokens};

/// The contexts that tell variables apart, counted from 1. Context 0 is the source's own.
#[derive(Debug, Default)]
pub struct Contexts(Vec<Context>);

#[derive(Debug)]
pub struct Context {
    /// The context of the macro's definition.
    pub parent: u32,
    pub macro_name: &'static str,
}

impl Contexts {
    pub fn get(&self, context: u32) -> Option<&Context> {
        self.0.get(context.checked_sub(1)? as usize)
    }

    /// Reads rustc's tables, and also gives our number for each of rustc's contexts.
    fn read(tables: &'static str) -> (Self, Vec<u32>) {
        let macro_of = |line: &'static str| {
            let (expansion, rest) = line.split_once(": parent: crate")?;
            Some((expansion, rest.split('"').nth(1)?))
        };
        let macros: HashMap<_, _> = tables.lines().filter_map(macro_of).collect();
        let context_of = |line: &'static str| {
            let (parent, mark) = line.split_once(": parent: #")?.1.split_once(", outer_mark: (")?;
            Some((parent.parse::<usize>().ok()?, mark.split_once(", ")?))
        };
        let mut contexts = Self::default();
        let mut numbers = Vec::new();
        let mut known = HashMap::new();
        for (parent, (expansion, transparency)) in tables.lines().filter_map(context_of) {
            let parent = numbers.get(parent).copied().unwrap_or(0);
            // A procedural macro's `call_site` is transparent: its names are the caller's.
            if numbers.is_empty() || transparency.starts_with("Transparent") {
                numbers.push(parent);
                continue;
            }
            numbers.push(*known.entry((parent, expansion)).or_insert_with(|| {
                contexts.0.push(Context {
                    parent,
                    macro_name: macros.get(expansion).copied().unwrap_or_default(),
                });
                contexts.0.len() as u32
            }));
        }
        (contexts, numbers)
    }
}

/// The symbol and the context that are printed after `token`.
fn annotation(printed: &'static str, token: &Token) -> Option<(&'static str, usize)> {
    let comment = printed[token.offset + token.text.len()..].trim_start().strip_prefix("/*")?;
    let (symbol, context) = comment.split_once("*/")?.0.trim().split_once('#')?;
    Some((symbol, context.parse().ok()?))
}

/// The tokens of a printed crate, each with its context.
pub fn annotated(printed: &'static str) -> (Tokens, Contexts) {
    let (code, tables) = printed.rsplit_once("/*\nExpansions:").unwrap_or((printed, ""));
    let (contexts, numbers) = Contexts::read(tables);
    let mut tokens = Tokens::of(code).0;
    let dollar_crate =
        tokens.iter().rfind(|it| it.text == "crate").and_then(|it| annotation(code, it));
    for token in &mut tokens {
        let annotation = annotation(code, token);
        token.context = Some(annotation.and_then(|(_, it)| numbers.get(it).copied()).unwrap_or(0));
        let is_dollar_crate = annotation.zip(dollar_crate).is_some_and(|(a, b)| a.0 == b.0);
        if is_dollar_crate && !matches!(token.text, "crate" | "core" | "std" | "alloc") {
            token.text = format!("{DOLLAR_CRATE}{}", token.text).leak();
        } else if token.text == "gen" {
            // A macro from before edition 2024 may use it as a name.
            token.text = "r#gen";
        }
    }
    part_floats_from_ranges(&mut tokens);
    (Tokens(tokens), contexts)
}

/// rustc prints `0. ..x` as `0...x`, which reads as the old spelling of a pattern `0..=x`.
fn part_floats_from_ranges(tokens: &mut [Token]) {
    let is_number = |token: &Token| token.text.starts_with(|it: char| it.is_ascii_digit());
    for at in 0..tokens.len().saturating_sub(4) {
        let [start, two, one, end, after] = &mut tokens[at..at + 5] else { continue };
        let is_integer = |text: &str| text.bytes().all(|it| it.is_ascii_digit() || it == b'_');
        let ends_with_integer =
            is_number(end) && after.text != "." && !end.text.contains(['e', 'f']);
        let has_dots = (two.text, one.text) == ("..", ".") && two.joined && one.joined;
        if has_dots && is_number(start) && is_integer(start.text) && !ends_with_integer {
            (two.text, one.text, one.joined) = (".", "..", false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRINTED: &str = r#"x /* 7#0 */ x /*
        7#1 */ x /* 7#2 */ x /* 7#3 */ ::dep /* 0#1 */ ::dep /* 9#1 */ crate /* 0#1 */
/*
Expansions:
crate0::{{expn1}}: parent: crate0::{{expn0}}, call_site_ctxt: #0, def_site_ctxt: #0, kind: Macro(Bang, "m")
crate0::{{expn2}}: parent: crate0::{{expn0}}, call_site_ctxt: #0, def_site_ctxt: #0, kind: Macro(Bang, "p")

SyntaxContexts:
#0: parent: #0, outer_mark: (crate0::{{expn0}}, Opaque)
#1: parent: #0, outer_mark: (crate0::{{expn1}}, SemiOpaque)
#2: parent: #0, outer_mark: (crate0::{{expn2}}, Transparent)
#3: parent: #2, outer_mark: (crate0::{{expn1}}, SemiOpaque)
*/"#;

    #[test]
    fn transparent_marks_are_dropped() {
        let (tokens, contexts) = annotated(PRINTED);
        let numbers: Vec<_> = tokens.0[..4].iter().map(|it| it.context.unwrap()).collect();
        assert_eq!(numbers, [0, 1, 0, 1]);
        assert_eq!(contexts.get(1).unwrap().macro_name, "m");
    }

    #[test]
    fn a_float_keeps_its_point_before_a_range() {
        let (tokens, _) = annotated("(0...=9., 1...2., 1...x, 1...9 => a)");
        assert_eq!(tokens.source(tokens.all()), " (0. ..=9., 1. ..2., 1. ..x, 1...9 => a)");
    }

    #[test]
    fn a_dollar_crate_is_told_from_a_crates_name() {
        let (tokens, _) = annotated(PRINTED);
        assert_eq!([tokens.text(5), tokens.text(7)], ["__warplend_crate_dep", "dep"]);
    }
}
