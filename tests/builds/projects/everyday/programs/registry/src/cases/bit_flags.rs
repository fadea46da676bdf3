bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Sides: u32 {
        const LEFT = 1;
        const RIGHT = 2;
        const TOP = 8;
    }
}

fn value(i: u32) -> u64 {
    let sides = Sides::from_bits_truncate(i) ^ Sides::TOP;
    u64::from(sides.bits()) + 100 * sides.iter().count() as u64
}
