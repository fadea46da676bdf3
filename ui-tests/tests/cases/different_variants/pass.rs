#![forbid(unsafe_code)]
use warplend::prelude::*;

#[derive(Clone, Copy, Value)]
pub enum Number {
    Fast,
    Exact,
    #[cfg(not(any()))]
    Extra,
}

#[derive(Clone, Copy, Value)]
pub enum Order {
    #[cfg(any())]
    Second,
    First,
    #[cfg(not(any()))]
    Second,
}

#[derive(Clone, Copy, Value)]
pub enum Discriminant {
    Low = 1,
    High = if cfg!(any()) { 2 } else { 3 },
}

#[derive(Clone, Copy, Value)]
pub enum Field {
    Off,
    On(#[cfg(any())] bool, #[cfg(not(any()))] u8, u16),
}

#[derive(Clone, Copy, Value)]
pub struct Wrapped<T>(pub T);

#[derive(Arguments)]
pub struct Bundled<'k, T> {
    pub value: [Option<T>; 2],
    pub x: &'k [u32],
}

#[kernel]
pub fn number(_: Number) {}

#[kernel]
pub fn order(_: Order) {}

#[kernel]
pub fn discriminant(_: Discriminant) {}

#[kernel]
pub fn field(_: Field) {}

#[kernel]
pub fn generic(_: Wrapped<Wrapped<Number>>) {}

#[kernel]
pub fn bundled(_: Bundled<'_, Number>) {}

fn main() {}
