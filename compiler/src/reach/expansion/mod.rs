//! Has the host's compiler expand a crate's macros, so that nothing about them is estimated.
//!
//! An item that involves any macro but the standard ones is replaced by its expansion. The GPU's
//! build then needs none of those macros, and can take one item of a call without the others.

mod align;
mod contexts;
mod hygiene;
mod skeleton;
mod survey;

use std::fs;
use std::ops::Range;

use self::skeleton::Surroundings;
use super::lexer::{Class, Token, Tokens};
use super::tree::{CrateId, File, ItemId, Tree};
use crate::cache::{self, Scratch};
use crate::diagnostic::Diagnostic;
use crate::{Error, host};

pub use contexts::Contexts;
pub use hygiene::{Renamed, renamed};
pub use survey::Survey;

/// A `$crate` of another crate becomes this prefix and that crate's own name.
pub const DOLLAR_CRATE: &str = "__warplend_crate_";

/// The files of the last crate of `tree` with `items` expanded, in the order in which they are read.
pub fn expand(
    tree: &Tree,
    krate: CrateId,
    items: &[ItemId],
) -> Result<(Vec<File>, Contexts), Error> {
    let printed: &'static str = printed(tree, krate, items)?.leak();
    let (tokens, contexts) = contexts::annotated(printed);
    let tokens = &tokens;
    let is = |marker: &'static str| move |&at: &usize| tokens.text(at) == marker;
    let starts = tokens.all().filter(is(skeleton::START)).map(|at| at + 2);
    let ends = tokens.all().filter(is(skeleton::END)).map(|at| at - skeleton::BEFORE_MARKER);
    let expansions: Vec<_> = starts.zip(ends).map(|(start, end)| start..end).collect();
    if expansions.len() != items.len() {
        return Err(Error::new(format!(
            "the macros of `{}` expand in a way that warplend cannot follow; report this",
            tree.crates[krate].unit.name
        )));
    }
    let spliced = |(id, file): (usize, &File)| {
        let mut spliced = Vec::new();
        let mut at = 0;
        for (&item, expansion) in
            items.iter().zip(&expansions).filter(|(it, _)| tree.items[**it].file == id)
        {
            let written = tree.items[item].outline.range();
            spliced.extend(&file.tokens.0[at..written.start]);
            let mut expanded = compilable(tokens, expansion.clone());
            align::place(&mut expanded, &file.tokens, written.clone());
            spliced.extend(expanded);
            at = written.end;
        }
        spliced.extend(&file.tokens.0[at..]);
        File { tokens: Tokens::matched(spliced), path: file.path.clone(), ..*file }
    };
    let files = tree.files.iter().enumerate().skip(tree.crates[krate].root_file);
    Ok((files.map(spliced).collect(), contexts))
}

/// The printed tokens, without the one macro call that rustc prints but has in no prelude.
fn compilable(tokens: &Tokens, range: Range<usize>) -> Vec<Token> {
    let mut compilable = Vec::with_capacity(range.len());
    for at in range {
        let token = tokens.0[at];
        if token.text == "asm" && tokens.text(at + 1) == "!" && tokens.before(at) != "::" {
            let class = |text| if text == "::" { Class::Punct } else { Class::Word };
            let path = ["::", "core", "::", "arch", "::"];
            compilable.extend(path.map(|text| Token {
                text,
                class: class(text),
                joined: false,
                ..token
            }));
        }
        compilable.push(token);
    }
    compilable
}

/// The crate as rustc prints it. A procedural macro may read any file, so the result is cached only
/// for a dependency, and only until the host compiles that again.
fn printed(tree: &Tree, krate: CrateId, items: &[ItemId]) -> Result<String, Error> {
    let Some(artifact) = tree.crates[krate].unit.artifact else { return print(tree, krate, items) };
    let entry = cache::entry("expansions", (artifact.stamp(), tree.crates[krate].is_portable))?;
    let path = entry.join("expanded.rs");
    cache::build_once(&entry, |folder| {
        fs::write(folder.join("expanded.rs"), print(tree, krate, items)?)
            .map_err(Error::io("write", &path))
    })?;
    fs::read_to_string(&path).map_err(Error::io("read", &path))
}

/// Few crates include a file from outside their project, so only a failure pays for reaching those.
fn print(tree: &Tree, krate: CrateId, items: &[ItemId]) -> Result<String, Error> {
    print_in(tree, krate, items, Surroundings::Project)
        .or_else(|_| print_in(tree, krate, items, Surroundings::All))
}

fn print_in(
    tree: &Tree,
    krate: CrateId,
    items: &[ItemId],
    surroundings: Surroundings,
) -> Result<String, Error> {
    let unit = tree.crates[krate].unit;
    let scratch = Scratch::new()?;
    let mut command = tree.invocation.host_command(unit);
    command.args(skeleton::write(tree, krate, items, &scratch.0, surroundings)?);
    command.arg(if unit.is_test { "--test" } else { "--crate-type=lib" });
    command.arg("-Zunpretty=expanded,hygiene").env(host::EXPANDING, "1");
    // Nothing is written there, but rustc checks that a program could be.
    command.arg("--out-dir").arg(scratch.0.join("out"));
    let output = command.output().map_err(Error::io("run", tree.invocation.toolchain.path()))?;
    let log = String::from_utf8_lossy(&output.stderr);
    // Names that only the GPU has are unresolved here. Such errors have a code, and a macro's has none.
    let failure = Diagnostic::errors_in(&log).into_iter().find(|error| error.code.is_none());
    if failure.is_some() || output.stdout.is_empty() {
        let cause =
            failure.map_or(log.lines().next().unwrap_or_default().to_owned(), |it| it.message);
        return Err(Error::new(format!("cannot expand the macros of `{}`: {cause}", unit.name)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
