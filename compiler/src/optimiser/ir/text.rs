//! Takes a line of IR apart. It goes byte by byte, since a macro's crates are built unoptimised.

use std::ops::Range;

pub type Span = Range<usize>;

/// Where the string that opens at `at` has ended. LLVM escapes the quotes inside one.
fn after_string(bytes: &[u8], mut at: usize) -> usize {
    at += 1;
    while at < bytes.len() && bytes[at] != b'"' {
        at += 1;
    }
    at + 1
}

/// Where the name whose `%` or `@` is at `at` has ended.
pub fn after_name(text: &str, mut at: usize) -> usize {
    let bytes = text.as_bytes();
    at += 1;
    if at < bytes.len() && bytes[at] == b'"' {
        return after_string(bytes, at);
    }
    while at < bytes.len()
        && matches!(bytes[at], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-')
    {
        at += 1;
    }
    at
}

/// The names that start with `sigil`, outside strings.
pub fn names(text: &str, sigil: u8) -> Vec<Span> {
    let bytes = text.as_bytes();
    let mut at = 0;
    let mut names = Vec::new();
    while at < bytes.len() {
        if bytes[at] == sigil {
            names.push(at..after_name(text, at));
        }
        at = if bytes[at] == b'"' { after_string(bytes, at) } else { at + 1 };
    }
    names
}

pub fn global_names(text: &str) -> impl Iterator<Item = &str> {
    names(text, b'@').into_iter().map(|name| &text[name])
}

/// Splits the text at the commas outside brackets. It goes from `start` to the end, or to a bracket
/// that closes one from before `start`.
pub fn fields(text: &str, mut start: usize) -> Vec<Span> {
    let bytes = text.as_bytes();
    let mut at = start;
    let mut depth = 0;
    let mut fields = Vec::new();
    while at < bytes.len() {
        match bytes[at] {
            b'"' => at = after_string(bytes, at) - 1,
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' if depth == 0 => break,
            b')' | b']' | b'}' | b'>' => depth -= 1,
            b',' if depth == 0 => {
                fields.push(start..at);
                start = at + ", ".len();
            }
            _ => {}
        }
        at += 1;
    }
    fields.extend((start < at).then_some(start..at.min(bytes.len())));
    fields
}

/// The value that ends a field, unless it is a constant with parts.
pub fn last_word(text: &str, field: &Span) -> Option<Span> {
    let bytes = text.as_bytes();
    let mut start = field.end;
    if matches!(bytes[start - 1], b')' | b']' | b'}' | b'>' | b'"') {
        return None;
    }
    while start > field.start && bytes[start - 1] != b' ' {
        start -= 1;
    }
    Some(start..field.end)
}

/// `text` without the flags before its type.
pub fn without_flags(mut text: &str) -> &str {
    while let Some((word, rest)) = text.split_once(' ')
        && (matches!(word, "nuw" | "nsw" | "exact" | "disjoint" | "nneg" | "samesign" | "inbounds")
            || matches!(word, "nusw" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn")
            || matches!(word, "reassoc" | "fast"))
    {
        text = rest;
    }
    text
}

/// The width of an integer type of up to 64 bits, and otherwise 0.
pub fn bits_of(ty: &str) -> u32 {
    ty.strip_prefix('i').and_then(|it| it.parse().ok()).filter(|&bits| bits <= 64).unwrap_or(0)
}
