//! Reads a file's entries into a matrix.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use warplend::{Error, ErrorKind, Result};

use super::header::{Header, Symmetry};
use super::lines::Lines;
use super::{Parsed, numbers};
use crate::Real;
use crate::sparse::csr::{CsrMatrix, Footprint};

/// An error that has yet to be told its line and its path.
struct Problem {
    kind: ErrorKind,
    text: String,
}

impl Problem {
    fn at(self, place: impl std::fmt::Display) -> Self {
        Self { text: format!("{place}: {}", self.text), ..self }
    }

    fn into_error(self) -> Error {
        Error::new(self.kind, self.text)
    }
}

impl From<String> for Problem {
    fn from(text: String) -> Self {
        Self { kind: ErrorKind::InvalidInput, text }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { kind: error.kind(), text: error.to_string() }
    }
}

impl<T: Real> CsrMatrix<T> {
    /// Reads a Matrix Market file, which may be gzipped.
    ///
    /// It may hold real, integer or pattern entries (which count as 1), as coordinates or as an
    /// array, and be general, symmetric or skew-symmetric. Duplicates are summed.
    ///
    /// # Errors
    /// `InvalidInput` if the file cannot be opened, or for any cause of
    /// [`from_matrix_market`](Self::from_matrix_market). `OutOfMemory` if the system refuses the
    /// memory for the matrix. The message names the path.
    pub fn read_matrix_market(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        File::open(path)
            .map_err(|error| error.to_string().into())
            .and_then(|mut file| read(&mut file))
            .map_err(|problem| problem.at(path.display()).into_error())
    }

    /// Like [`read_matrix_market`](Self::read_matrix_market), from any source of bytes.
    ///
    /// # Errors
    /// `InvalidInput`, with the line at fault if there is one, if the source:
    ///
    /// - cannot be read, or is packed in another way than by gzip;
    /// - is malformed or complex, or has more or fewer entries than it declares;
    /// - has an index outside the matrix, or a value too large for `T`;
    /// - is symmetric, but lists both an entry and its mirror image;
    /// - declares a size past [the limits](Self#limits), or millions of rows or columns with few
    ///   entries.
    ///
    /// `OutOfMemory` if the system refuses the memory for the matrix.
    pub fn from_matrix_market(mut source: impl Read) -> Result<Self> {
        read(&mut source).map_err(Problem::into_error)
    }
}

fn read<T: Real>(source: &mut dyn Read) -> Result<CsrMatrix<T>, Problem> {
    let mut lines = Lines::new(source)?;
    read_lines(&mut lines).map_err(|problem| problem.at(format_args!("line {}", lines.number())))
}

fn read_lines<T: Real>(lines: &mut Lines) -> Result<CsrMatrix<T>, Problem> {
    let header = Header::read(lines)?;
    let promised = header.entries;
    let footprint = Footprint::of::<T>(header.rows, header.columns, header.expected_triplets());
    let mut triplets = Vec::new();
    // An array's zeros are not kept, so its size says little about its memory.
    if !header.is_array {
        footprint.check()?;
        // The count is only a claim, but pages cost nothing until they are written.
        footprint.granted(triplets.try_reserve_exact(header.expected_triplets()))?;
    }
    let mut positions = header.array_positions();
    let mut triangles = Triangles::default();
    for found in 0..promised {
        let line = lines.next_data()?.ok_or_else(|| {
            format!("the file ends after {found} of its {promised} entries: is it truncated?")
        })?;
        let (row, column, value) = entry::<T>(line, &header, &mut positions)?;
        if header.symmetry == Symmetry::Skew && row == column && value != T::ZERO {
            return Err("a skew-symmetric matrix has only zeros on its diagonal".to_owned().into());
        }
        if header.is_array && value == T::ZERO {
            continue;
        }
        if header.symmetry != Symmetry::General {
            triangles.admit(row, column, &triplets, footprint)?;
        }
        footprint.granted(triplets.try_reserve(1))?;
        triplets.push((row, column, value));
    }
    if lines.next_data()?.is_some() {
        let text = format!("there are more entries than the {promised} that the size line gives");
        return Err(text.into());
    }
    drop(triangles);

    if header.symmetry != Symmetry::General {
        let mirrored = triplets.iter().filter(|(row, column, _)| row != column).count();
        footprint.granted(triplets.try_reserve_exact(mirrored))?;
        let sign = if header.symmetry == Symmetry::Skew { -T::ONE } else { T::ONE };
        for at in 0..triplets.len() {
            let (row, column, value) = triplets[at];
            if row != column {
                triplets.push((column, row, sign * value));
            }
        }
    }
    Ok(CsrMatrix::from_triplets(header.rows, header.columns, &triplets)?)
}

fn entry<T: Real>(
    line: &str,
    header: &Header,
    positions: &mut impl Iterator<Item = (usize, usize)>,
) -> Parsed<(usize, usize, T)> {
    if header.is_array {
        let [value] = numbers::fields(line, "one value")?;
        let (row, column) = positions.next().ok_or("the array is already full")?;
        return Ok((row, column, numbers::value(value)?));
    }
    let [row, column, value] = if header.is_pattern {
        let [row, column] = numbers::fields(line, "a row and a column, as this is a pattern")?;
        [row, column, "1"]
    } else {
        numbers::fields(line, "a row, a column and a value")?
    };
    Ok((
        numbers::index(row, "row", header.rows)?,
        numbers::index(column, "column", header.columns)?,
        numbers::value(value)?,
    ))
}

/// Catches a symmetric file that lists an entry and its mirror image, which would count twice.
#[derive(Default)]
struct Triangles {
    first_was_lower: Option<bool>,
    /// Kept only once both triangles have appeared, which is rare.
    seen: Option<HashSet<(usize, usize)>>,
}

impl Triangles {
    fn admit<T>(
        &mut self,
        row: usize,
        column: usize,
        earlier: &[(usize, usize, T)],
        footprint: Footprint,
    ) -> Result<(), Problem> {
        let lower = row > column;
        if row == column
            || (self.seen.is_none() && *self.first_was_lower.get_or_insert(lower) == lower)
        {
            return Ok(());
        }
        let unseen = if self.seen.is_none() { earlier } else { &[] };
        let seen = self.seen.get_or_insert_default();
        footprint.granted(seen.try_reserve(unseen.len() + 1))?;
        seen.extend(unseen.iter().map(|&(row, column, _)| (row, column)));
        if seen.contains(&(column, row)) {
            let (row, column) = (row + 1, column + 1);
            return Err(format!(
                "({row}, {column}) and ({column}, {row}) are both listed: keep one triangle, \
                 or call the matrix `general` in the first line"
            )
            .into());
        }
        seen.insert((row, column));
        Ok(())
    }
}
