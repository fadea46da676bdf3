//! Times warplend against its baselines. Each benchmark checks its result first.

mod harness;

mod basics;
mod dense;
mod runner;
mod sparse;
mod transfer;
mod vector;

use harness::Group;

const GROUPS: &[&Group] = &[
    &basics::GROUP,
    &transfer::GROUP,
    &vector::GROUP,
    &sparse::GROUP,
    &dense::GROUP,
    &runner::GROUP,
];

fn main() -> std::process::ExitCode {
    harness::main(GROUPS)
}
