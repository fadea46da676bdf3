//! This may also work. It must not take the branch that the host does not.

fn value(_: u32) -> u64 {
    physics::path_separator().into()
}
