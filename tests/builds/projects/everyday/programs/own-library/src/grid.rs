pub fn neighbour(cells: &[u32], index: usize) -> u32 {
    cells[index + 1]
}

pub fn checked_depth(depth: u32) -> u32 {
    // The comment and the blank line below must count towards the line of the panic.

    assert!(depth != 40, "depth {depth} is not allowed");
    depth
}

#[track_caller]
pub fn require(condition: bool) {
    if !condition {
        panic!("a requirement failed");
    }
}
