//! Splits Rust source into a flat list of tokens with matched brackets.
//!
//! A procedural macro is built without optimisation, where a full parse of a large crate takes
//! seconds, and the compiler's own tokens may not outlive one macro call. These tokens are plain
//! data, and rustc has already found the text well-formed or will say why it is not.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    /// An identifier or a keyword.
    Word,
    /// A literal or a lifetime.
    Literal,
    Open,
    Close,
    Punct,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub class: Class,
    pub text: &'static str,
    pub line: u32,
    pub column: u32,
    /// Where it starts in its text, in bytes.
    pub offset: usize,
    /// For a token that a macro gave, its hygiene: 0 unless it is private to that macro's call.
    pub context: Option<u32>,
    /// Nothing stands between this token and the one before.
    pub joined: bool,
    /// The index after this token or, for an opening bracket, after its group.
    pub next: usize,
}

/// The tokens of one text, without its comments. Queries past the end find nothing.
#[derive(Debug, Default)]
pub struct Tokens(pub Vec<Token>);

impl Tokens {
    /// The text is leaked: a crate is read once, and stays in use until its compiler exits.
    pub fn new(text: String) -> Self {
        Self::of(text.leak())
    }

    pub fn of(text: &'static str) -> Self {
        let bytes = text.as_bytes();
        let mut tokens = Vec::new();
        let mut at = text.len() - text.trim_start_matches('\u{feff}').len();
        let mut line = 1;
        let mut column = 1;
        let mut joined = false;
        while at < bytes.len() {
            let (class, end) = scan(text, at);
            if let Some(class) = class {
                let text = &text[at..end];
                tokens.push(Token {
                    class,
                    text,
                    line,
                    column,
                    offset: at,
                    context: None,
                    joined,
                    next: 0,
                });
            }
            joined = class.is_some();
            while at < end {
                match bytes[at] {
                    b'\n' => (line, column) = (line + 1, 1),
                    0x80..0xc0 => {}
                    _ => column += 1,
                }
                at += 1;
            }
        }
        Self::matched(tokens)
    }

    /// Matches the brackets of tokens that come from several places.
    pub fn matched(mut tokens: Vec<Token>) -> Self {
        let mut open = Vec::new();
        for at in 0..tokens.len() {
            tokens[at].next = at + 1;
            if tokens[at].class == Class::Open {
                open.push(at);
            } else if tokens[at].class == Class::Close
                && let Some(partner) = open.pop()
            {
                tokens[partner].next = at + 1;
            }
        }
        Self(tokens)
    }

    pub fn all(&self) -> Range<usize> {
        0..self.0.len()
    }

    pub fn text(&self, at: usize) -> &'static str {
        if at < self.0.len() { self.0[at].text } else { "" }
    }

    /// The text of the token before `at`.
    pub fn before(&self, at: usize) -> &'static str {
        self.text(at.wrapping_sub(1))
    }

    pub fn is(&self, at: usize, class: Class) -> bool {
        at < self.0.len() && self.0[at].class == class
    }

    /// The identifier at `at`, without `r#`.
    pub fn word(&self, at: usize) -> Option<&'static str> {
        let text = self.text(at);
        self.is(at, Class::Word).then(|| text.strip_prefix("r#").unwrap_or(text))
    }

    pub fn words(&self, range: Range<usize>) -> impl Iterator<Item = &'static str> {
        range.filter_map(|at| self.word(at))
    }

    /// The value of the string literal at `at`.
    pub fn string(&self, at: usize) -> Option<String> {
        syn::parse_str::<syn::LitStr>(self.text(at)).ok().map(|literal| literal.value())
    }

    /// The index after the token or the whole group at `at`.
    pub fn next(&self, at: usize) -> usize {
        if at < self.0.len() { self.0[at].next } else { at + 1 }
    }

    /// What the brackets that open at `open` enclose.
    pub fn inside(&self, open: usize) -> Range<usize> {
        open + 1..(self.next(open) - 1).max(open + 1)
    }

    /// The tokens of `range` that are in no group; of a group, only its opening bracket.
    pub fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| Some(self.next(at)))
            .take_while(move |&at| at < range.end)
    }

    /// The first outermost token of `range` that is one of `texts`.
    pub fn find(&self, range: Range<usize>, texts: &[&str]) -> Option<usize> {
        self.outermost(range).find(|&at| texts.contains(&self.text(at)))
    }

    /// Like [`find`](Self::find), in a signature, where angle brackets group as well.
    pub fn find_in_signature(&self, range: Range<usize>, texts: &[&str]) -> Option<usize> {
        let mut depth = 0;
        self.outermost(range).find(|&at| {
            match self.text(at) {
                "<" => depth += 1,
                ">" => depth -= 1,
                _ => {}
            }
            depth <= 0 && texts.contains(&self.text(at))
        })
    }

    pub fn contains(&self, mut range: Range<usize>, text: &str) -> bool {
        range.any(|at| self.text(at) == text)
    }

    /// The non-empty parts of a comma-separated list.
    pub fn list(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let mut start = range.start;
        while start < range.end {
            let end = self.find(start..range.end, &[","]).unwrap_or(range.end);
            if start < end {
                parts.push(start..end);
            }
            start = end + 1;
        }
        parts
    }

    /// The tokens as one line of source.
    pub fn source(&self, range: Range<usize>) -> String {
        let mut text = String::new();
        for token in &self.0[range] {
            if !token.joined {
                text.push(' ');
            }
            text.push_str(token.text);
        }
        text
    }
}

