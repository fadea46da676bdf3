//! Random crates, in which each kernel agrees with the host or is refused in warplend's own words.

mod crates;
mod disguises;
mod puzzles;

use std::env;
use std::ops::Range;
use std::path::Path;

use crate::cases::{self, Program, Report, Verdict};
use crate::refusals::is_from_warplend;
use crate::workspace::Workspace;
use crates::Crates;

/// Refusing every kernel would be safe too, so only this share of those that could run may be.
const TOLERATED_REFUSALS: f64 = 0.1;

fn seeds() -> Range<u64> {
    let Ok(range) = env::var("WARPLEND_SEEDS") else { return 0..1 };
    let ends = range.split_once("..").and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
    ends.map(|(start, end)| start..end).expect("WARPLEND_SEEDS is a range, such as 100..120")
}

fn fault(report: &Report) -> Option<String> {
    match &report.verdict {
        Verdict::Agrees => None,
        Verdict::Refused(errors) if errors.iter().all(is_from_warplend) => None,
        _ => Some(report.to_string()),
    }
}

#[test]
fn each_kernel_agrees_with_the_host_or_is_refused() {
    let mut reports = Vec::new();
    let mut host_only = Vec::new();
    for seed in seeds() {
        let crates = Crates::generate(seed);
        let workspace = Workspace::copy_of("everyday");
        crates.write_to(&workspace.project.folder);
        // This copy outlives the test, for whoever has to read a failure.
        let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated/{seed}"));
        crates.write_to(&copy);
        eprintln!("The crates of seed {seed} are in {}", copy.display());

        let program = Program::main_of(&workspace, "generated");
        reports.extend(cases::run(&workspace, &format!("seed-{seed}"), vec![program]));
        host_only.extend(crates.host_only_cases);
    }
    cases::assert_no_faults(&reports, fault);

    reports.retain(|report| !host_only.contains(&report.case));
    let refused = reports.iter().filter(|report| matches!(report.verdict, Verdict::Refused(_)));
    let refused: Vec<_> = refused.map(Report::to_string).collect();
    assert!(
        refused.len() as f64 <= TOLERATED_REFUSALS * reports.len() as f64,
        "{}\n{} of {} kernels that a GPU could run were refused",
        refused.join("\n"),
        refused.len(),
        reports.len()
    );
}
