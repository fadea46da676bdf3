//! The rustc command line that this process was started with.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use super::profile::Checks;
use super::unit::{Artifact, Condition, Unit, condition};
use crate::toolchain::output_of;
use crate::{Error, Toolchain};

/// Set for every compiler that warplend starts for the host. Such a compiler builds no kernels, or
/// it would start yet another.
const ASSISTING: &str = "WARPLEND_ASSISTING";
/// Set for a compiler that only expands macros for the GPU's build.
pub const EXPANDING: &str = "WARPLEND_EXPANDING";
/// Set for a compiler that only describes the types of parameters.
pub const DESCRIBING: &str = "WARPLEND_DESCRIBING";

/// The host build that a kernel is part of.
#[derive(Debug)]
pub struct Invocation {
    pub toolchain: Toolchain,
    /// The crate being compiled.
    pub unit: Unit,
    /// The conditions of the host's target, which hold for every crate.
    pub target_cfg: BTreeSet<Condition>,
    /// The folders that hold the host's libraries.
    pub library_folders: BTreeSet<PathBuf>,
    /// The root of the workspace that is being built, if it can be found.
    pub workspace: Option<PathBuf>,
    target_flags: Vec<String>,
}

/// A command line of rustc's.
pub struct Arguments(pub Vec<String>);

static ARGUMENTS: LazyLock<Arguments> = LazyLock::new(|| {
    let expand = |argument: String| match argument.strip_prefix('@').map(std::fs::read_to_string) {
        Some(Ok(text)) => text.lines().map(str::to_owned).collect(),
        _ => vec![argument],
    };
    let arguments = env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned());
    Arguments(arguments.flat_map(expand).collect())
});

impl Arguments {
    /// The values of an option, whether it is written `--name value`, `--name=value` or `-Nvalue`.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().enumerate().filter_map(move |(index, argument)| {
            match argument.strip_prefix(name)? {
                "" => self.0.get(index + 1).map(String::as_str),
                joined if name.starts_with("--") => joined.strip_prefix('='),
                joined => Some(joined),
            }
        })
    }

    /// The values of `-C name=value`. One that is left out means yes.
    pub fn codegen(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values("-C").chain(self.values("--codegen")).filter_map(move |option| {
            let (key, value) = option.split_once('=').unwrap_or((option, "yes"));
            (key.replace('_', "-") == name).then_some(value)
        })
    }

    /// The last setting of a yes-or-no option.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.codegen(name).last().map(|value| matches!(value, "y" | "yes" | "on" | "true"))
    }

    fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|it| it == flag)
    }

    fn input(&self) -> Option<&str> {
        let is_input = |it: &&str| *it == "-" || it.ends_with(".rs") && !it.starts_with('-');
        self.0.iter().map(String::as_str).find(is_input)
    }

    /// rustdoc states no crate name for a doctest, so that is named after its file.
    fn crate_name(&self) -> String {
        let of_file = || Path::new(self.input().filter(|it| *it != "-")?).file_stem()?.to_str();
        self.values("--crate-name").last().or_else(of_file).unwrap_or("main").replace('-', "_")
    }

    /// Each `--extern` that names a file.
    fn externs(&self) -> impl Iterator<Item = (&str, Artifact)> {
        self.values("--extern").filter_map(|value| {
            let (name, file) = value.split_once('=')?;
            Some((name.rsplit(':').next()?, Artifact::new(std::path::absolute(file).ok()?)))
        })
    }

    /// The arguments, without those that say what to write, where, and how to report.
    fn without_outputs(&self) -> Vec<&str> {
        const OPTIONS: [&str; 8] = [
            "--emit",
            "--out-dir",
            "-o",
            "--error-format",
            "--json",
            "--color",
            "--cap-lints",
            "--diagnostic-width",
        ];
        const CODEGEN: [&str; 4] = ["incremental", "lto", "linker-plugin-lto", "split-debuginfo"];
        let mut kept = Vec::new();
        let mut rest = &self.0[..];
        while let Some(first) = rest.first() {
            let is_apart = OPTIONS.contains(&&**first) || matches!(&**first, "-C" | "--codegen");
            let (option, after) = rest.split_at(rest.len().min(1 + usize::from(is_apart)));
            let alone = Self(option.to_vec());
            if !OPTIONS.iter().any(|it| alone.values(it).next().is_some())
                && !CODEGEN.iter().any(|it| alone.codegen(it).next().is_some())
            {
                kept.extend(option.iter().map(String::as_str));
            }
            rest = after;
        }
        kept
    }

    fn is_optimised(&self) -> bool {
        self.has("-O") || self.codegen("opt-level").last().is_some_and(|level| level != "0")
    }

    fn checks(&self) -> Checks {
        let debug_assertions = self.switch("debug-assertions").unwrap_or(!self.is_optimised());
        let overflow_checks = self.switch("overflow-checks").unwrap_or(debug_assertions);
        Checks { debug_assertions, overflow_checks }
    }

    /// False under check, clippy and editors.
    fn makes_code(&self) -> bool {
        let mut outputs = self.values("--emit").flat_map(|list| list.split(',')).peekable();
        let links = outputs.peek().is_none()
            || outputs.any(|it| !it.starts_with("metadata") && !it.starts_with("dep-info"));
        self.input().is_some() && (links || self.values("--cfg").any(|it| it == "trybuild"))
    }
}

