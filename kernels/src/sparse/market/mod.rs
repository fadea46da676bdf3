//! Matrix Market files.

mod decode;
mod header;
mod lines;
mod numbers;
mod read;
mod replace;
mod write;

/// The error says what is wrong with a file. Callers add the line and the path to it.
type Parsed<T> = Result<T, String>;
