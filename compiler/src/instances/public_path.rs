//! Finds how other crates can name a type of a crate whose source is not read.

use std::fs;

use crate::diagnostic::Diagnostic;
use crate::host::{Artifact, Invocation};
use crate::{Error, cache};

/// Only this many of a path's modules are considered, since every subset of them is tried.
const MAX_MODULES: usize = 6;
const ANSWER: &str = "path";

/// For the path of a definition, such as `half::binary16::f16`, the public one after the crate's
/// name: `f16`. `artifact` is `None` for the standard crates.
pub fn public_path(
    path: &[String],
    artifact: Option<Artifact>,
    invocation: &Invocation,
) -> Result<Option<String>, Error> {
    let key = ("public path", path, artifact.map(Artifact::stamp), &invocation.toolchain);
    let entry = cache::entry("expansions", key)?;
    cache::build_once(&entry, |folder| {
        let candidates = candidates(path);
        let file = folder.join("paths.rs");
        fs::write(&file, trials(path, &candidates)).map_err(Error::io("write", &file))?;
        let mut command = invocation.bare_command();
        command.args(artifact.iter().flat_map(|it| it.extern_flags(&path[0])));
        command.args(["--edition=2021", "--crate-type=lib", "--emit=metadata", "--out-dir"]);
        let output = command.arg(folder).arg(&file).output();
        let output = output.map_err(Error::io("run", invocation.toolchain.path()))?;

        let errors = Diagnostic::errors_in(&String::from_utf8_lossy(&output.stderr));
        let on_line = |line: usize| {
            let is_there =
                move |it: &&Diagnostic| it.sites.first().map(|it| it.line) == Some(line as u32);
            errors.iter().filter(is_there)
        };
        let is_found = errors.iter().all(|it| !it.sites.is_empty())
            && on_line(1).all(|it| it.code.as_deref() == Some("E0603"));
        let mut sound = (2..).zip(candidates).filter(|(line, _)| on_line(*line).next().is_none());
        let answer = sound.next().filter(|_| is_found).map(|it| it.1).unwrap_or_default();
        fs::write(folder.join(ANSWER), answer).map_err(Error::io("write into", folder))
    })?;
    let answer = fs::read_to_string(entry.join(ANSWER)).map_err(Error::io("read", &entry))?;
    Ok(Some(answer).filter(|it| !it.is_empty()))
}

/// The paths that may be public: this one without its crate, and with each subset of its modules.
/// The shortest comes first.
fn candidates(path: &[String]) -> Vec<String> {
    let [_, modules @ .., name] = path else { return Vec::new() };
    let modules = &modules[..modules.len().min(MAX_MODULES)];
    let mut choices: Vec<u32> = (0..1 << modules.len()).collect();
    choices.sort_by_key(|it| it.count_ones());
    let candidate = |choice: u32| {
        let kept = modules.iter().enumerate().filter(|(at, _)| choice >> at & 1 == 1);
        kept.map(|(_, it)| &**it).chain([&**name]).collect::<Vec<_>>().join("::")
    };
    choices.into_iter().map(candidate).collect()
}

/// A line for the definition, which rustc resolves although it may be private, and one for each
/// candidate. Two globs make a name ambiguous, unless they bring the same item.
fn trials(path: &[String], candidates: &[String]) -> String {
    let krate = &path[0];
    let definition = path.join("::");
    let trial = |(index, candidate)| {
        format!(
            "mod m{index} {{ mod c {{ pub use ::{krate}::{candidate} as T; }} use {{c::*, crate::d::*}}; use T as _; }}\n"
        )
    };
    format!("extern crate alloc; mod d {{ pub use ::{definition} as T; }}\n")
        + &candidates.iter().enumerate().map(trial).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Toolchain;
    use crate::host::Arguments;

    #[test]
    fn a_public_path_leads_to_the_same_type() {
        let invocation = Invocation::new(Toolchain::on_path().unwrap(), &Arguments(Vec::new()));
        let invocation = invocation.unwrap();
        let public = |path: &str| {
            let path: Vec<_> = path.split("::").map(str::to_owned).collect();
            public_path(&path, None, &invocation).unwrap()
        };
        assert_eq!(public("core::num::wrapping::Wrapping").unwrap(), "num::Wrapping");
        // `std::os::raw` has no such type, and `std::iter::Empty` is another.
        assert_eq!(public("core::iter::sources::empty::Empty").unwrap(), "iter::Empty");
        assert_eq!(public("core::fmt::rt::Argument"), None);
        assert_eq!(public("core::num::nowhere::Wrapping"), None);
    }
}
