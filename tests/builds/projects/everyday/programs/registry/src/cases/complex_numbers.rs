use num_complex::Complex;

fn value(i: u32) -> u64 {
    let c = Complex::new(f64::from(i) / 200.0, 0.3);
    let z = (0..5).fold(Complex::<f64>::ZERO, |z, _| z * z + c);
    (z / c.conj()).norm_sqr().to_bits()
}