/// The name by which the crate being built knows `warplend`.
pub fn runtime_crate_name() -> &'static str {
    static NAME: LazyLock<&str> = LazyLock::new(|| {
        let runtime = ARGUMENTS.externs().find(|(_, artifact)| artifact.name() == "warplend");
        runtime.map_or("warplend", |(name, _)| name)
    });
    &NAME
}

/// Whether this compiler only expands macros for the GPU's build.
pub fn is_expanding() -> bool {
    env::var_os(EXPANDING).is_some()
}

/// Whether this compiler only describes the types of parameters.
pub fn is_describing() -> bool {
    env::var_os(DESCRIBING).is_some()
}

impl Invocation {
    /// The build running in this process; `None` if it makes no code.
    pub fn current() -> Result<Option<&'static Self>, Error> {
        static CURRENT: OnceLock<Result<Option<Invocation>, Error>> = OnceLock::new();
        let read = || {
            let program = env::current_exe().map_err(Error::io("find", Path::new("rustc")))?;
            let name = program.file_stem().unwrap_or_default().to_string_lossy();
            let makes_code = ARGUMENTS.makes_code()
                && !name.starts_with("rustdoc")
                && env::var_os(ASSISTING).is_none();
            makes_code.then(|| Self::new(Toolchain::beside(&program)?, &ARGUMENTS)).transpose()
        };
        CURRENT.get_or_init(read).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    pub fn new(toolchain: Toolchain, arguments: &Arguments) -> Result<Self, Error> {
        let mut target_flags: Vec<_> =
            arguments.values("--target").map(|it| format!("--target={it}")).collect();
        for name in ["panic", "target-cpu", "target-feature"] {
            target_flags.extend(arguments.codegen(name).map(|it| format!("-C{name}={it}")));
        }
        let printed = output_of(toolchain.rustc().args(["--print=cfg", "-O"]).args(&target_flags))?;

        let directory =
            env::current_dir().map_err(Error::io("read", Path::new("the working directory")))?;
        let variable = |name| env::var(name).unwrap_or_default();
        let unit = Unit {
            name: arguments.crate_name(),
            artifact: None,
            root: arguments.input().filter(|it| *it != "-").map(PathBuf::from),
            directory: directory.clone(),
            package_name: variable("CARGO_PKG_NAME"),
            package_version: variable("CARGO_PKG_VERSION"),
            package_folder: variable("CARGO_MANIFEST_DIR").into(),
            edition: arguments.values("--edition").last().unwrap_or("2015").to_owned(),
            cfgs: arguments.values("--cfg").map(str::to_owned).collect(),
            is_test: arguments.has("--test"),
            checks: arguments.checks(),
            environment: Vec::new(),
            externs: arguments.externs().map(|(name, file)| (name.to_owned(), file)).collect(),
            files: Vec::new(),
        };
        let searched = arguments.values("-L").filter_map(|it| it.strip_prefix("dependency="));
        let beside = unit.externs.iter().map(|(_, artifact)| artifact.folder().to_owned());
        let library_folders = searched.map(|it| directory.join(it)).chain(beside).collect();
        Ok(Self {
            toolchain,
            target_cfg: printed.lines().map(condition).collect(),
            library_folders,
            workspace: workspace(&unit, arguments),
            unit,
            target_flags,
        })
    }

