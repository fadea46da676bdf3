//! The Rust toolchain that compiles kernels, and its library's sources.

mod libllvm;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::{Error, cache};

pub(crate) use libllvm::Llvm;

/// The oldest Rust that cargo lets build warplend. Only `cargo warplend` can meet an older one.
const OLDEST: &str = env!("CARGO_PKG_RUST_VERSION");
/// The Rust with which the whole suite has passed on a GPU. Errors advise it.
pub(crate) const TESTED: &str = "1.95.0";
const LIBRARY: &str = "lib/rustlib/src/rust/library";

/// A `rustc` and what belongs to it.
#[derive(Clone, Debug, Hash)]
pub struct Toolchain {
    /// Such as `1.95.0`.
    pub release: String,
    /// The whole text of `rustc -vV`.
    identity: String,
    rustc: PathBuf,
}

/// Runs a command, and gives its output.
pub(crate) fn output_of(command: &mut Command) -> Result<String, Error> {
    let program = PathBuf::from(command.get_program());
    let output = command.stdin(Stdio::null()).output().map_err(Error::io("run", &program))?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(format!(
            "{} failed ({}):\n{}",
            program.display(),
            output.status,
            log.trim_end()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl Toolchain {
    /// The toolchain that cargo would use here.
    pub fn on_path() -> Result<Self, Error> {
        Self::of(env::var_os("RUSTC").unwrap_or("rustc".into()).into())
    }

    /// The toolchain of a running compiler, which may be a driver such as clippy's.
    pub(crate) fn beside(program: &Path) -> Result<Self, Error> {
        let rustc = program.with_file_name(format!("rustc{}", env::consts::EXE_SUFFIX));
        if rustc.exists() { Self::of(rustc) } else { Self::on_path() }
    }

    fn of(rustc: PathBuf) -> Result<Self, Error> {
        let identity = output_of(Command::new(&rustc).arg("-vV"))?;
        Self::described_by(identity, rustc)
    }

    fn described_by(identity: String, rustc: PathBuf) -> Result<Self, Error> {
        let mut toolchain = Self { release: String::new(), identity, rustc };
        toolchain.release = toolchain.fact("release").to_owned();
        let minor = |release: &str| release.split('.').nth(1)?.parse::<u32>().ok();
        if minor(&toolchain.release) < minor(OLDEST) {
            return Err(toolchain.unfit(&format!("warplend needs {OLDEST} or later")));
        }
        Ok(toolchain)
    }

    /// A value that `rustc -vV` prints, or an empty text.
    fn fact(&self, name: &str) -> &str {
        let mut lines = self.identity.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    /// The error for a compiler that cannot build kernels.
    pub(crate) fn unfit(&self, cause: &str) -> Error {
        Error::new(format!(
            "Rust {} cannot build kernels: {cause}\nto use rustup's Rust {TESTED}, put these lines in `rust-toolchain.toml`:\n[toolchain]\nchannel = \"{TESTED}\"",
            self.release
        ))
    }

    /// Where its LLVM is as a shared library, which a few kernels need.
    pub fn llvm_library(&self) -> Result<String, Error> {
        Llvm::of(self).map(|llvm| llvm.place)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.rustc
    }

    pub(crate) fn rustc(&self) -> Command {
        let mut command = Command::new(&self.rustc);
        // The job server's pipes belong to the host's build.
        command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env_remove("MFLAGS");
        command
    }

    /// Where the toolchain is installed.
    pub fn sysroot(&self) -> Result<PathBuf, Error> {
        Ok(output_of(self.rustc().arg("--print=sysroot"))?.trim_end().into())
    }

    /// Checks that this compiler can make PTX.
    pub fn check_target(&self) -> Result<(), Error> {
        self.check_arch("sm_75")
    }

    /// Checks that it can make PTX for `arch`, since LLVM would only warn.
    pub(crate) fn check_arch(&self, arch: &str) -> Result<(), Error> {
        let mut rustc = self.rustc();
        let cpus = output_of(rustc.args(["--print=target-cpus", "--target", crate::child::TARGET]));
        let cpus = cpus.unwrap_or_default();
        let known: Vec<_> = cpus.split_whitespace().filter(|it| it.starts_with("sm_")).collect();
        if known.is_empty() {
            return Err(self.unfit("its LLVM has no NVPTX back end"));
        }
        if !known.contains(&arch) {
            return Err(Error::new(format!(
                "the LLVM of Rust {} does not know the architecture `{arch}`; use a newer Rust, or one of {}",
                self.release,
                known.join(", ")
            )));
        }
        Ok(())
    }

    fn own_sources(&self) -> Result<PathBuf, Error> {
        Ok(cache::root()?.join("rust-src").join(&self.release))
    }

    /// The `library` folder of rust-src.
    pub fn sources(&self) -> Result<PathBuf, Error> {
        let has_core = |library: &PathBuf| library.join("core/src/lib.rs").exists();
        if let Some(stated) = env::var_os("WARPLEND_RUST_SRC").map(PathBuf::from) {
            let wrong = || {
                Error::new(format!(
                    "WARPLEND_RUST_SRC is {}, which holds no core/src/lib.rs; point it at the `library` folder of Rust {}",
                    stated.display(),
                    self.release
                ))
            };
            return Some(stated.clone()).filter(has_core).ok_or_else(wrong);
        }
        [self.sysroot()?, self.own_sources()?].into_iter().map(|prefix| prefix.join(LIBRARY)).find(has_core).ok_or_else(|| {
            Error::new(format!(
                "kernels are compiled against the sources of Rust {}, which are not installed; run `rustup component add rust-src`, or without rustup `cargo warplend setup`",
                self.release
            ))
        })
    }

    /// Gets rust-src unless it is there: through rustup, or else from conda-forge.
    pub fn install_sources(&self) -> Result<PathBuf, Error> {
        self.check_target()?;
        if self.sources().is_ok() || env::var_os("WARPLEND_RUST_SRC").is_some() {
            return self.sources();
        }
        let rustup = output_of(
            Command::new("rustup")
                .args(["component", "add", "rust-src"])
                .env("RUSTUP_MAX_RETRIES", "0"),
        );
        if let Ok(sources) = self.sources() {
            return Ok(sources);
        }
        let conda = cache::build_once(&self.own_sources()?, |folder| {
            let package = format!("rust-src={}", self.release);
            let prefix = folder.join("environment");
            let mut micromamba = Command::new("micromamba");
            micromamba.args([
                "create",
                "--yes",
                "--quiet",
                "--no-deps",
                "--channel",
                "conda-forge",
                &package,
                "--prefix",
            ]);
            output_of(micromamba.arg(&prefix))?;
            fs::rename(prefix.join("lib"), folder.join("lib")).map_err(Error::io("move", &prefix))
        });
        self.sources().map_err(|_| {
            let why = |outcome: Result<(), Error>| outcome.err().map_or("it installed them elsewhere".to_owned(), |error| error.message);
            Error::new(format!(
                "cannot get the sources of Rust {}; unpack them and point WARPLEND_RUST_SRC at their `library` folder\nrustup: {}\nconda-forge: {}",
                self.release, why(rustup.map(drop)), why(conda)
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIX: &str = "\n[toolchain]\nchannel = \"1.95.0\"";

    fn described(release: &str) -> Result<Toolchain, Error> {
        Toolchain::described_by(format!("release: {release}\n"), "no-such-rustc".into())
    }

    #[test]
    fn an_old_compiler_is_refused_with_the_lines_that_fix_it() {
        let message = described("1.90.0").unwrap_err().message;
        assert!(message.starts_with("Rust 1.90.0 cannot build kernels"));
        assert!(message.ends_with(FIX));
        assert_eq!(described("1.101.0-nightly").unwrap().release, "1.101.0-nightly");
    }

    #[test]
    fn a_compiler_that_lists_no_gpus_is_refused_with_the_lines_that_fix_it() {
        let message = described("1.100.0").unwrap().check_target().unwrap_err().message;
        assert!(message.contains("no NVPTX"));
        assert!(message.ends_with(FIX));
    }

    #[test]
    fn an_unknown_architecture_is_refused_with_the_known_ones() {
        let message = Toolchain::on_path().unwrap().check_arch("sm_999").unwrap_err().message;
        assert!(message.contains("`sm_999`"));
        assert!(message.contains("sm_90a"));
    }
}
