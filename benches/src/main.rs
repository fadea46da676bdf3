//! Times warplend against its baselines. Each benchmark checks its result first.

mod harness;
mod twins;

mod algorithms;
mod apps;
mod barriers;
mod basics;
mod constants;
mod dense;
mod growth;
mod iterators;
mod launches;
mod more_apps;
mod preconditioners;
mod random;
mod runner;
mod sorting;
mod sparse;
mod transfer;
mod vector;
mod waits;

use harness::Group;

const GROUPS: &[&Group] = &[
    &basics::GROUP,
    &barriers::GROUP,
    &apps::GROUP,
    &more_apps::GROUP,
    &iterators::GROUP,
    &constants::GROUP,
    &launches::GROUP,
    &waits::GROUP,
    &growth::GROUP,
    &transfer::GROUP,
    &vector::GROUP,
    &sparse::GROUP,
    &preconditioners::GROUP,
    &dense::GROUP,
    &algorithms::GROUP,
    &random::GROUP,
    &sorting::GROUP,
    &runner::GROUP,
];

fn main() -> std::process::ExitCode {
    harness::main(GROUPS)
}
