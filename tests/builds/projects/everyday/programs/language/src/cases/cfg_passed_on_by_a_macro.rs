macro_rules! either {
    ($condition:meta, $then:item $otherwise:item) => {
        #[cfg($condition)]
        $then
        #[cfg(not($condition))]
        $otherwise
    };
}
either! {
    unix,
    const PAGE: u64 = 111;
    const PAGE: u64 = 222;
}

macro_rules! holds {
    ($($condition:tt)*) => {
        cfg!($($condition)*)
    };
}

fn value(_: u32) -> u64 {
    PAGE + 1000 * u64::from(holds!(target_os = "linux"))
}
