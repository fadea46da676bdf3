//! The per-user cache of sysroots and compiled kernels, which any number of builds may share.
//!
//! An entry is a folder named after a hash of all that it depends on. It is built elsewhere and
//! renamed into place, so it is either whole or absent.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use crate::Error;

/// The folders whose entries can be built again without a download.
const KINDS: [&str; 8] =
    ["sysroot", "std", "device", "dependencies", "expansions", "crates", "kernels", "scratch"];
const DEFAULT_LIMIT_MIB: u64 = 2048;
/// An entry used this recently may be part of a running build.
const IN_USE: Duration = Duration::from_secs(3600);

/// The cache's folder.
pub fn root() -> Result<PathBuf, Error> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = || {
        variable("XDG_CACHE_HOME")
            .or_else(|| variable("LOCALAPPDATA"))
            .or_else(|| Some(env::home_dir()?.join(".cache")))
    };
    let root = variable("WARPLEND_CACHE").or_else(|| Some(usual()?.join("warplend")));
    let root = root.ok_or_else(|| {
        Error::new("there is no home folder for warplend's cache; set WARPLEND_CACHE")
    })?;
    std::path::absolute(&root).map_err(Error::io("find", &root))
}

/// The place of the entry that depends on `inputs`.
pub(crate) fn entry(kind: &str, inputs: impl Hash) -> Result<PathBuf, Error> {
    // The build script hashes the source of this crate, or the part that makes such an entry.
    let source = match kind {
        "sysroot" | "device" => env!("CORE_SOURCE_HASH"),
        "std" => env!("LIBRARIES_SOURCE_HASH"),
        _ => env!("SOURCE_HASH"),
    };
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), source, inputs).hash(&mut hasher);
    let first = hasher.finish();
    hasher.write_u8(0);
    Ok(root()?.join(kind).join(format!("{first:016x}{:016x}", hasher.finish())))
}

/// Whether an entry is there. If so, it now counts as recently used.
pub(crate) fn is_present(entry: &Path) -> bool {
    let _ = File::open(entry).and_then(|folder| folder.set_modified(SystemTime::now()));
    entry.exists()
}

fn create(folder: &Path) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(|cause| {
        Error::new(format!(
            "cannot create {}: {cause}; set WARPLEND_CACHE to a folder that you can write",
            folder.display()
        ))
    })
}

