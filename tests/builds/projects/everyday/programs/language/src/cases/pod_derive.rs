use warplend::prelude::*;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Hit {
    x: f32,
    charge: f32,
}

fn hit(i: u32) -> Hit {
    Hit { x: i as f32, ..Zeroable::zeroed() }
}

#[kernel]
fn hits(t: Thread, out: Disjoint<Hit>) {
    out.each(t).for_each(|(i, out)| *out = hit(i as u32));
}

pub fn run() {
    assert_eq!(check::compare!(hits, hit), check::Ending::Returned);
}
