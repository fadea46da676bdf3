//! Where a new crate gets warplend from.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::{Result, cargo};

/// The user's choice. Without one, a crate uses the warplend that this tool was built from.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Choice {
    /// Depend on this copy of warplend's repository
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// Depend on this git repository
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

pub enum Source {
    Registry,
    Git { url: String, commit: Option<String> },
    Folder(PathBuf),
}

impl Choice {
    pub fn source(self) -> Result<Source> {
        match (self.path, self.git) {
            (Some(repository), _) => Source::in_repository(&repository),
            (_, Some(url)) => Ok(Source::Git { url, commit: None }),
            (None, None) => Source::of_this_tool(),
        }
    }
}

impl Source {
    fn of_this_tool() -> Result<Self> {
        // Publishing replaces all that a manifest inherits from its workspace.
        if !include_str!("../../Cargo.toml").contains("warplend.workspace") {
            return Ok(Self::Registry);
        }
        // `cargo install` puts the program in ROOT/bin, and keeps its records in ROOT.
        let program = env::current_exe()?;
        let root = program.ancestors().nth(2).filter(|root| root.join(".crates.toml").exists());
        if let Some(root) = root {
            let list = cargo().args(["install", "--list", "--root"]).arg(root).output()?;
            if let Some(git) = Self::git_in(&String::from_utf8_lossy(&list.stdout)) {
                return Ok(git);
            }
        }
        Self::in_repository(Path::new(env!("CARGO_MANIFEST_DIR")))
    }

    /// Reads a line such as `cargo-warplend v0.1.0 (URL?branch=next#1a2b3c4d):`.
    fn git_in(installed: &str) -> Option<Self> {
        let line = installed.lines().find_map(|line| line.strip_prefix("cargo-warplend v"))?;
        let origin = line.split_once('(')?.1.strip_suffix("):")?;
        let (url, commit) = origin.rsplit_once('#').filter(|(url, _)| url.contains("://"))?;
        // The default branch stays unpinned, so that the libraries can be added by the URL alone.
        Some(match url.split_once('?') {
            Some((url, _)) => Self::Git { url: url.to_owned(), commit: Some(commit.to_owned()) },
            None => Self::Git { url: url.to_owned(), commit: None },
        })
    }

    /// `folder` is the repository, or one of its crates.
    fn in_repository(folder: &Path) -> Result<Self> {
        let places = [folder.join("runtime"), folder.join("../runtime")];
        let Some(runtime) = places.iter().find(|place| place.join("Cargo.toml").exists()) else {
            return Err(format!(
                "there is no copy of warplend's repository in {}; give `--path` the folder that holds `runtime`, or use `--git URL`",
                folder.display()
            )
            .into());
        };
        Ok(Self::Folder(std::path::absolute(runtime)?))
    }

    /// What `cargo add` needs.
    pub fn arguments(self) -> Vec<OsString> {
        match self {
            Self::Registry => vec![concat!("warplend@", env!("CARGO_PKG_VERSION")).into()],
            Self::Folder(folder) => vec!["warplend".into(), "--path".into(), folder.into()],
            Self::Git { url, commit } => {
                let mut arguments = vec!["warplend".into(), format!("--git={url}").into()];
                arguments.extend(commit.map(|commit| format!("--rev={commit}").into()));
                arguments
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments_for(origin: &str) -> Option<Vec<OsString>> {
        let other = "another v1.0.0 (file:///another#00000000):\n    another\n";
        let list = format!("{other}cargo-warplend v0.1.0{origin}:\n    cargo-warplend\n");
        Source::git_in(&list).map(Source::arguments)
    }

    #[test]
    fn a_tool_from_git_gives_its_repository() {
        assert_eq!(
            arguments_for(" (file:///repository#1a2b3c4d)").unwrap(),
            ["warplend", "--git=file:///repository"]
        );
        assert_eq!(
            arguments_for(" (file:///repository?branch=next#1a2b3c4d)").unwrap(),
            ["warplend", "--git=file:///repository", "--rev=1a2b3c4d"]
        );
    }

    #[test]
    fn a_tool_from_elsewhere_is_not_taken_for_one_from_git() {
        assert_eq!(arguments_for(""), None);
        assert_eq!(arguments_for(" (/copies/#2/cli)"), None);
    }
}
