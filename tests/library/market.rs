//! Matrix Market files, as people have them.

use std::fs;
use std::io::{self, Write};

use warplend::{ErrorKind, Result};
use warplend_kernels::Real;
use warplend_kernels::sparse::CsrMatrix;
use warplend_tests::expect_error;

fn read(text: impl AsRef<[u8]>) -> Result<CsrMatrix<f64>> {
    CsrMatrix::from_matrix_market(text.as_ref())
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

const PLAIN: &str = "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 4\n1 2 -1\n2 1 -1\n";

#[test]
fn every_spelling_reads_alike() -> Result<()> {
    let marked = format!("\u{feff}{PLAIN}");
    let encoded = [
        gzipped(PLAIN.as_bytes()),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let spellings = [
        PLAIN.to_uppercase(),
        format!("\u{feff}{}", PLAIN.replace('\n', "\r\n").replace(' ', "\t")),
        PLAIN.replace('\n', "\n\n% a remark\n").replace("real", "integer"),
        PLAIN.trim_end().replace(" 4", " 0.4D+01"),
        "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n2 1 -1\n1 1 1.5\n1 1 2.5\n"
            .to_owned(),
    ];
    let expected = CsrMatrix::from_csr(2, 2, vec![0, 2, 3], vec![1, 0, 0], vec![-1.0, 4.0, -1.0])?;
    for text in spellings.map(String::into_bytes).into_iter().chain(encoded) {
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

#[test]
fn duplicates_are_summed_in_the_order_given() -> Result<()> {
    let mut triplets: Vec<_> = (0..200).map(|i| (2, i % 2, 1.0)).collect();
    triplets[..2].copy_from_slice(&[(2, 1, 1e16), (0, 1, 5.0)]);
    let matrix = CsrMatrix::from_triplets(4, 2, &triplets)?;
    assert_eq!(matrix.as_csr(), (&[0, 1, 1, 3, 3][..], &[1, 0, 1][..], &[5.0, 99.0, 1e16][..]));
    Ok(())
}

#[test]
fn an_archive_or_another_compression_is_named_with_its_remedy() {
    // As SuiteSparse ships a matrix.
    let mut tar = vec![0; 512];
    tar[..11].copy_from_slice(b"cage/cage.m");
    tar[257..265].copy_from_slice(b"ustar  \0");
    tar.extend(PLAIN.bytes());
    let cases: [(&[u8], _); 9] = [
        (b"PK\x03\x04\x14\0\0\0\x08\0", ["zip archive", "unzip"]),
        (b"\xfd7zXZ\0\0\x04\xe6\xd6", ["with xz", "unxz"]),
        (b"BZh91AY&SY", ["bzip2", "bunzip2"]),
        (b"\x28\xb5\x2f\xfd\x24\x44", ["with zstd", "unzstd"]),
        (&tar, ["tar archive", "tar xf"]),
        (&gzipped(&tar), ["tar archive", "tar xf"]),
        (&gzipped(&gzipped(PLAIN.as_bytes())), ["twice", "gunzip"]),
        (b"\x5d\0\0\x80\0\xff\xff", ["unknown compression", "unpack"]),
        (&gzipped(PLAIN.as_bytes())[..30], ["ends early", "truncated"]),
    ];
    for (bytes, parts) in cases {
        expect_error(read(bytes), ErrorKind::InvalidInput, &parts);
    }
}

#[test]
fn written_values_read_back_with_the_same_bits() -> Result<()> {
    fn check<T: Real>(mut values: Vec<T>) -> Result<()> {
        values.retain(|value| !value.is_nan());
        values.extend([T::ZERO, -T::ZERO, T::MAX, T::MIN_POSITIVE, -T::INFINITY, T::NAN]);
        let entries = values.iter().enumerate().map(|(i, &value)| (i / 7 * 2, i % 7, value));
        let matrix = CsrMatrix::from_triplets(values.len(), 9, &entries.collect::<Vec<_>>())?;
        let mut text = Vec::new();
        matrix.to_matrix_market(&mut text)?;
        let back = CsrMatrix::<T>::from_matrix_market(&text[..])?;
        assert_eq!([back.rows(), back.columns()], [values.len(), 9]);
        assert!(back.as_csr().0 == matrix.as_csr().0);
        assert!(back.as_csr().1 == matrix.as_csr().1);
        for (read, written) in back.as_csr().2.iter().zip(values) {
            let same = read.to_f64().to_bits() == written.to_f64().to_bits();
            assert!(same || (read.is_nan() && written.is_nan()), "{read:e} is not {written:e}");
        }
        Ok(())
    }
    let mut random = fastrand::Rng::with_seed(1);
    // By way of an `f64`, the digits of the first give its neighbour.
    let singles = [0x15ae_43fd, 1].into_iter().chain((0..3000).map(|_| random.u32(..)));
    check(singles.map(f32::from_bits).collect())?;
    check((0..3000).map(|_| random.u64(..)).chain([1]).map(f64::from_bits).collect())
}

#[test]
fn a_file_is_written_plain_or_gzipped_over_the_old_one() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let empty = CsrMatrix::<f64>::from_triplets(0, 0, &[])?;
    for (name, start) in [("a.mtx", &b"%%MatrixMarket"[..]), ("a.mtx.gz", b"\x1f\x8b")] {
        let path = folder.path().join(name);
        for matrix in [&read(PLAIN)?, &empty] {
            matrix.write_matrix_market(&path)?;
            assert!(fs::read(&path).unwrap().starts_with(start));
            assert_eq!(&CsrMatrix::read_matrix_market(&path)?, matrix);
        }
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    for path in [folder.path().join("missing/a.mtx"), folder.path().to_owned()] {
        let parts = ["cannot write", path.to_str().unwrap()];
        expect_error(empty.write_matrix_market(&path), ErrorKind::Driver, &parts);
    }
    Ok(())
}

#[test]
fn a_sink_that_fails_at_the_last_moment_is_an_error() -> Result<()> {
    struct FailsToFlush;
    impl Write for FailsToFlush {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Err(io::Error::other("no room"))
        }
    }
    let matrix = read(PLAIN)?;
    expect_error(matrix.to_matrix_market(FailsToFlush), ErrorKind::Driver, &["no room"]);
    expect_error(matrix.to_matrix_market(&mut [0; 60][..]), ErrorKind::Driver, &["cannot write"]);
    Ok(())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::Read;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::process::Command;

    use super::*;

    /// Runs the calling test's `body` in a process of its own, under the shell's `ulimit`.
    fn limited(limit: &str, body: impl FnOnce() -> Result<()>) -> Result<()> {
        if std::env::var_os("WARPLEND_TEST_CHILD").is_some() {
            return body();
        }
        let output = Command::new("sh")
            .args(["-c", &format!("trap '' XFSZ; ulimit {limit} && exec \"$0\" \"$@\"")])
            .arg(std::env::current_exe().unwrap())
            .args([std::thread::current().name().unwrap(), "--exact"])
            .env("WARPLEND_TEST_CHILD", "1")
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
        Ok(())
    }

    #[test]
    fn a_failed_write_leaves_the_old_file() -> Result<()> {
        limited("-f 1", || {
            let folder = tempfile::tempdir().unwrap();
            // The small one fails only in the final flush.
            for (name, len) in [("a.mtx", 300), ("a.mtx.gz", 300), ("b.mtx", 9000), ("b.gz", 9000)]
            {
                let path = folder.path().join(name);
                fs::write(&path, PLAIN).unwrap();
                let triplets: Vec<_> = (0..len).map(|i| (i, i, (i as f64).sqrt())).collect();
                let written =
                    CsrMatrix::from_triplets(len, len, &triplets)?.write_matrix_market(&path);
                expect_error(written, ErrorKind::Driver, &[path.to_str().unwrap(), "too large"]);
                assert_eq!(fs::read_to_string(&path).unwrap(), PLAIN);
            }
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 4);
            Ok(())
        })
    }

    #[test]
    fn a_write_keeps_links_permissions_and_pipes() -> Result<()> {
        let matrix = read(PLAIN)?;
        let folder = tempfile::tempdir().unwrap();
        let [file, link, pipe] = ["file", "link", "pipe"].map(|name| folder.path().join(name));
        symlink(&file, &link).unwrap();
        matrix.write_matrix_market(&link)?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        matrix.write_matrix_market(&link)?;
        assert!(link.is_symlink());
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(CsrMatrix::read_matrix_market(&file)?, matrix);

        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        std::thread::scope(|scope| {
            scope.spawn(|| matrix.write_matrix_market(&pipe).unwrap());
            assert_eq!(CsrMatrix::read_matrix_market(&pipe).unwrap(), matrix);
        });
        assert!(!pipe.is_file());
        Ok(())
    }

    #[test]
    fn a_matrix_too_large_for_memory_is_an_error() -> Result<()> {
        limited("-v 500000", || {
            let rows = i32::MAX as usize;
            let parts = ["2147483647 x 1", "too large for the host's memory", "8590 MB"];
            let tall = CsrMatrix::<f64>::from_triplets(rows, 1, &[]);
            expect_error(tall, ErrorKind::OutOfMemory, &parts);
            for size in ["2147483647 2147483647 40000000", "2 2 4000000000"] {
                let parts = ["line 2", "memory", " MB"];
                expect_error(read(PLAIN.replace("2 2 3", size)), ErrorKind::OutOfMemory, &parts);
            }
            let beyond = read(PLAIN.replace("2 2 3", "2147483648 2 3"));
            expect_error(beyond, ErrorKind::InvalidInput, &["too large", "2147483647 rows"]);
            let endless = CsrMatrix::<f64>::from_matrix_market(b"\xff\xfe".chain(io::repeat(b' ')));
            assert!(endless.unwrap_err().to_string().contains("too large for memory"));
            Ok(())
        })
    }
}
