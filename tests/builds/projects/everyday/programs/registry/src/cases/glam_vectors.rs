use glam::{IVec2, Mat3, Vec3};

fn value(i: u32) -> u64 {
    let point = Vec3::new(i as f32, 2.0, -0.5);
    let turned = Mat3::from_diagonal(Vec3::splat(1.5)) * point.cross(Vec3::Y).normalize();
    u64::from(turned.dot(point + 1.0).to_bits()) + IVec2::splat(i as i32).length_squared() as u64
}
