use nalgebra::{Matrix3, Vector3};

fn value(i: u32) -> u64 {
    let matrix = Matrix3::new(2.0, 1.0, 0.0, 1.0, 3.0, 1.0, 0.0, 1.0, 4.0 + f64::from(i));
    let solution = matrix.try_inverse().map_or(Vector3::zeros(), |it| it * Vector3::x());
    solution.norm().to_bits()
}
