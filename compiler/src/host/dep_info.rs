//! The `.d` file in which rustc lists what it read to compile a crate.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Error;

#[derive(Debug, PartialEq)]
pub struct DepInfo {
    /// The crate's root comes first.
    pub files: Vec<PathBuf>,
    /// What `env!` and `option_env!` saw.
    pub variables: Vec<(String, Option<String>)>,
}

impl DepInfo {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Ok(Self::parse(&fs::read_to_string(path).map_err(Error::io("read", path))?))
    }

    fn parse(text: &str) -> Self {
        let variable = |line: &str| match line.split_once('=') {
            Some((name, value)) => (name.to_owned(), Some(unescaped(value))),
            None => (line.to_owned(), None),
        };
        // Each input has a rule of its own with nothing after the colon.
        let inputs =
            text.lines().filter(|it| !it.starts_with('#')).filter_map(|it| it.strip_suffix(':'));
        Self {
            files: inputs.map(|file| file.replace("\\ ", " ").into()).collect(),
            variables: text
                .lines()
                .filter_map(|it| it.strip_prefix("# env-dep:"))
                .map(variable)
                .collect(),
        }
    }
}

fn unescaped(value: &str) -> String {
    let part = |part: &str| part.replace("\\n", "\n").replace("\\r", "\r");
    value.split("\\\\").map(part).collect::<Vec<_>>().join("\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_and_variables_lose_their_escapes() {
        let info = DepInfo::parse(
            "/t/a.d: my\\ lib.rs b.rs\n\nmy\\ lib.rs:\nb.rs:\n\n# env-dep:A=x\\ny\\\\n:\n# env-dep:B\n",
        );
        assert_eq!(info.files, [Path::new("my lib.rs"), Path::new("b.rs")]);
        assert_eq!(info.variables, [("A".into(), Some("x\ny\\n:".into())), ("B".into(), None)]);
    }
}