    fn assistant(&self) -> Command {
        let mut command = self.toolchain.rustc();
        command.env("RUSTC_BOOTSTRAP", "1").env("RUSTC_ICE", "0").env(ASSISTING, "1");
        command.args(["--error-format=json", "--cap-lints=allow"]);
        command
    }

    /// A compiler for the host that can find its libraries.
    pub fn bare_command(&self) -> Command {
        let mut command = self.assistant();
        command.args(&self.target_flags).args(self.search_flags());
        command
    }

    /// The compiler that is running, but for its outputs, which go into `folder`. It makes the same
    /// instances of generic functions, with the same symbols.
    pub fn same_command(&self, folder: &Path) -> Result<Command, Error> {
        let mut command = self.assistant();
        command.args(ARGUMENTS.without_outputs()).arg("--out-dir").arg(folder);
        // An incremental build inlines less, and so may keep more.
        if ARGUMENTS.codegen("incremental").next().is_some() && ARGUMENTS.is_optimised() {
            command.arg(format!("-Cincremental={}", folder.join("incremental").display()));
        }
        // The default depends on whether unstable features are allowed, as they are for the assistant.
        if ARGUMENTS.codegen("symbol-mangling-version").next().is_none() {
            let sample = folder.join("sample.rs");
            std::fs::write(&sample, "#![no_std] pub fn f() {}")
                .map_err(Error::io("write", &sample))?;
            let mut rustc = self.toolchain.rustc();
            rustc
                .args(["--crate-type=lib", "--emit=llvm-ir=-", "--out-dir"])
                .arg(folder)
                .arg(sample);
            let coverage = ARGUMENTS.codegen("instrument-coverage");
            rustc.args(coverage.map(|it| format!("-Cinstrument-coverage={it}")));
            let version = if output_of(&mut rustc)?.contains("@_R") { "v0" } else { "legacy" };
            command.args(["-Zunstable-options", &format!("-Csymbol-mangling-version={version}")]);
        }
        Ok(command)
    }

    /// A compiler for the host that is set up as it was for `unit`. It lacks only the input.
    pub fn host_command(&self, unit: &Unit) -> Command {
        let mut command = self.bare_command();
        unit.configure(&mut command);
        command.args(unit.cfgs.iter().map(|cfg| format!("--cfg={cfg}")));
        for (name, artifact) in &unit.externs {
            command.args(artifact.extern_flags(name));
        }
        command
    }

