//! The rustc command line that this process was started with.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use crate::{Error, Toolchain, dependencies};

/// The host build that a kernel is part of.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub toolchain: Toolchain,
    pub crate_name: String,
    /// The crate's root file as rustc names it; `None` if the source comes from standard input.
    pub root: Option<PathBuf>,
    /// What relative paths start from.
    pub directory: PathBuf,
    pub out_dir: Option<PathBuf>,
    pub edition: String,
    /// Every `cfg` that holds on the host, built-in ones too.
    pub host_cfg: BTreeSet<(String, Option<String>)>,
    /// The arguments that make a device build behave like the host's.
    pub shared_flags: Vec<String>,
    /// The names of the crates that the host build may use.
    pub externs: Vec<String>,
    pub dependencies: dependencies::Listed,
}

/// The arguments, with each `@file` expanded.
static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let expand = |argument: String| match argument.strip_prefix('@').map(std::fs::read_to_string) {
        Some(Ok(text)) => text.lines().map(str::to_owned).collect(),
        _ => vec![argument],
    };
    env::args_os().skip(1).flat_map(|it| expand(it.to_string_lossy().into_owned())).collect()
});

/// The values of an option, whether it is written `--name value`, `--name=value` or `-Nvalue`.
fn values(name: &str) -> impl Iterator<Item = &'static str> {
    ARGUMENTS.iter().enumerate().filter_map(move |(index, argument)| {
        match argument.strip_prefix(name)? {
            "" => ARGUMENTS.get(index + 1).map(String::as_str),
            joined if name.starts_with("--") => joined.strip_prefix('='),
            joined => Some(joined),
        }
    })
}

/// Each `--extern`, as a name and a file.
fn externs() -> impl Iterator<Item = (&'static str, &'static str)> {
    values("--extern").map(|value| {
        let (name, file) = value.split_once('=').unwrap_or((value, ""));
        (name.rsplit(':').next().unwrap_or(name), file)
    })
}

/// The name by which the crate being built knows `warplend`.
pub fn runtime_crate_name() -> &'static str {
    let is_runtime = |file: &str| {
        let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
        stem.split('-').next() == Some("libwarplend")
    };
    externs().find(|(_, file)| is_runtime(file)).map_or("warplend", |(name, _)| name)
}

/// False under check, clippy, rustdoc and editors.
fn makes_code(program: &Path) -> bool {
    let program = program.file_stem().unwrap_or_default().to_string_lossy();
    let mut outputs = values("--emit").flat_map(|list| list.split(',')).peekable();
    let links = outputs.peek().is_none()
        || outputs.any(|it| !it.starts_with("metadata") && !it.starts_with("dep-info"));
    let is_compiler = !program.starts_with("rustdoc") && ARGUMENTS.iter().any(|it| is_input(it));
    is_compiler && (links || values("--cfg").any(|it| it == "trybuild"))
}

fn is_input(argument: &str) -> bool {
    argument == "-" || argument.ends_with(".rs") && !argument.starts_with('-')
}

impl Invocation {
    /// The build running in this process; `None` if it makes no code.
    pub fn current() -> Result<Option<&'static Self>, Error> {
        static CURRENT: OnceLock<Result<Option<Invocation>, Error>> = OnceLock::new();
        let read = || {
            let program = env::current_exe().map_err(Error::io("find", Path::new("rustc")))?;
            makes_code(&program).then(|| Self::read(Toolchain::beside(&program)?)).transpose()
        };
        CURRENT.get_or_init(read).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    fn read(toolchain: Toolchain) -> Result<Self, Error> {
        let codegen = |name: &'static str| {
            values("-C").filter(move |it| it.replace('_', "-").split('=').next() == Some(name))
        };
        let mut cfg_flags: Vec<_> = values("--cfg").map(|it| format!("--cfg={it}")).collect();
        if ARGUMENTS.iter().any(|it| it == "--test") {
            cfg_flags.push("--cfg=test".to_owned());
        }
        let settings = ["opt-level", "debug-assertions", "panic", "target-cpu", "target-feature"];
        let mut query = toolchain.rustc();
        query
            .arg("--print=cfg")
            .args(&cfg_flags)
            .args(values("--target").map(|it| format!("--target={it}")));
        query.args(ARGUMENTS.iter().filter(|it| *it == "-O"));
        query.args(settings.into_iter().flat_map(codegen).map(|it| format!("-C{it}")));
        let condition = |line: &str| match line.split_once('=') {
            Some((name, value)) => (name.to_owned(), Some(value.trim_matches('"').to_owned())),
            None => (line.to_owned(), None),
        };
        let host_cfg: BTreeSet<_> =
            crate::toolchain::output_of(&mut query)?.lines().map(condition).collect();

        let mut shared_flags = cfg_flags;
        let is_debug = host_cfg.contains(&("debug_assertions".to_owned(), None));
        shared_flags.push(format!("-Cdebug-assertions={is_debug}"));
        shared_flags.extend(codegen("overflow-checks").map(|it| format!("-C{it}")));
        Ok(Self {
            toolchain,
            crate_name: values("--crate-name").last().unwrap_or("main").to_owned(),
            root: ARGUMENTS
                .iter()
                .find(|it| is_input(it))
                .filter(|it| *it != "-")
                .map(PathBuf::from),
            directory: env::current_dir()
                .map_err(Error::io("read", Path::new("the working directory")))?,
            out_dir: values("--out-dir").last().map(PathBuf::from),
            edition: values("--edition").last().unwrap_or("2015").to_owned(),
            host_cfg,
            shared_flags,
            externs: externs().map(|(name, _)| name.to_owned()).collect(),
            dependencies: dependencies::Listed::read()?,
        })
    }

    /// The names under which the device build finds the device crate. It has stand-ins for the
    /// traits of bytemuck.
    pub fn runtime_names(&self) -> Vec<&'static str> {
        let bytemuck = (!self.dependencies.contains("bytemuck")).then_some("bytemuck");
        [runtime_crate_name(), "__warplend"].into_iter().chain(bytemuck).collect()
    }
}
