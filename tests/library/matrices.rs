//! Device matrices: their entries, new values, assembly, transposes and products.

use std::collections::BTreeMap;

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_kernels::Vector;
use warplend_kernels::sparse::{Assembly, CsrMatrix, Jacobi, Stencil};
use warplend_tests::{expect_error, scaled, stream};

use crate::systems::{apply, laplacian, triplets, with_values};

/// With small whole values, so that sums are exact.
fn random(rows: usize, columns: usize, lengths: impl Fn(usize) -> usize) -> CsrMatrix<f64> {
    let mut random = fastrand::Rng::with_seed((rows * columns) as u64);
    let of_rows = (0..rows).flat_map(|row| std::iter::repeat_n(row, lengths(row)));
    let entries = of_rows.map(|row| (row, random.usize(..columns), random.i8(-9..9).into()));
    CsrMatrix::from_triplets(rows, columns, &entries.collect::<Vec<_>>()).unwrap()
}

/// One for each storage, and some that are nearly empty.
fn samples() -> Vec<CsrMatrix<f64>> {
    let rows = scaled(150, 30_000);
    vec![
        CsrMatrix::laplacian_3d([5, 4, scaled(3, 900)], Stencil::Box).unwrap(),
        random(rows, rows + 7, |row| row % 11),
        random(rows + 7, rows * 5, |row| if row % 1000 == 3 { 700 } else { row % 3 }),
        random(rows, 3, |_| 2),
        random(9, 11, |row| row),
        random(5, 4, |_| 0),
        random(0, 3, |_| 0),
        random(3, 0, |_| 0),
    ]
}

fn transposed(a: &CsrMatrix<f64>) -> CsrMatrix<f64> {
    let mirrored: Vec<_> = triplets(a).into_iter().map(|(i, j, value)| (j, i, value)).collect();
    CsrMatrix::from_triplets(a.columns(), a.rows(), &mirrored).unwrap()
}

fn product(a: &CsrMatrix<f64>, b: &CsrMatrix<f64>) -> CsrMatrix<f64> {
    let mut sums = BTreeMap::new();
    for (row, inner, left) in triplets(a) {
        let (columns, values) = b.row(inner);
        for (&column, right) in columns.iter().zip(values) {
            *sums.entry((row, column as usize)).or_insert(0.0) += left * right;
        }
    }
    let entries: Vec<_> = sums.into_iter().map(|((row, column), sum)| (row, column, sum)).collect();
    CsrMatrix::from_triplets(a.rows(), b.columns(), &entries).unwrap()
}

#[test]
fn new_values_reach_every_storage_its_clones_and_its_diagonal() -> Result<()> {
    let stream = stream();
    for a in samples() {
        let mut matrix = a.upload(&stream)?;
        let (clone, mut jacobi) = (matrix.clone(), Jacobi::new(&matrix));
        assert_eq!(clone.download(&stream)?, a);

        let new = with_values(&a, |row, column, _| ((row + 2 * column) % 7) as f64);
        let values = stream.buffer_from(new.as_csr().2)?;
        stream.replay(&stream.record(|r| matrix.set_values(r, &values))?)?;
        assert_eq!(clone.download(&stream)?, new);
        let x: Vec<_> = (0..a.columns()).map(|i| (i % 5) as f64).collect();
        let mut y = Vector::zeros(&stream, a.rows())?;
        clone.multiply(&stream, &Vector::from_slice(&stream, &x)?, &mut y)?;
        assert_eq!(y.to_vec()?, new.multiply(&x)?);
        let inverse: Vec<_> = new.jacobi_diagonal().iter().map(|entry| 1.0 / entry).collect();
        assert_eq!(apply(&mut jacobi, &vec![1.0; inverse.len()])?, inverse);

        matrix.upload_values(&stream, &a)?;
        assert_eq!(clone.values(&stream)?.to_vec()?, a.as_csr().2);
    }
    Ok(())
}

