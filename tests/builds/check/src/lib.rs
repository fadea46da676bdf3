//! Lets a test project compare its kernels with its host code.
//!
//! Each kernel runs twice: its PTX under the simulator, and then on `Device::auto()`. So the same
//! program finds wrong PTX on a machine with no GPU, and tests a GPU on a machine with no Rust.

mod argument;
mod comparison;
mod panics;

use std::io::Write;
use std::process::ExitCode;

pub use argument::Argument;
pub use comparison::{Ending, LEN, compare};

/// Checks that a kernel fills its last parameter with `host(0)`, `host(1)` and so on, or else panics
/// as `host` does. Gives the [`Ending`].
///
/// The kernel's other arguments follow, each as `value = x` or `slice = &x[..]`.
#[macro_export]
macro_rules! compare {
    ($kernel:path, $host:expr $(, $kind:ident = $argument:expr)*) => {
        $crate::compare(
            $host,
            &[$($crate::Argument::$kind($argument)),*],
            |queue, shape, out| $kernel(queue, shape, $($argument,)* out).map(drop),
            |queue, shape, out| $kernel(queue, shape, $($argument,)* out)?.wait(),
        )
    };
}

/// Runs each case, and prints a line for it: `case NAME: ok`, or what went wrong in place of `ok`.
pub fn run(cases: &[(&str, fn())]) -> ExitCode {
    panics::record();
    let mut status = ExitCode::SUCCESS;
    for &(name, case) in cases {
        let verdict = panics::catch(case).map_or_else(
            |panic| {
                status = ExitCode::FAILURE;
                panic.message.replace('\n', " ")
            },
            |()| "ok".to_owned(),
        );
        // A test's harness would capture `println!`.
        writeln!(std::io::stdout(), "case {name}: {verdict}").expect("standard output is open");
    }
    status
}