    /// The root file of bytemuck, which warplend depends on. Where the crate itself does not, any
    /// version that cargo has built here serves, since only its marker traits can be reached.
    pub fn bytemuck(&self) -> Result<PathBuf, Error> {
        static ROOT: OnceLock<Result<PathBuf, Error>> = OnceLock::new();
        let is_it = |artifact: &Artifact| artifact.name() == "bytemuck";
        let find = || {
            let direct = self.unit.externs.iter().map(|&(_, artifact)| artifact).find(is_it);
            let files = self.library_folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
            let named = files
                .filter(|file| file.file_name().as_encoded_bytes().starts_with(b"libbytemuck-"));
            let newest =
                || named.map(|file| Artifact::new(file.path())).max_by_key(|it| it.stamp().1);
            let artifact = direct.or_else(newest).ok_or_else(|| {
                Error::new("cannot find the crate `bytemuck`, which warplend depends on, in any `-L dependency` folder; build with cargo")
            })?;
            let root = artifact.dep_info()?.files.into_iter().next().unwrap_or_default();
            Ok(self.workspace.as_ref().unwrap_or(&self.unit.directory).join(root))
        };
        ROOT.get_or_init(find).clone()
    }

    /// A compiler for the host that reads the crate being compiled, and makes as little code as it can.
    pub fn own_command(&self) -> Command {
        let mut command = self.host_command(&self.unit);
        command.args(&self.unit.root);
        command.arg(if self.unit.is_test { "--test" } else { "--crate-type=staticlib" });
        command
    }

    /// Lets a compiler find the host's libraries, and so its procedural macros.
    pub fn search_flags(&self) -> impl Iterator<Item = String> {
        self.library_folders.iter().map(|folder| format!("-Ldependency={}", folder.display()))
    }
}

/// Cargo compiles a member from the workspace's root, and names its files from there. Another
/// crate can only go by where its output lies, or where cargo was started.
fn workspace(unit: &Unit, arguments: &Arguments) -> Option<PathBuf> {
    if unit.root.as_ref().is_some_and(|root| root.is_relative()) {
        return Some(unit.directory.clone());
    }
    let output = arguments.values("--out-dir").last().map(PathBuf::from);
    let starts = output.into_iter().chain(env::var_os("PWD").map(PathBuf::from));
    starts.into_iter().find_map(|start| {
        start.ancestors().find(|folder| folder.join("Cargo.lock").exists()).map(Path::to_owned)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(line: &str) -> Arguments {
        Arguments(line.split(' ').map(str::to_owned).collect())
    }

    #[test]
    fn checks_follow_the_optimisation_level_unless_stated() {
        for (line, debug_assertions, overflow_checks) in [
            ("a.rs", true, true),
            ("a.rs -C opt-level=3", false, false),
            ("a.rs -O -Coverflow-checks", false, true),
            ("a.rs -C opt-level=1 -C debug-assertions=on", true, true),
            ("a.rs -C debug-assertions=on -C debug_assertions=off", false, false),
        ] {
            let expected = Checks { debug_assertions, overflow_checks };
            assert_eq!(arguments(line).checks(), expected, "{line}");
        }
    }

    #[test]
    fn only_a_build_that_links_makes_code() {
        assert!(arguments("a.rs --emit=dep-info,metadata,link").makes_code());
        assert!(arguments("- --crate-type bin").makes_code());
        assert!(!arguments("a.rs --emit=dep-info,metadata").makes_code());
        assert!(!arguments("--print=cfg").makes_code());
    }

    #[test]
    fn outputs_are_left_out_however_they_are_written() {
        let line = "a.rs --emit=link --out-dir d -C lto=fat -Cincremental=i -C metadata=1 -o f -O";
        assert_eq!(arguments(line).without_outputs(), ["a.rs", "-C", "metadata=1", "-O"]);
    }

    #[test]
    fn a_crate_has_the_name_of_its_file_unless_one_is_stated() {
        assert_eq!(arguments("/t/doc-tests.rs").crate_name(), "doc_tests");
        assert_eq!(arguments("src/lib.rs --crate-name app").crate_name(), "app");
    }

    #[test]
    fn an_extern_has_its_own_name_and_its_crates() {
        let arguments = arguments("--extern priv:gpu=/t/libwarplend-1a.rmeta --extern proc_macro");
        let externs: Vec<_> = arguments.externs().map(|(name, it)| (name, it.name())).collect();
        assert_eq!(externs, [("gpu", "warplend")]);
    }
}
