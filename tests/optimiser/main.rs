//! The optimiser changes neither what a kernel computes nor how it panics.
//!
//! The build script writes a random kernel of loops and index expressions for each seed. Its build
//! with `optimise = false` is the reference, and the simulator checks every access of both builds.
//! `WARPLEND_KERNEL_SEEDS=100..150 cargo test --test optimiser` tries other kernels.
//!
//! The workspace's profile builds this package without overflow checks, as a release would, so its
//! plain arithmetic wraps.

mod case;
mod ending;
mod inputs;
mod regressions;
mod search;
mod speed;
mod subject;
#[allow(dead_code, reason = "the seeds decide what is used")]
mod support;

use rayon::prelude::*;
use warplend::prelude::*;
use warplend_simulator::Panic;

use case::Case;
use ending::{Ending, Machine, Simulated};
use subject::Subject;

/// The instructions of a thread of the reference. The optimised build gets many more.
const STEP_LIMIT: u64 = 100_000;

#[test]
fn optimised_ptx_returns_and_panics_as_the_reference_does() {
    let check = |(subject, cases): &(&Subject, Vec<Case>)| {
        let mut optimised = Simulated::new(&subject.optimised, subject.is_matrix, 20 * STEP_LIMIT);
        let mut findings =
            each_case(subject, cases, |case, expected, _| match optimised.run(case) {
                Ok(ending) if ending == *expected => Ok(()),
                Ok(ending) => Err(difference(&ending, expected)),
                Err(error) => Err(error.to_string()),
            });
        if let Some(comment) = optimised.variants.keys().find_map(|ptx| excuse(ptx)) {
            findings.faults.push(format!("{}\n  {comment}", subject.path()));
        }
        findings
    };
    conclude(search::PLAN.par_iter().map(check).collect());
}

/// On the CPU this runs the host's build, and so checks the reference and the simulator.
#[test]
fn the_device_returns_and_panics_as_the_reference_does() -> warplend::Result<()> {
    let stream = Device::auto()?.stream()?;
    let is_gpu = stream.device().is_gpu();
    let x = is_gpu.then(|| inputs::x_on_device(&stream)).transpose()?;
    let longest = x.as_ref().map_or(inputs::LONGEST, DeviceBuffer::len) as u64;
    let device = std::sync::Mutex::new(Machine { stream, x });
    let check = |(subject, cases): &(&Subject, Vec<Case>)| {
        each_case(subject, cases, |case, expected, reference| {
            if case.lengths[0] > longest {
                return Ok(());
            }
            let ending = device.lock().unwrap().run(&subject.optimised, case);
            let Ending::Panicked(panic) = &ending else {
                return (ending == *expected)
                    .then_some(())
                    .ok_or_else(|| difference(&ending, expected));
            };
            // Any thread may be the first to panic.
            let alone = reference.run(&case.alone(panic.block, panic.thread));
            match alone.map_err(|error| error.to_string())? {
                Ending::Panicked(own) if own == *panic || !is_gpu && is_alike(panic, &own) => {
                    Ok(())
                }
                own => Err(difference(&ending, &own)),
            }
        })
    };
    conclude(search::PLAN.par_iter().map(check).collect());
    Ok(())
}

/// An optimiser that gives up leaves a right kernel, which would pass but for this comment.
fn excuse(ptx: &str) -> Option<&str> {
    ptx.lines().rfind(|line| line.contains("not optimised"))
}

/// The host's `core` is in other files, and words its own panics differently, except for an index.
fn is_alike(host: &Panic, ptx: &Panic) -> bool {
    let is_index = ptx.message.starts_with("index out of bounds");
    match host.file.is_empty() && ptx.file.is_empty() {
        true => host.line == ptx.line && (!is_index || host.message == ptx.message),
        false => host.file.is_empty() == ptx.file.is_empty(),
    }
}

fn difference(ending: &Ending, expected: &Ending) -> String {
    let brief = |ending: &Ending| match ending {
        Ending::Returned(outputs) => format!("{:x?} and {:?}", outputs.out, outputs.other),
        Ending::Panicked(panic) => format!("{panic:?}"),
    };
    match (brief(ending), brief(expected)) {
        (found, expected) if found == expected => "`cells` differs".to_owned(),
        (found, expected) => format!("it gives {found}\n  the reference gives {expected}"),
    }
}

#[derive(Default)]
struct Findings {
    /// The cases, by whether their sizes are below 2^31, and then by whether they panic.
    counts: [[usize; 2]; 2],
    /// The first of each shape.
    faults: Vec<String>,
}

/// Gives `check` each case, with the reference's ending and the reference itself.
fn each_case(
    subject: &Subject,
    cases: &[Case],
    mut check: impl FnMut(&Case, &Ending, &mut Simulated<'_>) -> Result<(), String>,
) -> Findings {
    let mut reference = Simulated::new(&subject.reference, subject.is_matrix, STEP_LIMIT);
    let mut findings = Findings::default();
    for shape in cases.chunk_by(|a, b| a.shape == b.shape) {
        for case in shape {
            let verdict = match reference.run(case) {
                // The CPU stops at a panic, so it may not have seen another thread's long loop.
                Err(error) if error.to_string().contains("still running") => continue,
                Err(error) => Err(format!("the reference fails: {error}")),
                Ok(expected) => {
                    let panics = matches!(expected, Ending::Panicked(_));
                    findings.counts[usize::from(case.is_small())][usize::from(panics)] += 1;
                    check(case, &expected, &mut reference)
                }
            };
            if let Err(fault) = verdict {
                findings.faults.push(format!("{}\n  {case:?}\n  {fault}", subject.path()));
                break;
            }
        }
    }
    findings
}

fn conclude(findings: Vec<Findings>) {
    let mut least = usize::MAX;
    for (small, sizes) in ["large", "small"].into_iter().enumerate() {
        for (panics, ending) in ["pass", "panic"].into_iter().enumerate() {
            let count: usize = findings.iter().map(|it| it.counts[small][panics]).sum();
            println!("{count} cases with {sizes} sizes {ending}");
            least = least.min(count);
        }
    }
    let faults: Vec<_> = findings.iter().flat_map(|it| &it.faults).map(String::as_str).collect();
    assert!(faults.is_empty(), "{} went wrong:\n{}", faults.len(), faults.join("\n"));
    assert!(least >= 10 * findings.len().max(1), "one kind of case is too rare");
}
