//! The banner and the size line.

use super::lines::Lines;
use super::{Parsed, numbers};
use crate::sparse::csr::check_size;

const EXAMPLE: &str = "%%MatrixMarket matrix coordinate real general";

/// Every row costs memory, and an empty one costs the file nothing. Bounding the rows by the
/// entries keeps the memory linear in the file.
const FREE_DIMENSION: usize = 1 << 22;
const DIMENSION_PER_ENTRY: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Symmetry {
    General,
    Symmetric,
    Skew,
}

pub struct Header {
    pub is_array: bool,
    pub is_pattern: bool,
    pub symmetry: Symmetry,
    pub rows: usize,
    pub columns: usize,
    /// How many lines of data follow.
    pub entries: usize,
}

impl Header {
    pub fn read(lines: &mut Lines) -> Parsed<Self> {
        let mut header = Self::from_banner(&banner(lines)?)?;
        let line =
            lines.next_data()?.ok_or("the file ends before its size line: is it truncated?")?;
        header.read_size(line)?;
        Ok(header)
    }

    fn from_banner(banner: &str) -> Parsed<Self> {
        let words: Vec<&str> = banner.split_whitespace().collect();
        let ["matrix", format, field, symmetry] = words[..] else {
            let found = numbers::excerpt(banner.trim());
            return Err(format!("the banner must have the form `{EXAMPLE}`, but it has `{found}`"));
        };
        let unknown = |word: &str, known: &str| {
            format!("found `{}` in place of {known}", numbers::excerpt(word))
        };
        let is_array = match format {
            "coordinate" => false,
            "array" => true,
            _ => return Err(unknown(format, "`coordinate` or `array`")),
        };
        let is_pattern = match field {
            "real" | "double" | "integer" | "unsigned-integer" => false,
            "pattern" if is_array => return Err("an array cannot be a pattern".into()),
            "pattern" => true,
            "complex" => {
                return Err("the matrix is complex, and only real ones are supported".into());
            }
            _ => return Err(unknown(field, "`real`, `integer` or `pattern`")),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" | "skew" => Symmetry::Skew,
            _ => return Err(unknown(symmetry, "`general`, `symmetric` or `skew-symmetric`")),
        };
        Ok(Self { is_array, is_pattern, symmetry, rows: 0, columns: 0, entries: 0 })
    }

    fn read_size(&mut self, line: &str) -> Parsed<()> {
        let [rows, columns, entries] = if self.is_array {
            let [rows, columns] = numbers::fields(line, "the numbers of rows and columns")?;
            [rows, columns, "0"]
        } else {
            numbers::fields(line, "the numbers of rows, columns and entries")?
        };
        let (rows, columns) = (numbers::count(rows)?, numbers::count(columns)?);
        if self.symmetry != Symmetry::General && rows != columns {
            return Err(format!("a {rows} x {columns} matrix cannot be symmetric"));
        }
        let entries = match self.symmetry {
            _ if !self.is_array => numbers::count(entries)?,
            Symmetry::General => rows.saturating_mul(columns),
            Symmetry::Symmetric => rows.saturating_mul(rows.saturating_add(1)) / 2,
            Symmetry::Skew => rows.saturating_mul(rows.saturating_sub(1)) / 2,
        };
        check_size(rows, columns, entries).map_err(|error| error.to_string())?;
        let most = FREE_DIMENSION + DIMENSION_PER_ENTRY * entries;
        if rows.max(columns) > most {
            return Err(format!(
                "a {rows} x {columns} matrix is too large for a file of {entries} entries: the \
                 limit is {most} rows or columns. If the size is right, use `from_triplets`"
            ));
        }
        (self.rows, self.columns, self.entries) = (rows, columns, entries);
        Ok(())
    }

    /// The entries and their mirror images, if the diagonal is full.
    pub fn expected_triplets(&self) -> usize {
        match self.symmetry {
            Symmetry::General => self.entries,
            Symmetry::Symmetric => self.entries + self.entries.saturating_sub(self.rows),
            Symmetry::Skew => 2 * self.entries,
        }
    }

    /// Where an array's values go: down each column, and for a symmetric one from the diagonal.
    pub fn array_positions(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.columns).flat_map(move |column| {
            let first = match self.symmetry {
                Symmetry::General => 0,
                Symmetry::Symmetric => column,
                Symmetry::Skew => column + 1,
            };
            (first..self.rows).map(move |row| (row, column))
        })
    }
}

/// The lower-case words after `%%MatrixMarket`. Blank and comment lines may come before it.
fn banner(lines: &mut Lines) -> Parsed<String> {
    while let Some(line) = lines.next()? {
        let text = line.trim_start_matches('%').trim_start().to_lowercase();
        if let Some(words) = text.strip_prefix("matrixmarket") {
            return Ok(words.into());
        }
        if line.is_empty() || line.starts_with('%') {
            continue;
        }
        if line.contains(|c: char| c == char::REPLACEMENT_CHARACTER || (c < ' ' && c != '\t')) {
            return Err("this is binary data, or in an unknown compression or encoding: only \
                        plain or gzipped text can be read, so unpack it or save it as UTF-8"
                .into());
        }
        break;
    }
    Err(format!("a Matrix Market file starts with a line such as `{EXAMPLE}`"))
}
