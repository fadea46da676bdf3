//! `#[derive(Value)]` and `#[derive(Arguments)]`.

pub mod arguments;
pub mod value;
