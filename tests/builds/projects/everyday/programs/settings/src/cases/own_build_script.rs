mod generated {
    include!(concat!(env!("OUT_DIR"), "/polynomial.rs"));
}

#[cfg(stencil = "wide")]
const POINTS: u64 = 9;
#[cfg(not(stencil = "wide"))]
const POINTS: u64 = 5;

fn value(i: u32) -> u64 {
    let name = option_env!("BUILD_NAME").unwrap_or("none").as_bytes();
    generated::polynomial(i.into()) * POINTS + u64::from(name[i as usize % name.len()])
}
