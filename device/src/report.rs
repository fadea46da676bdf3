//! Reads a launch's report on the host, with the help of the comments in the kernel's PTX.

use crate::abi::{Report, Violation, with_numbers};

#[derive(Clone, Debug, Default)]
pub struct Panic {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub message: String,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

/// Starts a comment with a number and the text that it stands for in a report: a message, or a
/// place as `line:column:file`.
pub const TEXT: &str = "// text ";

impl Report {
    /// `ptx` is that of the kernel that has panicked.
    pub fn panic(&self, ptx: &str) -> Panic {
        let at_thread = Panic { block: self.block, thread: self.thread, ..Panic::default() };
        if let Some(violation) = Violation::from_code(self.violation) {
            return Panic {
                file: "<unknown>".to_owned(),
                message: violation.message().to_owned(),
                ..at_thread
            };
        }
        let text = |bytes: &[u8], len: u32| {
            String::from_utf8_lossy(&bytes[..bytes.len().min(len as usize)]).into_owned()
        };
        let numbered = |number: u32| {
            comment(ptx, &format!("{TEXT}{number} ")).and_then(unescaped).unwrap_or_default()
        };
        let (message, (file, line, column)) = match self.texts {
            [0, 0] => (
                text(&self.message, self.message_len),
                (text(&self.file, self.file_len), self.line, self.column),
            ),
            [message, place] => (
                text(&numbered(message), self.message_len),
                parse_place(&text(&numbered(place), u32::MAX)).unwrap_or_default(),
            ),
        };
        let (file, line) = original_place(ptx, &file, line).unwrap_or((file, line));
        Panic { file, line, column, message: with_numbers(&message, self.numbers), ..at_thread }
    }
}

/// The rest of the first line that starts with `prefix`.
fn comment<'a>(ptx: &'a str, prefix: &str) -> Option<&'a str> {
    ptx.lines().find_map(|line| line.strip_prefix(prefix))
}

/// The file, the line and the column of `line:column:file`.
pub fn parse_place(place: &str) -> Option<(String, u32, u32)> {
    let mut parts = place.splitn(3, ':');
    let (line, column) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((parts.next()?.to_owned(), line, column))
}

/// The bytes of a text in which `%` and two digits stand for one.
pub fn unescaped(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (escape, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(escape, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(bytes)
}

/// The GPU's build sees copies of the user's files, and comments in the PTX lead back from them.
///
/// In `// lines f1.rs 1:10,4:50 src/a%20b.rs`, lines 1 and 4 of the copy `f1.rs` start runs that are
/// lines 10 and 50 of `src/a b.rs`.
pub fn original_place(ptx: &str, file: &str, line: u32) -> Option<(String, u32)> {
    let (runs, path) = comment(ptx, &format!("// lines {file} "))?.split_once(' ')?;
    let starts = runs.split(',').filter_map(|run| {
        let (copy, original) = run.split_once(':')?;
        copy.parse::<u32>().ok().zip(original.parse::<u32>().ok())
    });
    let (copy, original) = starts.take_while(|&(copy, _)| copy <= line).last()?;
    Some((String::from_utf8_lossy(&unescaped(path)?).into_owned(), original + line - copy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_traced_to_the_users_line() {
        let ptx = "// lines f0.rs 1:3 a.rs\n// lines f1.rs 1:10,4:50 src/gr%C3%B6%C3%9Fe x.rs\n";
        assert_eq!(original_place(ptx, "f1.rs", 3), Some(("src/größe x.rs".to_owned(), 12)));
        assert_eq!(original_place(ptx, "f1.rs", 5).unwrap().1, 51);
        assert_eq!(original_place(ptx, "library/core/src/option.rs", 5), None);
    }
}
