//! A scratch copy of rust-src, to be patched.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::cache::Scratch;

/// The files of a folder, in order. Tests and benchmarks are never compiled, so they are left out.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for child in fs::read_dir(folder).map_err(Error::io("read", folder))?.flatten() {
        let path = child.path();
        if !path.is_dir() {
            files.push(path);
        } else if !path.ends_with("tests") && !path.ends_with("benches") {
            files.extend(files_under(&path)?);
        }
    }
    files.sort();
    Ok(files)
}

pub struct Sources(Scratch);

impl Sources {
    /// Copies those of `parts` that the folder `library` has.
    pub fn copy(library: &Path, parts: &[&str]) -> Result<Self, Error> {
        let copy = Self(Scratch::new()?);
        for part in parts.iter().map(|part| library.join(part)).filter(|part| part.exists()) {
            for file in files_under(&part)? {
                let target = copy.path(file.strip_prefix(library).unwrap_or(&file));
                // Writing the bytes leaves behind any read-only mode.
                let copied = fs::create_dir_all(target.parent().unwrap_or(&target))
                    .and_then(|()| fs::write(&target, fs::read(&file)?));
                copied.map_err(Error::io("copy", &file))?;
            }
        }
        Ok(copy)
    }

    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.0.0.join(file)
    }

    pub fn write(&self, file: &str, text: &str) -> Result<(), Error> {
        self.0.write(file, text)
    }

    /// Changes a file, and tells whether it exists and `change` gave a new text.
    pub fn change(
        &self,
        file: impl AsRef<Path>,
        change: impl FnOnce(&str) -> Option<String>,
    ) -> Result<bool, Error> {
        let path = self.path(file);
        if !path.exists() {
            return Ok(false);
        }
        let text = fs::read_to_string(&path).map_err(Error::io("read", &path))?;
        let Some(changed) = change(&text) else { return Ok(false) };
        fs::write(&path, changed).map_err(Error::io("write", &path)).map(|()| true)
    }

    /// The flag that keeps this copy's folder out of the places that panics report.
    pub fn remapping(&self) -> String {
        format!("--remap-path-prefix={}=library", self.0.0.display())
    }

    /// What a crate of the standard library is compiled with.
    pub fn flags(&self) -> Vec<String> {
        vec![
            "--edition=2024".to_owned(),
            "-Zforce-unstable-if-unmarked".to_owned(),
            self.remapping(),
        ]
    }
}
