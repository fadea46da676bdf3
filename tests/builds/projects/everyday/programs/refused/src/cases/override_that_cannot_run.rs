//! The trait's default must not stand in for it.
//!
//! Chain: fill, value, entropy

trait Source {
    fn entropy(&self) -> u64 {
        111
    }
}

struct Process;

impl Source for Process {
    fn entropy(&self) -> u64 {
        std::os::unix::process::parent_id().into() // The culprit of override_that_cannot_run.
    }
}

fn value(i: u32) -> u64 {
    Process.entropy() + u64::from(i)
}
