//! Splits PTX into words and punctuation. An opcode with all its modifiers is one word.

use crate::Result;
use crate::error::bail;

pub struct Tokens<'a> {
    /// The text and the line of each token.
    tokens: Vec<(&'a str, usize)>,
    position: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(mut text: &'a str) -> Self {
        let mut tokens = Vec::new();
        let mut line = 1;
        while let Some(first) = text.chars().next() {
            let through =
                |end: &str| text[1..].find(end).map_or(text.len(), |at| 1 + at + end.len());
            let (len, is_token) = match first {
                '/' if text.starts_with("//") => (through("\n"), false),
                '/' if text.starts_with("/*") => (through("*/"), false),
                '"' => (through("\""), true),
                _ => (word_len(text).max(first.len_utf8()), !first.is_whitespace()),
            };
            let (token, rest) = text.split_at(len);
            if is_token {
                tokens.push((token, line));
            } else {
                line += token.bytes().filter(|&byte| byte == b'\n').count();
            }
            text = rest;
        }
        Self { tokens, position: 0 }
    }

    /// The token `distance` places ahead, which is empty past the end.
    pub fn ahead(&self, distance: usize) -> &'a str {
        self.tokens.get(self.position + distance).map_or("", |token| token.0)
    }

    pub fn peek(&self) -> &'a str {
        self.ahead(0)
    }

    pub fn line(&self) -> usize {
        self.tokens.get(self.position).or(self.tokens.last()).map_or(1, |token| token.1)
    }

    pub fn take(&mut self) -> Result<&'a str> {
        let token = self.peek();
        if token.is_empty() {
            bail!("the PTX ends too soon");
        }
        self.position += 1;
        Ok(token)
    }

    /// Takes the next token if it is `token`.
    pub fn accept(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.position += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if !self.accept(token) {
            bail!("expected `{token}`, found `{}`", self.peek());
        }
        Ok(())
    }

    pub fn skip_through(&mut self, token: &str) -> Result<()> {
        while self.take()? != token {}
        Ok(())
    }

    /// Skips a directive that has no semicolon.
    pub fn skip_line(&mut self) {
        let line = self.line();
        while !self.peek().is_empty() && self.line() == line {
            self.position += 1;
        }
    }

    pub fn is_at_number(&self) -> bool {
        self.peek().starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    /// An integer, or the bits of a float, or a product of integers.
    pub fn number(&mut self) -> Result<u64> {
        if self.accept("-") {
            return Ok(self.number()?.wrapping_neg());
        }
        let token = self.take()?;
        let digits = token.strip_suffix('U').unwrap_or(token);
        let (digits, radix) = match digits.split_at_checked(2) {
            Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", rest)) => (rest, 16),
            Some(("0b" | "0B", rest)) => (rest, 2),
            _ => (digits, if digits.starts_with('0') { 8 } else { 10 }),
        };
        let Ok(value) = u64::from_str_radix(digits, radix) else {
            bail!("the simulator does not know the number `{token}`");
        };
        Ok(if self.accept("*") { value.wrapping_mul(self.number()?) } else { value })
    }

    /// The `+8`, `+-8` or `-8` after an address, or else zero.
    pub fn offset(&mut self) -> Result<u64> {
        if self.accept("+") || self.peek() == "-" { self.number() } else { Ok(0) }
    }
}

fn word_len(text: &str) -> usize {
    let mut len = 0;
    loop {
        match text.as_bytes()[len..] {
            [b':', b':', ..] => len += 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte) => len += 1,
            _ => return len,
        }
    }
}
