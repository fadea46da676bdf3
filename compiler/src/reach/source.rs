//! The files that the child compiler reads, and the way back to the user's.
//!
//! Tokens keep their columns. Lines that hold none are left out, so that an edit elsewhere in a
//! file changes nothing here, and a table says where the others came from.

use std::fmt::Write;
use std::hash::Hash;
use std::path::PathBuf;

use super::lexer::Token;
use crate::cache::Scratch;
use crate::{Error, Site, ptx};

pub struct Page {
    /// The user's file.
    pub path: PathBuf,
    /// Its place in the tree, if it has one.
    pub file: Option<super::tree::FileId>,
    text: String,
    /// The user's line for each of these.
    lines: Vec<u32>,
    /// The lines that stand for one token, and its column.
    columns: Vec<(usize, u32)>,
    column: u32,
    has_true_lines: bool,
}

impl Page {
    /// Writes `text` at the place of `token`, or as soon after it as there is room.
    pub fn place(&mut self, token: &Token, text: &str) {
        let last = self.lines.last().copied().unwrap_or(0);
        if token.line > last
            || self.columns.last().is_some_and(|&(line, _)| line == self.lines.len())
        {
            for line in if self.has_true_lines { last + 1 } else { token.line }..=token.line {
                self.text.extend((!self.lines.is_empty()).then_some('\n'));
                self.lines.push(line);
            }
            self.column = 1;
        }
        let gap = token
            .column
            .saturating_sub(self.column)
            .max(u32::from(!token.joined && self.column > 1));
        let _ = write!(self.text, "{:1$}{text}", "", gap as usize);
        self.column += gap + text.chars().count() as u32;
        for rest in text.split('\n').skip(1) {
            self.lines.push(self.lines[self.lines.len() - 1] + 1);
            self.column = 1 + rest.chars().count() as u32;
        }
    }

    /// Writes generated `text` on a line of its own, so that all of it maps back to `token`.
    pub fn place_alone(&mut self, token: &Token, text: &str) {
        if self.has_true_lines {
            return self.place(&Token { joined: false, ..*token }, text);
        }
        self.text.extend([if self.lines.is_empty() { "" } else { "\n" }, text]);
        self.lines.push(token.line);
        self.columns.push((self.lines.len(), token.column));
    }

    pub fn into_line(self) -> String {
        self.text.replace('\n', " ")
    }

    /// Writes `text`, which holds no line break, right after what is there.
    pub fn add(&mut self, text: &str) {
        self.text.extend([" ", text, " "]);
        self.column += 2 + text.chars().count() as u32;
    }
}

#[derive(Default)]
pub struct Source {
    /// The crate root comes first.
    pub(super) pages: Vec<Page>,
    pub(super) has_true_lines: bool,
    /// The values of the environment variables that the code may read.
    pub(super) environment: Vec<Option<String>>,
}

pub fn page_name(index: usize) -> String {
    format!("f{index}.rs")
}

impl Source {
    pub(super) fn add_page(&mut self, path: PathBuf, file: Option<super::tree::FileId>) -> usize {
        self.pages.push(Page {
            path,
            file,
            text: String::new(),
            lines: Vec::new(),
            columns: Vec::new(),
            column: 1,
            has_true_lines: self.has_true_lines,
        });
        self.pages.len() - 1
    }

    /// Adds items to the crate root.
    pub fn append(&mut self, items: &str) {
        self.pages[0].text.extend(["\n", items]);
    }

    /// All that the PTX depends on.
    pub fn identity(&self) -> impl Hash {
        let pages: Vec<_> = self
            .pages
            .iter()
            .map(|page| (&page.text, self.has_true_lines.then_some(&page.path)))
            .collect();
        (pages, &self.environment)
    }

    /// Gives the arguments that make rustc compile them.
    pub fn write_into(&self, scratch: &Scratch) -> Result<Vec<String>, Error> {
        let mut arguments = vec![scratch.0.join(page_name(0)).display().to_string()];
        for (index, page) in self.pages.iter().enumerate() {
            let name = page_name(index);
            scratch.write(&name, &page.text)?;
            let shown =
                if self.has_true_lines { page.path.display().to_string() } else { name.clone() };
            arguments
                .push(format!("--remap-path-prefix={}={shown}", scratch.0.join(name).display()));
        }
        Ok(arguments)
    }

    /// The page of a place that the child compiler names, and that place in the user's file.
    pub(super) fn locate(&self, site: &Site) -> Option<(&Page, Site)> {
        let is_it = |(index, page): &(usize, &Page)| {
            site.file.ends_with(page_name(*index)) || self.has_true_lines && page.path == site.file
        };
        let (_, page) = self.pages.iter().enumerate().find(is_it)?;
        let line = *page.lines.get((site.line as usize).checked_sub(1)?)?;
        let column = page
            .columns
            .iter()
            .find(|&&(line, _)| line == site.line as usize)
            .map_or(site.column, |&(_, column)| column);
        Some((page, Site { file: page.path.clone(), line, column }))
    }

    pub fn original(&self, site: &Site) -> Option<Site> {
        self.locate(site).map(|(_, site)| site)
    }

    /// PTX comments by which the runtime finds the user's line of a panic: each page's name, the
    /// start of each run of lines in both numberings, and the user's file.
    pub fn line_table(&self) -> String {
        let mut table = String::new();
        for (index, page) in self.pages.iter().enumerate().filter(|_| !self.has_true_lines) {
            let starts = (0..page.lines.len())
                .filter(|&at| at == 0 || page.lines[at] != page.lines[at - 1] + 1);
            let runs: Vec<_> = starts.map(|at| format!("{}:{}", at + 1, page.lines[at])).collect();
            let _ = writeln!(
                table,
                "// lines {} {} {}",
                page_name(index),
                runs.join(","),
                ptx::ascii(&page.path.to_string_lossy())
            );
        }
        table
    }
}
