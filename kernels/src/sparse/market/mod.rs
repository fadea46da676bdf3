//! Matrix Market files.

mod decode;
mod header;
mod lines;
mod numbers;
mod read;
mod replace;
mod write;

/// What is wrong with a file. Those who know the line and the path add them.
type Parsed<T> = Result<T, String>;