#[test]
fn a_changed_pattern_is_refused_with_its_row_and_changes_nothing() -> Result<()> {
    let stream = stream();
    let a = laplacian::<f64>(4);
    let mut matrix = a.upload(&stream)?;
    let moved = |(row, column, value)| {
        if (row, column) == (6, 7) { (6, 15, value) } else { (row, column, 9.0) }
    };
    let moved: Vec<_> = triplets(&a).into_iter().map(moved).collect();
    let refusal = matrix.upload_values(&stream, &CsrMatrix::from_triplets(16, 16, &moved)?);
    expect_error(refusal, ErrorKind::InvalidInput, &["pattern", "row 6"]);
    expect_error(
        matrix.upload_values(&stream, &laplacian(3)),
        ErrorKind::InvalidInput,
        &["16 x 16", "9 x 9"],
    );
    let refusal = matrix.set_values(&stream, &stream.zeros(63)?);
    expect_error(refusal, ErrorKind::InvalidInput, &["63 elements", "64 entries"]);
    assert_eq!(matrix.download(&stream)?, a);
    Ok(())
}

#[test]
fn transposes_and_products_match_the_host() -> Result<()> {
    let stream = stream();
    for a in samples() {
        let matrix = a.upload(&stream)?;
        let (mirror, expected) = (matrix.transpose(&stream)?, transposed(&a));
        assert_eq!(mirror.download(&stream)?, expected);
        // The other order would be dense for a tall matrix.
        assert_eq!(mirror.product(&stream, &matrix)?.download(&stream)?, product(&expected, &a));
    }
    // No two terms share a column, so the first tables are too small.
    let (a, b) = (random(40, 500, |_| 60), random(500, 100_000, |_| 20));
    let (left, right) = (a.upload(&stream)?, b.upload(&stream)?);
    assert_eq!(left.product(&stream, &right)?.download(&stream)?, product(&a, &b));
    expect_error(
        right.product(&stream, &left),
        ErrorKind::InvalidInput,
        &["100000 columns", "40 rows"],
    );
    Ok(())
}

#[test]
fn triplets_are_summed_in_their_order_whenever_their_values_change() -> Result<()> {
    let stream = stream();
    let mut random = fastrand::Rng::with_seed(5);
    for (size, count) in
        [([40, 30], 3000), ([scaled(300, 90_000); 2], scaled(900, 700_000)), ([4, 2], 0)]
    {
        let [rows, columns] =
            size.map(|most| (0..count).map(|_| random.u32(..most as u32)).collect::<Vec<_>>());
        let mut assembly = Assembly::new(
            &stream,
            size,
            &stream.buffer_from(&rows)?,
            &stream.buffer_from(&columns)?,
        )?;
        let mut values = stream.zeros(count)?;
        let graph = stream.record(|r| assembly.assemble(r, &values))?;
        for _ in 0..2 {
            let terms: Vec<f32> = (0..count).map(|_| random.f32()).collect();
            stream.upload(&terms, &mut values)?;
            stream.replay(&graph)?;
            let all: Vec<_> =
                (0..count).map(|i| (rows[i] as usize, columns[i] as usize, terms[i])).collect();
            assert_eq!(
                assembly.matrix().download(&stream)?,
                CsrMatrix::from_triplets(size[0], size[1], &all)?
            );
        }
        let refusal = assembly.assemble(&stream, &stream.zeros(7)?);
        expect_error(refusal, ErrorKind::InvalidInput, &["7 values", &format!("{count} triplets")]);
    }
    let indices = stream.buffer_from(&[0, 2, 5, 6])?;
    let stray = Assembly::<f64>::new(&stream, [9, 5], &indices, &indices);
    expect_error(stray, ErrorKind::InvalidInput, &["triplet 2 is at (5, 5)", "9 x 5"]);
    let uneven = Assembly::<f64>::new(&stream, [9, 9], &indices, &indices.view(1..));
    expect_error(uneven, ErrorKind::InvalidInput, &["4 row indices", "3 column"]);
    Ok(())
}
