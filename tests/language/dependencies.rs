//! Crates that the manifest lists for the device.

use glam::Vec3;
use half::{bf16, f16};
use num_complex::Complex;
use sha2::{Digest, Sha256};
use warplend::prelude::*;
use warplend_tests::stream;

type Row = (Complex<f32>, Vec3, f16, [u8; 32]);

fn compute(z: Complex<f32>, v: Vec3, h: f16) -> Row {
    (
        z * z + z.conj(),
        v.cross(Vec3::new(1.0, 2.0, 3.0)),
        f16::from_f32(bf16::from_f32(h.to_f32() / 3.0).to_f32()),
        Sha256::digest(h.to_le_bytes()).into(),
    )
}

#[kernel]
fn use_all(
    t: Thread,
    z: Disjoint<Complex<f32>>,
    v: Cells<Vec3>,
    h: &[f16],
    out: Cells<f16>,
    digests: Cells<[u8; 32]>,
) {
    for (i, z) in z.each(t) {
        let row = compute(*z, v.get(i), h[i]);
        *z = row.0;
        v.set(i, row.1);
        out.set(i, row.2);
        digests.set(i, row.3);
    }
}

#[test]
fn listed_crates_give_the_hosts_results() -> warplend::Result<()> {
    let input = |i: usize| {
        (Complex::new(i as f32, 0.5), Vec3::new(0.5, i as f32, -2.0), f16::from_f32(i as f32))
    };
    let (mut z, mut v, h): (Vec<_>, Vec<_>, Vec<_>) = (0..40).map(input).collect();
    let (mut out, mut digests) = ([f16::ZERO; 40], [[0; 32]; 40]);
    use_all(&stream(), 40, &mut z, &mut v, &h, &mut out, &mut digests)?.wait()?;
    (0..40)
        .map(input)
        .enumerate()
        .for_each(|(i, (a, b, c))| assert_eq!((z[i], v[i], out[i], digests[i]), compute(a, b, c)));
    Ok(())
}
