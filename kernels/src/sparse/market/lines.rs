//! Numbered lines of text, whatever the compression, byte-order mark and line endings.

use std::io::{self, BufRead, BufReader, Read};

use super::Parsed;
use super::decode::{Source, decoded, unreadable};

/// Stops a file that is not text from being gathered into one line.
const LONGEST_LINE: usize = 1 << 24;

pub struct Lines<'a> {
    source: BufReader<Source<'a>>,
    bytes: Vec<u8>,
    text: String,
    number: usize,
    after_carriage_return: bool,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a mut dyn Read) -> Parsed<Self> {
        Ok(Self {
            source: BufReader::new(decoded(Box::new(source))?),
            bytes: Vec::new(),
            text: String::new(),
            number: 0,
            after_carriage_return: false,
        })
    }

    /// The number of the line read last, from 1.
    pub fn number(&self) -> usize {
        self.number.max(1)
    }

    /// The next line, trimmed.
    pub fn next(&mut self) -> Parsed<Option<&str>> {
        Ok(self.advance()?.then(|| trimmed(&self.text)))
    }

    /// The next line that holds more than a comment, without its comment.
    pub fn next_data(&mut self) -> Parsed<Option<&str>> {
        while self.advance()? {
            if let Some(comment) = self.text.find('%') {
                self.text.truncate(comment);
            }
            if !trimmed(&self.text).is_empty() {
                return Ok(Some(trimmed(&self.text)));
            }
        }
        Ok(None)
    }

    fn advance(&mut self) -> Parsed<bool> {
        self.bytes.clear();
        self.number += 1;
        loop {
            let chunk = match self.source.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                chunk => chunk.map_err(unreadable)?,
            };
            let Some(&first) = chunk.first() else {
                if self.bytes.is_empty() {
                    self.number -= 1;
                    return Ok(false);
                }
                break;
            };
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                self.source.consume(1);
                continue;
            }
            let end = chunk.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let length = end.unwrap_or(chunk.len());
            self.bytes.extend_from_slice(&chunk[..length]);
            self.after_carriage_return = chunk.get(length) == Some(&b'\r');
            self.source.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                break;
            }
            if self.bytes.len() > LONGEST_LINE {
                return Err(format!("the line is longer than {LONGEST_LINE} bytes: is this text?"));
            }
        }
        // Comments come in any encoding, and a stray byte in a number is caught when it is parsed.
        self.text.clear();
        self.text.push_str(&String::from_utf8_lossy(&self.bytes));
        Ok(true)
    }
}

/// Also drops a byte-order mark, and the end-of-file mark of DOS.
fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}'))
}
