//! From a file's bytes to UTF-8, or to the name of the archive or compression that is in the way.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;

use super::Parsed;

pub type Source<'a> = Box<dyn Read + 'a>;

const GZIP: &[u8] = b"\x1f\x8b";
const TAR: &[u8] = b"\0ustar";
const TAR_AT: usize = 256;

/// How each starts, what it is, and the command that unpacks it.
const PACKED: &[(&[u8], &str, &str)] = &[
    (b"PK\x03\x04", "a zip archive", "unzip"),
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive", "7z x"),
    (b"Rar!\x1a\x07", "a rar archive", "unrar x"),
    (b"\xfd7zXZ\0", "compressed with xz", "unxz"),
    (b"BZh", "compressed with bzip2", "bunzip2"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", "unzstd"),
    (b"\x04\x22\x4d\x18", "compressed with lz4", "unlz4"),
    (b"\x1f\x9d", "compressed with Unix compress", "uncompress"),
    (GZIP, "gzipped twice", "gunzip"),
];

/// Undoes gzip, and then the UTF-16 that Windows shells write.
pub fn decoded(source: Source) -> Parsed<Source> {
    let (mut start, mut source) = peek(source)?;
    if start.starts_with(GZIP) {
        (start, source) = peek(Box::new(MultiGzDecoder::new(source)))?;
    }
    if let Some((what, command)) = packing(&start) {
        return Err(format!(
            "the file is {what}, and only plain or gzipped text can be read: unpack it with \
             `{command}`, and read the .mtx file that it gives"
        ));
    }
    match start[..] {
        [0xff, 0xfe, ..] => from_utf16(source, u16::from_le_bytes).map_err(unreadable),
        [0xfe, 0xff, ..] => from_utf16(source, u16::from_be_bytes).map_err(unreadable),
        _ => Ok(source),
    }
}

fn packing(start: &[u8]) -> Option<(&'static str, &'static str)> {
    if start.get(TAR_AT..) == Some(TAR) {
        return Some(("a tar archive", "tar xf"));
    }
    let known = PACKED.iter().find(|(magic, ..)| start.starts_with(magic));
    known.map(|&(_, what, command)| (what, command))
}

fn from_utf16(mut source: Source, unit: fn([u8; 2]) -> u16) -> io::Result<Source> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    let units = bytes.as_chunks().0.iter().map(|&pair| unit(pair));
    let mut text = String::new();
    // A unit takes at most three bytes.
    text.try_reserve_exact(3 * units.len())?;
    text.extend(char::decode_utf16(units).map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)));
    Ok(Box::new(Cursor::new(text)))
}

/// Enough bytes to tell the format by, and a source that still starts with them.
fn peek(mut source: Source) -> Parsed<(Vec<u8>, Source)> {
    let mut start = Vec::new();
    source
        .by_ref()
        .take((TAR_AT + TAR.len()) as u64)
        .read_to_end(&mut start)
        .map_err(unreadable)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(source))))
}

pub fn unreadable(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "the compressed data ends early: is it truncated?".into(),
        io::ErrorKind::OutOfMemory => {
            "the file is too large for memory: save it as UTF-8, which is read line by line".into()
        }
        _ => format!("cannot read it: {error}"),
    }
}
