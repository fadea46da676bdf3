//! The numbered nodes at the end of a module, which hold its debug information.

use std::collections::HashMap;

pub struct Metadata<'a>(pub HashMap<&'a str, &'a str>);

impl<'a> Metadata<'a> {
    pub fn of(ir: &'a str) -> Self {
        let nodes = ir.lines().filter(|line| line.starts_with('!'));
        Self(nodes.filter_map(|line| line.split_once(" = ")).collect())
    }

    pub fn field(&self, node: &str, name: &str) -> Option<&'a str> {
        let text = self.0.get(node)?;
        let is_label = |&(at, _): &(usize, &str)| {
            let is_quoted = text[..at].matches('"').count() % 2 == 1;
            text[..at].ends_with(['(', ' '])
                && text[at + name.len()..].starts_with(": ")
                && !is_quoted
        };
        let value = &text[text.match_indices(name).find(is_label)?.0 + name.len() + 2..];
        match value.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split([',', ')']).next(),
        }
    }

    /// The nodes of the list in a field.
    pub fn list(&self, node: &str, name: &str) -> impl Iterator<Item = &'a str> {
        let list = self.field(node, name).and_then(|it| self.0.get(it)?.strip_prefix("!{"));
        list.unwrap_or_default().split([',', ' ', '}']).filter(|it| !it.is_empty())
    }
}
