//! The changes to a function. Each leaves valid IR, but may leave dead code for LLVM to remove.

mod address_spaces;
mod back_edges;
mod check_groups;
mod copies;
mod counters;
mod failures;
mod fast_loops;
mod full_unrolling;
mod latches;
mod loop_plan;
mod narrowing;
mod quick_tests;
mod replay;
mod tables;

pub use address_spaces::name_address_spaces;
pub use back_edges::simplify_back_edges;
pub use check_groups::merge_checks;
pub use copies::widen_copies;
pub use counters::merge_counters;
pub use failures::{RECORD, RECORD_NUMBERS, report_in_place, separate_failures};
pub use fast_loops::add_fast_loops;
pub use full_unrolling::loops_to_unroll;
pub use latches::join_back_edges;
pub use narrowing::narrow;
pub use replay::failure_path;
pub use tables::read_tables_in_place;
