//! On the host, these types use its vector instructions. Whole numbers keep both ways exact.

use glam::{Mat4, Vec3, Vec4};

fn value(i: u32) -> u64 {
    let moved = Mat4::from_translation(Vec3::splat(3.0)) * Vec4::new(i as f32, 1.0, 2.0, 1.0);
    moved.length_squared() as u64
}
