//! Writes a matrix as text.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use warplend::{Error, ErrorKind, Result};

use super::replace::replace_file;
use crate::Real;
use crate::sparse::CsrMatrix;

impl<T: Real> CsrMatrix<T> {
    /// Writes a Matrix Market file, which is gzipped if `path` ends in `.gz`.
    ///
    /// It lists every stored entry, as `coordinate real general`, with the fewest digits that read
    /// back as the same `T`. An existing file is replaced only once the new one is complete, so its
    /// folder must be writable.
    ///
    /// # Errors
    /// `Driver` if the operating system cannot create, write or rename the file, as when it is
    /// read-only or the disk is full.
    pub fn write_matrix_market(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let is_gzipped = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
        let written = replace_file(path, |file| {
            if !is_gzipped {
                return write(self, file);
            }
            let mut encoder = GzEncoder::new(file, Compression::default());
            write(self, &mut encoder)?;
            encoder.try_finish()
        });
        written.map_err(|error| unwritten(&path.display().to_string(), error))
    }

    /// Like [`write_matrix_market`](Self::write_matrix_market), as plain text to any sink of bytes.
    /// It buffers its writes, and flushes `sink`.
    ///
    /// # Errors
    /// `Driver` if `sink` fails. It may then hold a part of the matrix.
    pub fn to_matrix_market(&self, mut sink: impl Write) -> Result<()> {
        write(self, &mut sink).map_err(|error| unwritten("the matrix", error))
    }
}

fn write<T: Real>(matrix: &CsrMatrix<T>, sink: &mut dyn Write) -> io::Result<()> {
    let mut sink = BufWriter::with_capacity(1 << 16, sink);
    writeln!(sink, "%%MatrixMarket matrix coordinate real general")?;
    writeln!(sink, "{} {} {}", matrix.rows(), matrix.columns(), matrix.entries())?;
    for row in 0..matrix.rows() {
        let (columns, values) = matrix.row(row);
        for (column, value) in columns.iter().zip(values) {
            // `Debug` gives the shortest digits, with an exponent where `Display` has 300 zeros.
            writeln!(sink, "{} {} {value:?}", row + 1, column + 1)?;
        }
    }
    sink.flush()
}

fn unwritten(what: &str, error: io::Error) -> Error {
    Error::new(ErrorKind::Driver, format!("cannot write {what}: {error}"))
}
