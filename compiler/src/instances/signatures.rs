//! The types of closures as their MIR shows them, before generic parameters are replaced.

use std::fs;
use std::path::Path;

use super::CLOSURE_MARK;
use crate::host::{Artifact, Invocation, Unit};
use crate::toolchain::output_of;
use crate::{Error, cache};

const FOLDER: &str = "mir";

/// A type of the closure's own crate is named by its definition's path without the crate. Any other
/// has a public path.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// Such as `{impl#0}`, `scale` and `{closure#1}`.
    pub path: Vec<String>,
    /// `None` unless `closure!` made it.
    pub key: Option<String>,
    /// How the MIR names its type.
    pub ty: String,
    /// `Fn`, `FnMut` or `FnOnce`.
    pub kind: &'static str,
    pub inputs: Vec<String>,
    pub output: String,
    /// The name and the type of each captured variable.
    pub captures: Vec<(String, String)>,
}

/// The flags that make rustc dump the MIR of closures into `folder`, for [`read`].
pub fn flags(folder: &Path) -> [String; 3] {
    [
        "-Zdump-mir=built&{closure".to_owned(),
        format!("-Zdump-mir-dir={}", folder.join(FOLDER).display()),
        "-Ztrim-diagnostic-paths=no".to_owned(),
    ]
}

pub fn read(folder: &Path) -> Vec<Signature> {
    let files = fs::read_dir(folder.join(FOLDER)).into_iter().flatten().flatten();
    let signature = |file: fs::DirEntry| {
        let name = file.file_name().into_string().ok().filter(|it| it.contains(".built."))?;
        let mir = fs::read_to_string(file.path()).ok()?;
        // `#[test]` adds a closure that has the same path as the test's own first one.
        Signature::parse(&name, &mir).filter(|_| !mir.contains("test::assert_test_result::<"))
    };
    files.filter_map(signature).collect()
}

impl Signature {
    /// The signatures of a dependency's closures. rustc checks that crate once more to dump them.
    pub fn all_of(artifact: Artifact, invocation: &Invocation) -> Result<Vec<Self>, Error> {
        let entry = cache::entry("expansions", ("signatures", artifact.stamp()))?;
        cache::build_once(&entry, |folder| {
            let unit = Unit::of(artifact, invocation)?;
            let mut command = invocation.host_command(unit);
            command.args(&unit.root).args(["--crate-type=lib", "--emit=metadata"]);
            output_of(command.args(flags(folder)).arg("--out-dir").arg(folder)).map(drop)
        })?;
        Ok(read(&entry))
    }

    fn parse(file_name: &str, mir: &str) -> Option<Self> {
        // Debug information does not number the functions that share a name.
        let segment = |text: &str| match text.starts_with('{') {
            true => text.to_owned(),
            false => text.split('#').next().unwrap_or_default().to_owned(),
        };
        let path = file_name.replace("r#", "").split('.').nth(1)?.split('-').map(segment).collect();

        let lines = || mir.lines().map(str::trim_start);
        let output = lines().find_map(|it| it.strip_prefix("let mut _0: ")?.strip_suffix(';'))?;
        let head = lines().find(|it| it.starts_with("fn "))?;
        let mut rest = head.split_once("(_1: ")?.1.strip_suffix(&format!(") -> {output} {{"))?;
        let mut inputs = Vec::new();
        while let Some((input, others)) = rest.split_once(&format!(", _{}: ", inputs.len() + 2)) {
            inputs.push(input.to_owned());
            rest = others;
        }
        inputs.push(rest.to_owned());
        let receiver = inputs.remove(0);
        let (kind, ty) = [("FnMut", "&mut "), ("Fn", "&"), ("FnOnce", "")]
            .into_iter()
            .find_map(|(kind, prefix)| Some((kind, receiver.strip_prefix(prefix)?)))?;

        let variables = || lines().filter_map(|it| it.strip_prefix("debug ")?.split_once(" => "));
        let capture = |(name, place): (&str, &str)| {
            let field = place.strip_prefix("((*_1).").or_else(|| place.strip_prefix("(_1."))?;
            let ty = field.split_once(": ")?.1.strip_suffix(");")?;
            Some((name.trim_start_matches("r#").to_owned(), ty.to_owned()))
        };
        Some(Self {
            path,
            key: variables().find_map(|(name, _)| name.strip_prefix(CLOSURE_MARK)).map(From::from),
            ty: ty.to_owned(),
            kind,
            inputs,
            output: output.to_owned(),
            captures: variables().filter_map(capture).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Toolchain;

    #[test]
    fn a_signature_keeps_its_generic_parameters() {
        let folder = tempfile::tempdir().unwrap();
        let source = format!(
            "mod m {{ pub struct P<T>(pub T); }}
            fn f<T: Copy>(p: m::P<T>, g: fn(u8) -> u8) -> impl Fn(T, &(u8, T)) -> Option<T> {{
                move |a, _| {{ let {CLOSURE_MARK}1f = (); let _ = (&p, &g); Some(a) }}
            }}"
        );
        fs::write(folder.path().join("a.rs"), source).unwrap();
        let mut rustc = Toolchain::on_path().unwrap().rustc();
        rustc.env("RUSTC_BOOTSTRAP", "1").current_dir(&folder).args(flags(folder.path()));
        output_of(rustc.args(["a.rs", "--crate-type=lib", "--emit=metadata", "-Awarnings"]))
            .unwrap();

        let [found] = &read(folder.path())[..] else { panic!("not one closure") };
        assert_eq!(found.path, ["f", "{closure#0}"]);
        assert_eq!((found.key.as_deref(), found.kind), (Some("1f"), "Fn"));
        assert_eq!(found.inputs, ["T", "&(u8, T)"]);
        assert_eq!(found.output, "std::option::Option<T>");
        let captures: Vec<_> = found.captures.iter().map(|(a, b)| format!("{a}: {b}")).collect();
        assert_eq!(captures, ["p: m::P<T>", "g: fn(u8) -> u8"]);
    }
}
