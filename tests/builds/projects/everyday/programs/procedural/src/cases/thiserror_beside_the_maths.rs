#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0} is odd")]
    Odd(u32),
    #[error(transparent)]
    Range(#[from] std::num::TryFromIntError),
}

fn half(x: u32) -> Result<u8, Failure> {
    if x % 2 == 1 { Err(Failure::Odd(x)) } else { Ok(u8::try_from(x / 2)?) }
}

fn value(i: u32) -> u64 {
    match half(i * 13) {
        Ok(half) => half.into(),
        Err(Failure::Odd(x)) => u64::from(x) + 1000,
        Err(Failure::Range(_)) => 9999,
    }
}
