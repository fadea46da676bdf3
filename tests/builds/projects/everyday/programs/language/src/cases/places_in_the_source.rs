fn checksum(text: &str) -> u64 {
    text.bytes().map(u64::from).sum()
}

// This comment counts towards the line.

fn value(i: u32) -> u64 {
    match i % 4 {
        0 => line!().into(),
        1 => column!().into(),
        2 => checksum(module_path!()),
        _ => checksum(file!()),
    }
}
