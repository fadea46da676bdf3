//! Builds and runs the cases of some programs, and gives each its own verdict.
//!
//! `projects/README.md` says what a case is.

use std::path::Path;
use std::process::Command;
use std::{env, fmt, fs};

use crate::project::stdout_of;
use crate::workspace::{Diagnostic, Workspace, files_in};

#[derive(Clone)]
pub struct Program {
    /// `bin`, `example` or `test`.
    kind: &'static str,
    pub name: String,
    /// Holds its `main.rs` and its `cases`.
    pub folder: String,
    pub cases: Vec<String>,
}

pub enum Verdict {
    Agrees,
    /// The build failed, with these errors in the case.
    Refused(Vec<Diagnostic>),
    /// It gave a wrong result, or could not run for a reason outside of it.
    Failed(String),
}

pub struct Report {
    pub program: String,
    pub case: String,
    pub verdict: Verdict,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} ", self.program, self.case)?;
        match &self.verdict {
            Verdict::Agrees => write!(f, "agrees with the host"),
            Verdict::Failed(reason) => write!(f, "failed: {reason}"),
            Verdict::Refused(errors) => {
                writeln!(f, "was refused:")?;
                errors.iter().try_for_each(|error| f.write_str(&error.rendered))
            }
        }
    }
}

impl Program {
    /// Finds the cases that `WARPLEND_CASES` chooses, and adds the parts that they leave out.
    pub fn new(workspace: &Workspace, kind: &'static str, name: &str, folder: &str) -> Self {
        let files = files_in(&workspace.project.folder.join(folder).join("cases"));
        let mut cases: Vec<_> =
            files.iter().map(|it| it.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
        cases.retain(|case| case != "mod" && is_chosen(&format!("{name}/{case}")));
        let program = Self { kind, name: name.to_owned(), folder: folder.to_owned(), cases };
        for path in program.cases.iter().map(|case| program.file_of(case)) {
            workspace.project.write(&path, &completed(workspace.read(&path)));
        }
        program
    }

    /// The `src/main.rs` of a package in `programs/`.
    pub fn main_of(workspace: &Workspace, package: &str) -> Self {
        Self::new(workspace, "bin", package, &format!("programs/{package}/src"))
    }

    /// Makes another program in the package that has just one case, and so only that case's errors.
    pub fn with_only(&self, workspace: &Workspace, case: &str) -> Self {
        let folder = format!("{}/bin/{case}", self.folder);
        for file in ["main.rs".to_owned(), format!("cases/{case}.rs")] {
            let text = workspace.read(&format!("{}/{file}", self.folder));
            workspace.project.write(&format!("{folder}/{file}"), &text);
        }
        Self { kind: self.kind, name: case.to_owned(), folder, cases: vec![case.to_owned()] }
    }

    pub fn file_of(&self, case: &str) -> String {
        format!("{}/cases/{case}.rs", self.folder)
    }

    fn write_list(&self, workspace: &Workspace) {
        let modules: String = self.cases.iter().map(|it| format!("mod {it};\n")).collect();
        let entries: String = self.cases.iter().map(|it| format!("({it:?}, {it}::run),")).collect();
        let list = format!("{modules}pub const ALL: &[(&str, fn())] = &[{entries}];\n");
        workspace.project.write(&format!("{}/cases/mod.rs", self.folder), &list);
    }

    fn report(&self, case: String, verdict: Verdict) -> Report {
        Report { program: self.name.clone(), case, verdict }
    }

    /// Runs the built program, which settles all its cases.
    fn run(&mut self, file: &Path) -> Vec<Report> {
        let output = Command::new(file).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        let verdict = |case: &str| {
            let rest = printed.split_once(&format!("case {case}: ")).map(|(_, rest)| rest);
            match rest.and_then(|rest| rest.lines().next()) {
                Some("ok") => Verdict::Agrees,
                Some(reason) => Verdict::Failed(reason.to_owned()),
                None => {
                    let errors = String::from_utf8_lossy(&output.stderr);
                    Verdict::Failed(format!(
                        "the program ended first ({}): {errors}",
                        output.status
                    ))
                }
            }
        };
        let cases = std::mem::take(&mut self.cases);
        cases.into_iter().map(|case| self.report(case.clone(), verdict(&case))).collect()
    }

    /// Takes out the cases that errors point into, and those errors.
    fn take_refused(&mut self, errors: &mut Vec<Diagnostic>) -> Vec<Report> {
        let mut reports = Vec::new();
        let is_alone = self.cases.len() == 1;
        for case in std::mem::take(&mut self.cases) {
            let file = self.file_of(&case);
            let is_own = |error: &mut Diagnostic| {
                error.target == self.name && (is_alone || error.rendered.contains(&file))
            };
            let own: Vec<_> = errors.extract_if(.., is_own).collect();
            if own.is_empty() {
                self.cases.push(case);
            } else {
                reports.push(self.report(case, Verdict::Refused(own)));
            }
        }
        reports
    }
}

fn is_chosen(name: &str) -> bool {
    env::var("WARPLEND_CASES").map_or(true, |parts| parts.split(',').any(|it| name.contains(it)))
}

/// Appending keeps the numbers of the lines.
fn completed(mut source: String) -> String {
    if !source.contains("pub fn run(") {
        source += include_str!("projects/run.rs.in");
    }
    if source.contains("compare!(fill,") && !source.contains("fn fill(") {
        source += include_str!("projects/kernel.rs.in");
    }
    source
}

/// Builds again without the cases that are refused, so that they do not hide the others.
///
/// `label` tells this test's programs from those of other tests, where they are exported.
pub fn run(workspace: &Workspace, label: &str, mut programs: Vec<Program>) -> Vec<Report> {
    let mut reports = Vec::new();
    loop {
        programs.retain(|program| !program.cases.is_empty());
        if programs.is_empty() {
            return reports;
        }
        programs.iter().for_each(|program| program.write_list(workspace));
        let mut build =
            workspace.build(programs.iter().map(|it| format!("--{}={}", it.kind, it.name)));
        let settled = reports.len();
        for program in &mut programs {
            match build.programs.iter().find(|(name, _)| *name == program.name) {
                Some((_, file)) => {
                    export(file, &format!("{label}-{}", program.name));
                    reports.extend(program.run(file));
                }
                None => reports.extend(program.take_refused(&mut build.errors)),
            }
        }
        if reports.len() == settled {
            build.errors.iter().for_each(|error| eprintln!("{}", error.rendered));
            eprintln!("{}", build.log);
            for program in &mut programs {
                for case in std::mem::take(&mut program.cases) {
                    let reason = "its program has errors outside of any case".to_owned();
                    reports.push(program.report(case, Verdict::Failed(reason)));
                }
            }
        }
    }
}

/// Copies a program to the folder `WARPLEND_PROGRAMS`, for a machine with a GPU and no Rust.
pub fn export(file: &Path, name: &str) {
    if let Some(folder) = env::var_os("WARPLEND_PROGRAMS") {
        fs::create_dir_all(&folder).unwrap();
        stdout_of(Command::new("strip").arg("-o").arg(Path::new(&folder).join(name)).arg(file));
    }
}

/// Fails with each report that `fault` objects to, and ends with a list of their names.
#[track_caller]
pub fn assert_no_faults(reports: &[Report], fault: impl Fn(&Report) -> Option<String>) {
    let mut names = Vec::new();
    for report in reports {
        if let Some(fault) = fault(report) {
            eprintln!("{fault}\n");
            names.push(format!("{}/{}", report.program, report.case));
        }
    }
    let summary = format!("{} of {} cases failed", names.len(), reports.len());
    assert!(names.is_empty(), "{summary}: {}", names.join(","));
    eprintln!("{summary}");
}
