//! An ordinary crate, whose author has never heard of GPUs.

use std::collections::HashMap;

pub mod mesh;

pub const DIMENSIONS: usize = if cfg!(feature = "3d") { 3 } else { 2 };

#[cfg(feature = "double")]
pub type Real = f64;
#[cfg(not(feature = "double"))]
pub type Real = f32;

#[derive(Clone, Copy)]
pub enum Wall {
    Open,
    Closed,
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub wall: Wall,
    pub step: f32,
}

pub enum Phase {
    Solid,
    Liquid,
    Gas,
}

impl Phase {
    pub fn at(temperature: u32) -> Self {
        match temperature {
            ..20 => Self::Solid,
            20..40 => Self::Liquid,
            _ => Self::Gas,
        }
    }
}

pub fn drag(speed: f32) -> f32 {
    0.5 * speed * speed
}

pub fn limit(speed: u64) -> u64 {
    #[cfg(feature = "relativity")]
    let speed = speed.min(constants::LIGHT);
    speed
}

pub fn load(path: &str) -> HashMap<String, f32> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| (line.to_owned(), drag(line.len() as f32))).collect()
}

pub fn is_executable(path: &str) -> bool {
    use std::os::unix::fs::PermissionsExt;
    std::fs::metadata(path).is_ok_and(|it| it.permissions().mode() & 0o111 != 0)
}

pub const fn path_separator() -> char {
    if cfg!(unix) { '/' } else { '\\' }
}