/// Fills an entry unless it is there. Other processes wait rather than do the same work.
pub(crate) fn build_once(
    entry: &Path,
    build: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<(), Error> {
    if is_present(entry) {
        return Ok(());
    }
    let _lock = lock(entry)?;
    if !entry.exists() {
        let scratch = Scratch::new()?;
        build(&scratch.0)?;
        scratch.publish(entry)?;
    }
    Ok(())
}

pub(crate) fn lock(entry: &Path) -> Result<File, Error> {
    let path = entry.with_added_extension("lock");
    create(path.parent().unwrap_or(&path))?;
    File::create(&path)
        .and_then(|file| file.lock().map(|()| file))
        .map_err(Error::io("lock", &path))
}

/// A folder that is removed unless it is published.
pub(crate) struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new() -> Result<Self, Error> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        // Containers that share a cache also share process numbers.
        let unique = (std::process::id(), SystemTime::now(), COUNT.fetch_add(1, Ordering::Relaxed));
        let folder = entry("scratch", unique)?;
        create(&folder).map(|()| Self(folder))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.0.join(name);
        fs::write(&path, text).map_err(Error::io("write", &path))
    }

    pub fn publish(self, entry: &Path) -> Result<(), Error> {
        create(entry.parent().unwrap_or(entry))?;
        match fs::rename(&self.0, entry) {
            Err(cause) if !entry.exists() => Err(Error::io("create", entry)(cause)),
            _ => trim_if_due(),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// The size to which the cache is trimmed.
pub fn limit_bytes() -> Result<u64, Error> {
    let Ok(stated) = env::var("WARPLEND_CACHE_MIB") else { return Ok(DEFAULT_LIMIT_MIB << 20) };
    let wrong = |_| {
        Error::new(format!("WARPLEND_CACHE_MIB is `{stated}`; set it to a whole number of MiB"))
    };
    Ok(stated.parse::<u64>().map_err(wrong)?.saturating_mul(1 << 20))
}

fn age(path: &Path) -> Option<Duration> {
    Some(fs::metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

fn trim_if_due() -> Result<(), Error> {
    let root = root()?;
    let limit = limit_bytes()?;
    let stamp = root.join("trimmed");
    if age(&stamp).is_none_or(|age| age > IN_USE) && fs::write(&stamp, "").is_ok() {
        trim(&root, limit);
    }
    Ok(())
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
}

fn size_of(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(data) if data.is_dir() => children(path).map(|child| size_of(&child)).sum(),
        data => data.map_or(0, |data| data.len()),
    }
}

/// Removes the entries that have gone unused the longest, until the rest fit.
fn trim(root: &Path, limit: u64) {
    let entries =
        KINDS.iter().flat_map(|kind| children(&root.join(kind))).filter(|path| path.is_dir());
    let mut entries: Vec<_> = entries.filter_map(|path| Some((age(&path)?, path))).collect();
    entries.sort();
    let mut total = 0;
    for (age, path) in entries {
        total += size_of(&path);
        if total > limit && age > IN_USE {
            // Renaming first keeps a half-removed entry out of sight.
            let doomed = path.with_added_extension("removed");
            let _ = fs::rename(&path, &doomed).and_then(|()| fs::remove_dir_all(&doomed));
        }
    }
}

/// The bytes that [`clean`] would free.
pub fn size() -> Result<u64, Error> {
    let root = root()?;
    Ok(KINDS.iter().map(|kind| size_of(&root.join(kind))).sum())
}

/// Removes all that has been compiled. Downloaded sources stay.
pub fn clean() -> Result<(), Error> {
    let root = root()?;
    let mut folders = KINDS.iter().map(|kind| root.join(kind)).filter(|folder| folder.exists());
    folders.try_for_each(|folder| fs::remove_dir_all(&folder).map_err(Error::io("remove", &folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_named_by_its_inputs() {
        assert_eq!(entry("kernels", 1).unwrap(), entry("kernels", 1).unwrap());
        assert_ne!(entry("kernels", 1).unwrap(), entry("kernels", 2).unwrap());
    }

    #[test]
    fn an_entry_is_whole_or_absent_and_is_built_once() {
        let home = Scratch::new().unwrap();
        let entry = home.0.join("entry");
        let write =
            |folder: &Path| fs::write(folder.join("a"), "").map_err(Error::io("write", folder));
        let fail = |folder: &Path| write(folder).and(Err(Error::new("failed")));
        assert!(build_once(&entry, fail).is_err());
        assert!(!entry.exists());
        build_once(&entry, write).unwrap();
        build_once(&entry, fail).unwrap();
        assert!(entry.join("a").exists());
    }

    #[test]
    fn trimming_removes_the_oldest_entries_that_are_not_in_use() {
        let root = tempfile::tempdir().unwrap();
        let entry = |name: &str, hours: u64| {
            let folder = root.path().join("kernels").join(name);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("0.ptx"), [0; 100]).unwrap();
            File::open(&folder)
                .unwrap()
                .set_modified(SystemTime::now() - Duration::from_secs(hours * 3600))
                .unwrap();
            folder
        };
        let entries = [entry("a", 0), entry("b", 2), entry("c", 3)];
        trim(root.path(), 250);
        assert_eq!(entries.each_ref().map(|it| it.exists()), [true, true, false]);
        trim(root.path(), 0);
        assert_eq!(entries.each_ref().map(|it| it.exists()), [true, false, false]);
    }
}
