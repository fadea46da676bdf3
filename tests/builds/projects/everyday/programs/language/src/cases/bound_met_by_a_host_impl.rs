//! Which method is called depends on an impl whose body the kernel never runs.

use std::fmt;

struct Probe<T>(T);

trait Printable {
    fn kind(&self) -> u64 {
        500
    }
}

trait Opaque {
    fn kind(&self) -> u64 {
        111
    }
}

impl<T: fmt::Display> Printable for Probe<T> {}

impl<T> Opaque for &Probe<T> {}

struct Report(u32);

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of process {}", self.0, std::os::unix::process::parent_id())
    }
}

fn value(i: u32) -> u64 {
    (&Probe(Report(i))).kind()
}
