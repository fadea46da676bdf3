use warplend::prelude::*;

pub fn run() {
    let table = [1u32; 63];
    let f = closure!(|i: u32| {
        let index = i as usize;
        table[index] + 1
    });
    assert_eq!(check::compare!(algorithms::tabulate, f, value = f), check::Ending::Panicked);
}
