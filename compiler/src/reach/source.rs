//! The files that a child compiler reads, and the way back to the user's.
//!
//! Tokens keep their columns. Lines that hold none are left out, so that an edit elsewhere in a
//! file changes nothing here, and a table says where the others came from.

use std::fmt::Write;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use super::lexer::Token;
use super::tree::ItemId;
use crate::cache::Scratch;
use crate::host::{Artifact, Unit};
use crate::{Error, Site};

/// The page with the entry points of open kernels. Nothing in it is the user's.
pub const ENTRIES: &str = "entries.rs";

/// The copy of one file.
pub struct Page {
    pub name: String,
    /// The user's file.
    pub path: PathBuf,
    text: String,
    /// For each line of `text`, the line of the user's file.
    lines: Vec<u32>,
    column: u32,
    /// What was written from each line and column on.
    marks: Vec<((u32, u32), Mark)>,
    has_true_lines: bool,
}

/// Where some text of a page comes from.
#[derive(Clone, Copy)]
pub struct Mark {
    pub item: ItemId,
    /// A token of the item's file.
    pub token: usize,
}

/// A line of one of the user's files.
#[derive(PartialEq, Eq, Hash)]
pub struct Line<'a> {
    pub path: &'a Path,
    pub number: u32,
}

impl Page {
    pub fn new(name: String, path: PathBuf, has_true_lines: bool) -> Self {
        let (text, lines, marks) = Default::default();
        Self { name, path, text, lines, column: 1, marks, has_true_lines }
    }

    fn start_line(&mut self, line: u32) {
        self.text.extend((!self.lines.is_empty()).then_some('\n'));
        self.lines.push(line);
        self.column = 1;
    }

    /// Writes `text` at the place of `token`, or as soon after it as there is room.
    pub fn place(&mut self, token: &Token, text: &str, mark: Mark) {
        let last = self.lines.last().copied().unwrap_or(0);
        if self.has_true_lines {
            (last + 1..=token.line).for_each(|line| self.start_line(line));
        } else if !token.joined && token.line != last || self.lines.is_empty() {
            self.start_line(token.line);
        }
        let gap = if token.joined {
            0
        } else {
            token.column.saturating_sub(self.column).max(u32::from(self.column > 1))
        };
        let _ = write!(self.text, "{:1$}{text}", "", gap as usize);
        self.marks.push(((self.lines.len() as u32, self.column + gap), mark));
        self.column += gap + text.chars().count() as u32;
        for rest in text.split('\n').skip(1) {
            self.lines.push(self.lines[self.lines.len() - 1] + 1);
            self.column = 1 + rest.chars().count() as u32;
        }
    }

    /// Writes `text`, which holds no line break, right after what is there.
    pub fn add(&mut self, text: &str) {
        if self.lines.is_empty() {
            self.lines.push(1);
        }
        self.text.extend([" ", text, " "]);
        self.column += 2 + text.chars().count() as u32;
    }

    /// The user's line for each line of the page; none if the page keeps the user's numbering.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines
            .iter()
            .filter(|_| !self.has_true_lines)
            .map(|&number| Line { path: &self.path, number })
    }
}

/// The copy of one crate.
pub struct CrateSource {
    pub has_gpu_definitions: bool,
    pub unit: &'static Unit,
    /// The root comes first.
    pub pages: Vec<Page>,
    /// Inner attributes for the root, without their brackets.
    pub attributes: Vec<String>,
    /// The crates that it names.
    pub externs: Vec<(&'static str, Artifact)>,
}

impl CrateSource {
    /// What goes into the cache's key for this crate: all that its build depends on, besides other
    /// crates.
    pub fn identity(&self) -> impl Hash {
        let page = |it: &'_ Page| {
            (it.name.clone(), it.text.clone(), it.has_true_lines.then(|| it.path.clone()))
        };
        let names: Vec<_> = self.externs.iter().map(|(name, to)| (*name, to.name())).collect();
        (
            self.pages.iter().map(page).collect::<Vec<_>>(),
            &self.attributes,
            names,
            self.unit.flags(),
        )
    }

    /// Writes the pages into `scratch`, and gives the arguments that make rustc compile them.
    pub fn write_into(&self, scratch: &Scratch, appended: &str) -> Result<Vec<String>, Error> {
        let mut arguments = vec![scratch.0.join(&self.pages[0].name).display().to_string()];
        arguments.extend(self.attributes.iter().map(|it| format!("-Zcrate-attr={it}")));
        for (index, page) in self.pages.iter().enumerate() {
            scratch.write(
                &page.name,
                &[page.text.as_str(), "\n", if index == 0 { appended } else { "" }].concat(),
            )?;
            let shown = if page.has_true_lines { &page.path } else { Path::new(&page.name) };
            arguments.push(format!(
                "--remap-path-prefix={}={}",
                scratch.0.join(&page.name).display(),
                shown.display()
            ));
        }
        Ok(arguments)
    }
}

/// The copies of all the crates that a kernel reaches. Each comes after its dependencies, so the
/// kernel's own is the last.
pub struct Source(pub Vec<CrateSource>);

impl Source {
    pub fn pages(&self) -> impl Iterator<Item = &Page> {
        self.0.iter().flat_map(|krate| &krate.pages)
    }

    /// What stands at a place that a child compiler names.
    pub(super) fn locate(&self, site: &Site) -> Option<Mark> {
        let is_it =
            |it: &&Page| site.file.ends_with(&it.name) || it.has_true_lines && it.path == site.file;
        let marks = &self.0.iter().rev().flat_map(|krate| &krate.pages).find(is_it)?.marks;
        let after = marks.partition_point(|&(start, _)| start <= (site.line, site.column.max(1)));
        Some(marks.get(after.saturating_sub(1))?.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reach::lexer::Tokens;

    fn page(source: &'static str, has_true_lines: bool) -> Page {
        let mut page = Page::new("f0.rs".to_owned(), "a.rs".into(), has_true_lines);
        for (token, placed) in Tokens::of(source).0.iter().enumerate() {
            page.place(placed, placed.text, Mark { item: 0, token });
        }
        page
    }

    #[test]
    fn empty_lines_are_left_out_and_columns_stay() {
        let page = page("\n// no\n  a.b \"x\ny\" c\n\n d", false);
        assert_eq!(page.text, "  a.b \"x\ny\" c\n d");
        assert_eq!(page.lines().map(|line| line.number).collect::<Vec<_>>(), [3, 4, 6]);
    }

    #[test]
    fn true_lines_need_no_table() {
        let page = page("\n\n a", true);
        assert_eq!((&*page.text, page.lines().count()), ("\n\n a", 0));
    }
}
