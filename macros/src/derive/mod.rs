//! The derives.

pub mod arguments;
pub mod bytemuck;
pub mod value;
