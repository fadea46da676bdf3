//! Evaluates what depends on the host's build: `cfg` conditions and environment variables.

use super::lexer::Tokens;
use super::tree::File;
use crate::Invocation;
use std::ops::Range;
use std::path::PathBuf;

/// The build's configuration as one file sees it.
#[derive(Clone, Copy)]
pub struct Config<'a> {
    pub invocation: &'a Invocation,
    pub file: &'a File,
}

impl Config<'_> {
    fn tokens(&self) -> &Tokens {
        &self.file.tokens
    }

    /// Whether a condition holds on the host. Only a file that names the GPU target, and so asks
    /// to differ there, sees that target.
    pub fn holds(&self, condition: Range<usize>) -> bool {
        let (tokens, at) = (self.tokens(), condition.start);
        let operands = || tokens.list(tokens.inside(at + 1)).into_iter();
        match (tokens.text(at), tokens.text(at + 1)) {
            ("all", "(") => operands().all(|operand| self.holds(operand)),
            ("any", "(") => operands().any(|operand| self.holds(operand)),
            ("not", "(") => !operands().all(|operand| self.holds(operand)),
            ("true" | "_", _) => true,
            (name, next) => {
                let value = if next == "=" { tokens.string(at + 2) } else { None };
                match name {
                    "target_arch" if self.file.names_gpu => value.as_deref() == Some("nvptx64"),
                    "target_os" if value.as_deref() == Some("cuda") => true,
                    "target_feature" if self.file.names_gpu => false,
                    _ => self.invocation.host_cfg.contains(&(name.to_owned(), value)),
                }
            }
        }
    }

    /// The contents of the attributes in `range`, with `cfg_attr` applied.
    pub fn attributes(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let (tokens, mut found, mut at) = (self.tokens(), Vec::new(), range.start);
        while let Some(open) = tokens.attribute_bracket(at).filter(|_| at < range.end) {
            self.expand(tokens.inside(open), &mut found);
            at = tokens.next(open);
        }
        found
    }

    fn expand(&self, attribute: Range<usize>, found: &mut Vec<Range<usize>>) {
        let tokens = self.tokens();
        if tokens.text(attribute.start) != "cfg_attr" {
            return found.push(attribute);
        }
        let mut parts = tokens.list(tokens.inside(attribute.start + 1)).into_iter();
        if parts.next().is_some_and(|condition| self.holds(condition)) {
            parts.for_each(|part| self.expand(part, found));
        }
    }

    /// Whether no `cfg` among `attributes` removes what they stand on.
    pub fn is_active(&self, attributes: &[Range<usize>]) -> bool {
        let tokens = self.tokens();
        attributes.iter().all(|attribute| {
            tokens.text(attribute.start) != "cfg" || self.holds(tokens.inside(attribute.start + 1))
        })
    }

    /// The contents of the branch that a `cfg_select!` or `cfg_if!` takes.
    pub fn chosen_branch(&self, branches: Range<usize>) -> Range<usize> {
        let (tokens, mut start) = (self.tokens(), branches.start);
        while let Some(open) = tokens.find(start..branches.end, &["{"]) {
            let chosen = match tokens.text(start) {
                "if" | "else" => tokens
                    .find(start..open, &["#"])
                    .is_none_or(|at| self.is_active(&self.attributes(at..open))),
                "," => self.holds(start + 1..open),
                _ => self.holds(start..open),
            };
            if chosen {
                return tokens.inside(open);
            }
            start = tokens.next(open);
        }
        0..0
    }

    /// The value of a string literal, or of `env!` and `concat!` over such.
    pub fn string(&self, at: usize) -> Option<String> {
        let tokens = self.tokens();
        let (path, bang) = tokens.path(at);
        match path.last() {
            None => tokens.string(at),
            Some(&"env") => std::env::var(self.string(bang + 2)?).ok(),
            Some(&"concat") => {
                let parts = tokens.list(tokens.inside(bang + 1));
                parts.into_iter().map(|part| self.string(part.start)).collect()
            }
            Some(_) => None,
        }
    }

    /// The file that the argument of an `include!` at `at` names, and its contents.
    pub fn included(&self, at: usize) -> Option<(PathBuf, Vec<u8>)> {
        let path = self.file.directory().join(self.string(at)?);
        let contents = std::fs::read(self.invocation.directory.join(&path)).ok()?;
        Some((path, contents))
    }
}
