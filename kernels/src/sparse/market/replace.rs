//! Replaces a file wholly or not at all.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::Path;

/// Lets `write` fill a new file beside `path`, which then takes its name and its permissions.
pub fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    // A rename alone would replace a read-only file, a link, a pipe or a device.
    let (target, permissions) = match File::options().write(true).open(path) {
        Ok(mut old) => match old.metadata()? {
            metadata if metadata.is_file() => (path.canonicalize()?, Some(metadata.permissions())),
            _ => return write(&mut old),
        },
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        Err(_) if path.is_symlink() => return write(&mut File::create(path)?),
        Err(_) => (path.to_owned(), None),
    };
    let random = RandomState::new().hash_one(std::process::id());
    let draft = target.with_file_name(format!(".warplend-{random:016x}.tmp"));
    let mut file = File::create_new(&draft).map_err(|error| {
        io::Error::new(error.kind(), format!("no file can be made in its folder: {error}"))
    })?;
    let written = permissions
        .map_or(Ok(()), |permissions| file.set_permissions(permissions))
        .and_then(|()| write(&mut file))
        // Some file systems report a full disk only here.
        .and_then(|()| file.sync_all());
    drop(file);
    written.and_then(|()| fs::rename(&draft, target)).inspect_err(|_| _ = fs::remove_file(&draft))
}
