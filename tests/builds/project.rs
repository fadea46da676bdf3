//! A folder for an outside crate. All share one target folder, so dependencies are built once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/outside target");

pub struct Project {
    pub folder: PathBuf,
    _guard: tempfile::TempDir,
}

impl Project {
    pub fn new(name: &str) -> Self {
        let guard = tempfile::tempdir().unwrap();
        let project = Self { folder: guard.path().join(name), _guard: guard };
        // The lock file keeps the outside crate to versions that are known to work.
        project.copy("Cargo.lock");
        project
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    /// Copies a file of the repository.
    pub fn copy(&self, path: &str) {
        self.write(path, &fs::read_to_string(Path::new(REPOSITORY).join(path)).unwrap());
    }

    /// Makes the folder a git repository, and gives its URL.
    pub fn commit(&self) -> String {
        for arguments in [
            "init --quiet",
            "add --all",
            "-c user.name=test -c user.email=test@localhost commit --quiet --message=test",
        ] {
            stdout_of(Command::new("git").args(arguments.split(' ')).current_dir(&self.folder));
        }
        format!("file://{}", self.folder.display())
    }

    pub fn cargo(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command
            .args(arguments.split(' '))
            .current_dir(&self.folder)
            .env("RUSTFLAGS", "-Ctarget-cpu=native");
        command
            .env("CARGO_TARGET_DIR", TARGET)
            .env("CARGO_BUILD_BUILD_DIR", format!("{TARGET}/build"));
        command
    }

    /// A file in the target folder.
    pub fn built(path: &str) -> PathBuf {
        Path::new(TARGET).join(path)
    }
}

/// The output of a command that must succeed.
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The errors of a command that must fail.
pub fn stderr_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?} succeeded");
    String::from_utf8(output.stderr).unwrap()
}
