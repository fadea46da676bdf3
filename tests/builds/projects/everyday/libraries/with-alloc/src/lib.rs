#![no_std]

extern crate alloc;

pub fn drag(speed: f32) -> f32 {
    speed * speed
}

pub fn mesh(len: usize) -> alloc::vec::Vec<f32> {
    alloc::vec![0.0; len]
}
