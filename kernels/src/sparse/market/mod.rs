//! Reading Matrix Market files.

mod header;
mod lines;
mod numbers;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use warplend::Result;

use self::header::{Header, Symmetry};
use self::lines::Lines;
use super::{CsrMatrix, invalid};
use crate::Real;

/// What is wrong with a file. Those who know the line and the path add them.
type Parsed<T> = std::result::Result<T, String>;

impl<T: Real> CsrMatrix<T> {
    /// Reads a Matrix Market file, which may be gzipped.
    ///
    /// It may hold real, integer or pattern entries (which count as 1), as coordinates or as an
    /// array, and be general, symmetric or skew-symmetric. Duplicates are summed. An error names
    /// the line at fault.
    pub fn read_matrix_market(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        File::open(path)
            .map_err(|error| error.to_string())
            .and_then(|mut file| read(&mut file))
            .map_err(|problem| invalid(format!("{}: {problem}", path.display())))
    }

    /// Like [`read_matrix_market`](Self::read_matrix_market), from any source of bytes.
    pub fn from_matrix_market(mut source: impl Read) -> Result<Self> {
        read(&mut source).map_err(invalid)
    }
}

fn read<T: Real>(source: &mut dyn Read) -> Parsed<CsrMatrix<T>> {
    let mut lines = Lines::new(source)?;
    read_lines(&mut lines).map_err(|problem| format!("line {}: {problem}", lines.number()))
}

fn read_lines<T: Real>(lines: &mut Lines) -> Parsed<CsrMatrix<T>> {
    let header = Header::read(lines)?;
    let promised = header.entries;
    let mut positions = header.array_positions();
    // The header's count is only a claim, so no memory is set aside for it.
    let mut triplets = Vec::new();
    let mut triangles = Triangles::default();
    for found in 0..promised {
        let line = lines.next_data()?.ok_or_else(|| {
            format!("the file ends after {found} of its {promised} entries: is it truncated?")
        })?;
        let (row, column, value) = entry::<T>(line, &header, &mut positions)?;
        if header.symmetry == Symmetry::Skew && row == column && value != T::ZERO {
            return Err("a skew-symmetric matrix has only zeros on its diagonal".into());
        }
        if header.is_array && value == T::ZERO {
            continue;
        }
        if header.symmetry != Symmetry::General {
            triangles.admit(row, column, &triplets)?;
        }
        triplets.push((row, column, value));
    }
    if lines.next_data()?.is_some() {
        return Err(format!("there are more entries than the {promised} that the size line gives"));
    }

    if header.symmetry != Symmetry::General {
        let sign = if header.symmetry == Symmetry::Skew { -T::ONE } else { T::ONE };
        for at in 0..triplets.len() {
            let (row, column, value) = triplets[at];
            if row != column {
                triplets.push((column, row, sign * value));
            }
        }
    }
    CsrMatrix::from_triplets(header.rows, header.columns, &triplets).map_err(|e| e.to_string())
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
    fn admit<T>(&mut self, row: usize, column: usize, earlier: &[(usize, usize, T)]) -> Parsed<()> {
        let lower = row > column;
        if row == column
            || (self.seen.is_none() && *self.first_was_lower.get_or_insert(lower) == lower)
        {
            return Ok(());
        }
        let seen = self.seen.get_or_insert_with(|| earlier.iter().map(|e| (e.0, e.1)).collect());
        if seen.contains(&(column, row)) {
            let (row, column) = (row + 1, column + 1);
            return Err(format!(
                "({row}, {column}) and ({column}, {row}) are both listed: keep one triangle, \
                 or call the matrix `general` in the first line"
            ));
        }
        seen.insert((row, column));
        Ok(())
    }
}
