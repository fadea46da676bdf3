struct Cell {
    mass: u32,
    #[cfg(unix)]
    heat: u32,
    #[cfg(windows)]
    handle: u64,
}

fn value(i: u32) -> u64 {
    let mut total = size_of::<Cell>() as u64;
    #[cfg(target_family = "unix")]
    {
        total += 100;
    }
    match i {
        #[cfg(panic = "unwind")]
        0..10 => total * 2,
        _ => total,
    }
}
