//! Running a test on several ranks, and what the tests share.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use warplend::prelude::*;
use warplend::{Error, ErrorKind, Result};
use warplend_mpi::Communicator;
use warplend_mpi::mpi::topology::SimpleCommunicator;
use warplend_mpi::mpi::{self, Threading};

const CHILD: &str = "WARPLEND_TEST_LEVEL";
const LEVELS: [Threading; 4] =
    [Threading::Single, Threading::Funneled, Threading::Serialized, Threading::Multiple];

/// The two ways in which data moves: by a thread of the crate's, and by the caller's.
pub const BOTH: &[Threading] = &[Threading::Multiple, Threading::Funneled];
pub const THREADED: &[Threading] = &[Threading::Multiple];

pub fn mpirun(ranks: usize, program: &Path) -> Command {
    let mut command = Command::new("mpirun");
    let settings = include_str!("../loopback.env").lines().filter_map(|line| line.split_once('='));
    command.envs(settings).arg("-n").arg(ranks.to_string()).arg(program);
    command
}

/// Runs `body` on each of `sizes` ranks, at the thread `levels` in turn, with MPI started.
pub fn in_job(sizes: &[usize], levels: &[Threading], body: impl FnOnce() -> Result<()>) {
    in_job_with(sizes, levels, &[], body);
}

/// The same, with more of an environment.
pub fn in_job_with(
    sizes: &[usize],
    levels: &[Threading],
    environment: &[(&str, &Path)],
    body: impl FnOnce() -> Result<()>,
) {
    if let Ok(level) = std::env::var(CHILD) {
        return as_rank(*LEVELS.iter().find(|it| format!("{it:?}") == level).unwrap(), body);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    for (&size, level) in sizes.iter().zip(levels.iter().cycle()) {
        let mut command = mpirun(size, &std::env::current_exe().unwrap());
        command
            .args([&test, "--exact", "--include-ignored", "--nocapture"])
            .env(CHILD, format!("{level:?}"));
        let output = command.envs(environment.iter().copied()).output().expect("mpirun is on PATH");
        let text =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        let passes = text.matches("1 passed").count();
        assert!(output.status.success() && passes == size, "{size} ranks, {level:?}:\n{text}");
    }
}

fn as_rank(level: Threading, body: impl FnOnce() -> Result<()>) {
    std::thread::spawn(|| {
        std::thread::sleep(Duration::from_secs(150));
        eprintln!("a rank hangs");
        std::process::abort();
    });
    // Unwinding would finalise MPI, which waits for the other ranks.
    let report = std::panic::take_hook();
    let tester = std::thread::current().id();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if std::thread::current().id() == tester {
            std::process::exit(1);
        }
    }));
    let (_universe, given) = mpi::initialize_with_threading(level).unwrap();
    assert_eq!(given, level);
    body().unwrap();
}

/// Runs `body` with a communicator of all ranks, and a stream of its device.
pub fn on_ranks(
    sizes: &[usize],
    levels: &[Threading],
    body: impl FnOnce(&Communicator, &Stream) -> Result<()>,
) {
    in_job(sizes, levels, || {
        let ranks = Communicator::new(&SimpleCommunicator::world())?;
        body(&ranks, &ranks.device().stream()?)
    });
}

/// The ranks before and after this one, in a ring.
pub fn neighbours(ranks: &Communicator) -> (usize, usize) {
    let (rank, size) = (ranks.rank(), ranks.size());
    ((rank + size - 1) % size, (rank + 1) % size)
}

/// Numbers that tell whose they are, and where they belong.
pub fn payload(rank: usize, len: usize) -> Vec<u32> {
    (0..len as u32).map(|i| i ^ (rank as u32) << 28).collect()
}

/// Checks the kind of an error, and that its message has each of `parts`.
#[track_caller]
pub fn expect_error<T>(outcome: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let Err(error) = outcome else { panic!("expected an error of kind {kind:?}") };
    let has_parts = parts.iter().all(|part| error.to_string().contains(part));
    assert!(error.kind() == kind && has_parts, "expected {kind:?} with {parts:?}, not {error:?}");
    error
}

/// The error of a call, whether it comes at once or from its completion.
pub fn outcome<T>(call: Result<Completion<'_, T>>) -> Result<T> {
    call?.wait()
}

#[kernel]
pub fn add(t: Thread, term: u32, y: Disjoint<u32>) {
    y.each(t).for_each(|(_, y)| *y += term);
}

#[kernel(instances(T = [u32, f64]))]
pub fn fail<T: Pod>(t: Thread, y: Disjoint<T>) {
    assert!(t.global_index() > y.len() + 1000, "planted failure");
}
