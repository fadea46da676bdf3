//! Evaluates what depends on the host's build: `cfg` conditions and environment variables.

use super::lexer::Tokens;
use super::tree::{Crate, File};
use std::ops::Range;

/// The build's configuration as one file sees it.
#[derive(Clone, Copy)]
pub struct Config<'a> {
    pub krate: &'a Crate,
    pub file: &'a File,
}

impl Config<'_> {
    fn tokens(&self) -> &Tokens {
        &self.file.tokens
    }

    /// The answer to `name = "value"` at `at`, if the GPU is asked and not the host. That is so only
    /// in a file that names the GPU target, and so asks to differ there, and in a portable crate.
    pub fn on_gpu(&self, at: usize) -> Option<bool> {
        let tokens = self.tokens();
        let value = Some(tokens.text(at + 2))
            .filter(|it| tokens.text(at + 1) == "=" && it.ends_with('"'))?;
        let sees_gpu = self.file.names_gpu || self.krate.is_portable;
        match tokens.text(at) {
            "target_arch" if sees_gpu => Some(value == "\"nvptx64\""),
            "target_feature" if sees_gpu => Some(false),
            "target_os" if value == "\"cuda\"" => Some(true),
            _ => None,
        }
    }

    pub fn holds(&self, condition: Range<usize>) -> bool {
        let tokens = self.tokens();
        let at = condition.start;
        let operands = || tokens.list(tokens.inside(at + 1)).into_iter();
        match (tokens.text(at), tokens.text(at + 1)) {
            ("all", "(") => operands().all(|operand| self.holds(operand)),
            ("any", "(") => operands().any(|operand| self.holds(operand)),
            ("not", "(") => !operands().all(|operand| self.holds(operand)),
            ("true", _) => true,
            (_, next) => self.on_gpu(at).unwrap_or_else(|| {
                let value = if next == "=" { tokens.string(at + 2) } else { None };
                let name = tokens.word(at).unwrap_or_default().to_owned();
                self.krate.conditions.contains(&(name, value))
            }),
        }
    }

    /// The contents of the attributes in `range`, with `cfg_attr` applied.
    pub fn attributes(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let tokens = self.tokens();
        let mut found = Vec::new();
        let mut at = range.start;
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

    /// The value of a string literal, or of `env!` and `concat!` over such.
    pub fn string(&self, at: usize) -> Option<String> {
        let tokens = self.tokens();
        let (path, bang) = tokens.path(at);
        match path.last() {
            None => tokens.string(at),
            Some(&"env") => self.krate.unit.variable(&self.string(bang + 2)?),
            Some(&"concat") => {
                let parts = tokens.list(tokens.inside(bang + 1));
                parts.into_iter().map(|part| self.string(part.start)).collect()
            }
            Some(_) => None,
        }
    }
}
