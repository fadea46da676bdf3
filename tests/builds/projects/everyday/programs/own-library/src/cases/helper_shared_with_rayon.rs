use rayon::prelude::*;

fn value(i: u32) -> u64 {
    (0..=u64::from(i)).map(|k| k * k).sum()
}

pub fn run() {
    let expected: Vec<_> = (0..check::LEN as u32).into_par_iter().map(value).collect();
    assert_eq!(check::compare!(fill, |i| expected[i as usize]), check::Ending::Returned);
}
