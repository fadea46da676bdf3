//! Follows the tutorial as a reader would, from `cargo warplend new` on.
//!
//! A chapter's `rust` blocks, in order, are the whole of `src/main.rs`, and a `diff` block edits
//! that. A `console` block is a command, and lines that it must print, in which `…` is any text.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::cases;
use crate::project::{Project, REPOSITORY, stderr_of, stdout_of};
use crate::tool::tool;

/// The fenced blocks of a page, each with its language.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn chapters() -> Vec<PathBuf> {
    let docs = Path::new(REPOSITORY).join("docs");
    let summary = fs::read_to_string(docs.join("SUMMARY.md")).unwrap();
    let links = summary.split(['(', ')']).filter(|part| part.starts_with("tutorial/"));
    let chapters: Vec<_> = links.map(|link| docs.join(link)).collect();
    assert_eq!(chapters.len(), fs::read_dir(docs.join("tutorial")).unwrap().count());
    chapters
}

fn edited(source: &str, diff: &str) -> String {
    let without = |sign| -> String {
        diff.split_inclusive('\n').filter(|it| !it.starts_with(sign)).map(|it| &it[1..]).collect()
    };
    let old = without('+');
    assert_eq!(source.matches(&old).count(), 1, "this must match one place:\n{diff}");
    source.replace(&old, &without('-'))
}

fn fits(line: &str, pattern: &str) -> bool {
    match pattern.split_once('…') {
        None => line == pattern,
        Some((start, later)) => line.strip_prefix(start).is_some_and(|rest| {
            (0..=rest.len()).filter_map(|skip| rest.get(skip..)).any(|tail| fits(tail, later))
        }),
    }
}

fn run_as_shown(project: &Project, console: &str) {
    let mut lines = console.lines();
    let typed = lines.next().unwrap();
    let (variables, arguments) = typed.strip_prefix("$ ").unwrap().split_once("cargo ").unwrap();
    // A release build would compile warplend once more.
    let mut command = project.cargo(&arguments.replace(" --release", ""));
    command.envs(variables.split_whitespace().map(|it| it.split_once('=').unwrap()));

    let is_error = lines.clone().any(|line| line.to_lowercase().starts_with("error"));
    let output = if is_error { stderr_of(&mut command) } else { stdout_of(&mut command) };
    let mut printed = output.lines();
    for pattern in lines {
        assert!(printed.any(|line| fits(line, pattern)), "{typed}\nlacks {pattern}\n{output}");
    }
}

/// Exports a release build, which is made only if it is wanted.
fn export(project: &Project, name: &str) {
    if env::var_os("WARPLEND_PROGRAMS").is_some() {
        stdout_of(&mut project.cargo("build --release"));
        cases::export(&Project::built("release/heat"), &format!("tutorial-{name}"));
    }
}

#[test]
fn a_reader_sees_what_the_tutorial_says() {
    let mut project = Project::new("empty folder");
    stdout_of(&mut tool(&project, "new heat"));
    project.folder.push("heat");
    project.copy("Cargo.lock");
    let mut source = fs::read_to_string(project.folder.join("src/main.rs")).unwrap();

    for (number, chapter) in chapters().iter().enumerate() {
        let page = fs::read_to_string(chapter).unwrap();
        let parts: Vec<_> = blocks(&page).filter(|it| it.0 == "rust").map(|it| it.1).collect();
        if number == 0 {
            assert_eq!(parts, [&source], "the first chapter shows what the tool makes");
        }
        let name = chapter.file_stem().unwrap().to_str().unwrap();
        if !parts.is_empty() {
            source = parts.join("\n");
            project.write("src/main.rs", &source);
            export(&project, name);
        }
        let unedited = source.clone();
        for (language, text) in blocks(&page) {
            match language {
                "diff" => {
                    source = edited(&source, text);
                    project.write("src/main.rs", &source);
                }
                "console" => run_as_shown(&project, text),
                _ => {}
            }
        }
        if source != unedited {
            export(&project, &format!("{name}-edited"));
        }
    }

    let picture = fs::read(project.folder.join("plate.pgm")).unwrap();
    assert_eq!(picture.strip_prefix(b"P5 64 64 100\n").unwrap().len(), 64 * 64);
    let timeline = fs::read_to_string(project.folder.join("trace.json")).unwrap();
    assert!(timeline.contains("diffuse"), "the timeline lacks the kernel");
    assert!(timeline.contains("src/main.rs:43"), "the timeline lacks the line of `sum.get()`");
}
