//! Gives expanded tokens their places in the source, which rustc does not print.
//!
//! A run of tokens that the source has too gets its place there. Any other token gets that of the
//! macro call, as in the host's own panics. Only messages depend on this.

use std::collections::HashMap;
use std::ops::Range;

use crate::reach::lexer::{Class, Token, Tokens};

/// This many equal tokens in a row count as a copy from the source, and not as chance.
const RUN: usize = 3;

pub fn place(expanded: &mut [Token], source: &Tokens, written: Range<usize>) {
    let mut runs = HashMap::<_, Vec<usize>>::new();
    for (index, run) in source.0[written.clone()].windows(RUN).enumerate() {
        runs.entry(texts(run)).or_default().push(written.start + index);
    }
    let calls = calls_in(source, written.clone());
    let mut cursor = written.start;
    let mut is_in_run = true;
    for at in 0..expanded.len() {
        is_in_run &= cursor < written.end
            && is_callers(&expanded[at])
            && expanded[at].text == source.text(cursor);
        if !is_in_run && let Some(starts) = run_at(expanded, at).and_then(|run| runs.get(&run)) {
            cursor = *starts.iter().find(|&&start| start >= cursor).unwrap_or(&starts[0]);
            is_in_run = true;
        }
        let call = || calls.iter().rfind(|call| call.contains(&cursor));
        let place = if is_in_run { cursor } else { call().map_or(cursor, |call| call.start) };
        let place = source.0[place.min(written.end - 1)];
        (expanded[at].line, expanded[at].column) = (place.line, place.column);
        // An expansion's own bracket can pass for the call's, which must not end the call.
        is_in_run &= !calls.iter().any(|call| call.end == cursor + 1);
        cursor += usize::from(is_in_run);
    }
}

fn is_callers(token: &Token) -> bool {
    token.context == Some(0)
}

fn texts(run: &[Token]) -> [&'static str; RUN] {
    std::array::from_fn(|index| run[index].text)
}

fn run_at(tokens: &[Token], at: usize) -> Option<[&'static str; RUN]> {
    let run = tokens.get(at..at + RUN)?;
    let is_telling = run.iter().any(|it| matches!(it.class, Class::Word | Class::Literal));
    (is_telling && run.iter().all(is_callers)).then(|| texts(run))
}

/// The tokens of each macro call in `range`. A call comes before those inside it.
///
/// A call in a block or a closure is a statement of the user's own, while any other inner call is
/// taken for a part of the outer.
fn calls_in(source: &Tokens, range: Range<usize>) -> Vec<Range<usize>> {
    let mut calls = Vec::new();
    let mut at = range.start;
    while at < range.end {
        let Some((start, _)) = source.macro_called(at) else {
            at += 1;
            continue;
        };
        // `at` is the call's `!`, and its arguments are in the brackets that follow.
        let end = source.next(at + 1);
        let arguments = at + 2..end - 1;
        calls.push(start..end);
        if source.before(at) == "closure" {
            calls.extend(calls_in(source, arguments));
        } else {
            calls.extend(calls_in_blocks(source, arguments));
        }
        at = end;
    }
    calls
}

/// As [`calls_in`], but only for the calls inside braces.
fn calls_in_blocks(source: &Tokens, range: Range<usize>) -> Vec<Range<usize>> {
    let mut calls = Vec::new();
    let mut at = range.start;
    while at < range.end {
        if source.text(at) == "{" {
            let block = at..source.next(at);
            at = block.end;
            calls.extend(calls_in(source, block));
        } else {
            at += 1;
        }
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_keep_their_lines_and_the_rest_has_the_calls() {
        let source = Tokens::of("fn f() {\nm!(\na[i],\n);\nb.unwrap();\n}");
        let mut expanded = Tokens::of("fn f() { own(a[i]); own(); b.unwrap(); }").0;
        expanded.iter_mut().for_each(|it| it.context = Some(u32::from(it.text == "own")));
        place(&mut expanded, &source, source.all());
        let words = expanded.iter().filter(|it| it.class == Class::Word);
        let lines: Vec<_> = words.map(|it| (it.text, it.line)).collect();
        let expected = [
            ("fn", 1),
            ("f", 1),
            ("own", 2),
            ("a", 3),
            ("i", 3),
            ("own", 2),
            ("b", 5),
            ("unwrap", 5),
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn a_call_inside_a_closure_or_a_block_keeps_its_own_line() {
        for outer in ["closure!(|a|\ncheck!(a < b + 1)\n)", "repeat!(3, {\ncheck!(a < b + 1);\n})"]
        {
            let source = Tokens::of(outer);
            let mut expanded = Tokens::of("{ if !(a < b + 1) { fail() } }").0;
            expanded.iter_mut().for_each(|it| it.context = Some(u32::from(it.text == "fail")));
            place(&mut expanded, &source, source.all());
            let fail = expanded.iter().find(|it| it.text == "fail").unwrap();
            assert_eq!((fail.line, fail.column), (2, 1), "{outer}");
        }
    }
}
