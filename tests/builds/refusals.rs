//! Kernels that reach what a GPU cannot run. Each gets one error, which leads to the cause.

use std::fs;

use crate::cases::{self, Program, Report, Verdict};
use crate::workspace::{Diagnostic, Workspace, files_in};

/// What the comments of a case ask of its error.
struct Expectation {
    may_work: bool,
    /// A part of the message.
    cause: String,
    /// The functions from the kernel to the culprit.
    chain: Vec<String>,
    /// Such as `mesh.rs:7`. The error names one of these.
    culprits: Vec<String>,
}

impl Expectation {
    fn of(workspace: &Workspace, program: &Program, case: &str) -> Self {
        let source = workspace.read(&program.file_of(case));
        let chain = source.lines().find_map(|line| line.strip_prefix("//! Chain: "));
        let mark = format!("// The culprit of {case}.");
        let mut culprits = Vec::new();
        for file in files_in(&workspace.project.folder) {
            let name = file.file_name().unwrap().display();
            let text = fs::read_to_string(&file).unwrap_or_default();
            let marked = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with(&mark));
            culprits.extend(marked.map(|(number, _)| format!("{name}:{number}")));
        }
        let may_work = source.contains("//! This may also work.");
        assert!(may_work || chain.is_some() && !culprits.is_empty(), "{case} expects too little");
        let chain = chain.into_iter().flat_map(|it| it.split(", ")).map(str::to_owned).collect();
        let cause = source.lines().find_map(|line| line.strip_prefix("//! Cause: "));
        Self { may_work, cause: cause.unwrap_or_default().to_owned(), chain, culprits }
    }

    fn fault(&self, verdict: &Verdict) -> Option<String> {
        match verdict {
            Verdict::Agrees if self.may_work => None,
            Verdict::Agrees | Verdict::Failed(_) => Some("a refusal".to_owned()),
            Verdict::Refused(errors) => match &errors[..] {
                [error] => self.fault_in(error),
                _ => Some("exactly one error".to_owned()),
            },
        }
    }

    fn fault_in(&self, error: &Diagnostic) -> Option<String> {
        let names_place = |place: &String| {
            let mut endings = error.rendered.split(place.as_str()).skip(1);
            endings.any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
        };
        let mut words = error.words.split(|it: char| !it.is_alphanumeric() && it != '_');
        if !is_from_warplend(error) {
            Some("an error in warplend's own words".to_owned())
        } else if !error.words.contains(&self.cause) {
            Some(format!("the cause `{}`", self.cause))
        } else if !self.culprits.is_empty() && !self.culprits.iter().any(names_place) {
            Some(format!("the place {}", self.culprits[0]))
        } else if !self.chain.iter().all(|function| words.any(|word| word == function)) {
            Some(format!("the chain {}", self.chain.join(", ")))
        } else {
            None
        }
    }
}

/// rustc's own errors, and a crash of the macro, speak of neither a GPU nor a kernel.
pub fn is_from_warplend(error: &Diagnostic) -> bool {
    let is_panic = ["evaluation panicked", "attribute panicked", "internal compiler error"]
        .iter()
        .any(|it| error.rendered.contains(it));
    !is_panic && (error.words.contains("GPU") || error.words.contains("kernel"))
}

#[test]
fn a_refusal_is_one_error_with_the_culprit_and_the_chain_of_calls() {
    let workspace = Workspace::copy_of("everyday");
    let mut all = Program::main_of(&workspace, "refused");
    all.cases.retain(|case| cfg!(target_arch = "x86_64") || case != "host_intrinsics");
    let programs = all.cases.iter().map(|case| all.with_only(&workspace, case)).collect();
    cases::assert_no_faults(&cases::run(&workspace, "refused", programs), |report: &Report| {
        let fault = Expectation::of(&workspace, &all, &report.case).fault(&report.verdict)?;
        Some(format!("Expected {fault}, but {report}"))
    });
}
