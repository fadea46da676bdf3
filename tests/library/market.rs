//! Matrix Market files, as people have them.

use std::io::Write;

use warplend::{ErrorKind, Result};
use warplend_kernels::sparse::CsrMatrix;
use warplend_tests::expect_error;

fn read(text: impl AsRef<[u8]>) -> Result<CsrMatrix<f64>> {
    CsrMatrix::from_matrix_market(text.as_ref())
}

const PLAIN: &str = "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 4\n1 2 -1\n2 1 -1\n";

#[test]
fn every_spelling_reads_alike() -> Result<()> {
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(PLAIN.as_bytes()).unwrap();
    let spellings = [
        PLAIN.to_uppercase(),
        format!("\u{feff}{}", PLAIN.replace('\n', "\r\n").replace(' ', "\t")),
        PLAIN.replace('\n', "\n\n% a remark\n").replace("real", "integer"),
        PLAIN.trim_end().replace(" 4", " 0.4D+01"),
        "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n2 1 -1\n1 1 1.5\n1 1 2.5\n"
            .to_owned(),
    ];
    let expected = CsrMatrix::from_csr(2, 2, vec![0, 2, 3], vec![1, 0, 0], vec![-1.0, 4.0, -1.0])?;
    for text in spellings.map(String::into_bytes).into_iter().chain([zipped.finish().unwrap()]) {
        assert_eq!(read(text)?, expected);
    }
    let skew = read("%%MatrixMarket matrix coordinate pattern skew-symmetric\n2 2 1\n2 1\n")?;
    assert_eq!(skew, CsrMatrix::from_triplets(2, 2, &[(1, 0, 1.0), (0, 1, -1.0)])?);
    Ok(())
}

#[test]
fn a_bad_file_is_an_error_that_names_the_line() {
    for (old, new, parts) in [
        ("2 1 -1\n", "", ["line 4", "truncated"]),
        ("1 2 -1", "1 3 -1", ["line 4", "3"]),
        ("1 1 4", "1 1 four", ["line 3", "four"]),
        ("real", "complex", ["line 1", "complex"]),
        ("2 2 3", "2 2 99999999999999", ["line 2", "99999999999999"]),
        ("2 2 3", "2000000000 2000000000 3", ["line 2", "2000000000"]),
    ] {
        expect_error(read(PLAIN.replace(old, new)), ErrorKind::InvalidInput, &parts);
    }
    expect_error(
        CsrMatrix::from_csr(1, 1, vec![0, 1], vec![1], vec![1.0f32]),
        ErrorKind::InvalidInput,
        &["column 1"],
    );
}
