//! Hashes this crate's source for the cache's keys, so that no change to it meets a stale entry.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for child in fs::read_dir(folder)? {
        let path = child?.path();
        if path.is_dir() { files.extend(files_under(&path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}

fn export_hash(variable: &str, is_covered: impl Fn(&Path) -> bool) -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for file in files_under(Path::new("src"))?.iter().filter(|file| is_covered(file)) {
        (file, fs::read(file)?).hash(&mut hasher);
    }
    println!("cargo::rustc-env={variable}={:016x}", hasher.finish());
    Ok(())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    // The libraries are slow to build, so their keys leave out the code that only uses them.
    let builds_libraries = |file: &Path| {
        ["src/sysroot", "src/child.rs", "src/reach/lexer.rs"].iter().any(|it| file.starts_with(it))
    };
    export_hash("SOURCE_HASH", |_| true)?;
    export_hash("LIBRARIES_SOURCE_HASH", builds_libraries)?;
    export_hash("CORE_SOURCE_HASH", |file| {
        builds_libraries(file) && !file.starts_with("src/sysroot/standard")
    })
}
