macro_rules! square {
    ($x:expr) => {
        $x * $x
    };
}

fn value(i: u32) -> u64 {
    u64::from((4. ..=100.).contains(&square!(f64::from(i)))) + (1. ..2.).end as u64
}
