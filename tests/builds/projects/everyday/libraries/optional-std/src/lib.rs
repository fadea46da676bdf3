#![cfg_attr(not(feature = "std"), no_std)]

pub fn speed(energy: f32) -> f32 {
    (2.0 * energy).sqrt() + energy.sin().abs() * 0.0
}