/// The class and the end of what starts at `at`; no class for space and comments.
fn scan(text: &str, at: usize) -> (Option<Class>, usize) {
    let bytes = text.as_bytes();
    let line_end = || text[at..].find('\n').map_or(text.len(), |length| at + length);
    match bytes[at..] {
        [b' ' | b'\t'..=b'\r', ..] => {
            let mut end = at + 1;
            while end < bytes.len() && bytes[end] == b' ' {
                end += 1;
            }
            (None, end)
        }
        [b'/', b'/', ..] => (None, line_end()),
        [b'#', b'!', b'/', ..] if at == 0 => (None, line_end()),
        [b'/', b'*', ..] => (None, comment_end(bytes, at)),
        [b'(' | b'[' | b'{', ..] => (Some(Class::Open), at + 1),
        [b')' | b']' | b'}', ..] => (Some(Class::Close), at + 1),
        [b':', b':', ..] | [b'-' | b'=', b'>', ..] | [b'.', b'.', ..] => {
            (Some(Class::Punct), at + 2)
        }
        [b'"', ..] => (Some(Class::Literal), quoted_end(bytes, at)),
        [b'\'', ..] => {
            let label_end = word_end(bytes, at + 1);
            let is_lifetime = label_end > at + 1 && bytes.get(label_end) != Some(&b'\'');
            (Some(Class::Literal), if is_lifetime { label_end } else { quoted_end(bytes, at) })
        }
        [b'0'..=b'9', ..] => (Some(Class::Literal), word_end(bytes, at)),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.., ..] => word_or_prefixed_literal(text, at),
        _ => (Some(Class::Punct), at + 1),
    }
}

fn word_or_prefixed_literal(text: &str, at: usize) -> (Option<Class>, usize) {
    let bytes = text.as_bytes();
    let end = word_end(bytes, at);
    if !matches!(bytes[end..], [b'"' | b'\'' | b'#', ..]) {
        return (Some(Class::Word), end);
    }
    match (&text[at..end], bytes[end]) {
        ("b" | "c", b'"') | ("b", b'\'') => (Some(Class::Literal), quoted_end(bytes, end)),
        ("r" | "br" | "cr", b'"' | b'#') => {
            let quote = end + bytes[end..].iter().take_while(|&&byte| byte == b'#').count();
            if bytes.get(quote) != Some(&b'"') {
                return (Some(Class::Word), word_end(bytes, quote));
            }
            let closing = format!("\"{}", &text[end..quote]);
            let length = text[quote + 1..].find(&closing);
            (Some(Class::Literal), length.map_or(text.len(), |n| quote + 1 + n + closing.len()))
        }
        _ => (Some(Class::Word), end),
    }
}

fn word_end(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len()
        && matches!(bytes[at], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
    {
        at += 1;
    }
    at
}

fn quoted_end(bytes: &[u8], quote: usize) -> usize {
    let mut at = quote + 1;
    while at < bytes.len() && bytes[at] != bytes[quote] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    bytes.len().min(at + 1)
}

fn comment_end(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0;
    loop {
        match bytes[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] if depth == 1 => return at + 2,
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            [] => return at,
            _ => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(source: &'static str) -> Vec<&'static str> {
        Tokens::of(source).0.iter().map(|token| token.text).collect()
    }

    #[test]
    fn literals_and_comments_hide_their_brackets() {
        let source = r###"a /* { /* } */ */ "}\"" r#"{"}"# '}' b'{' // }
            'a r#fn"###;
        assert_eq!(texts(source), ["a", r#""}\"""#, r##"r#"{"}"#"##, "'}'", "b'{'", "'a", "r#fn"]);
    }

    #[test]
    fn columns_count_characters_and_offsets_count_bytes() {
        let last = Tokens::of("\u{feff}a\ngröße = 1").0[2];
        assert_eq!((last.line, last.column, last.offset), (2, 7, 13));
    }

    #[test]
    fn a_group_is_skipped_whole() {
        let tokens = Tokens::of("f(a, [b, c]), g<A, B>, d");
        assert_eq!(tokens.find(tokens.all(), &[","]), Some(10));
        assert_eq!(tokens.find_in_signature(11..tokens.0.len(), &[","]), Some(17));
    }
}
