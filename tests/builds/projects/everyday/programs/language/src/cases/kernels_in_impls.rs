use warplend::prelude::*;

struct Solver;

impl Solver {
    const GAIN: u32 = 3;

    #[kernel]
    fn scale(t: Thread, out: Disjoint<u32>) {
        out.each(t).for_each(|(i, out)| *out = i as u32 * Solver::GAIN);
    }
}

struct Smoother {
    stream: Stream,
}

impl Smoother {
    fn weight(i: u32) -> u32 {
        i + 9
    }

    #[kernel]
    fn scale(t: Thread, out: Disjoint<u32>) {
        out.each(t).for_each(|(i, out)| *out = Smoother::weight(i as u32));
    }
}

pub fn run() {
    assert_eq!(check::compare!(Solver::scale, |i| i * Solver::GAIN), check::Ending::Returned);
    assert_eq!(check::compare!(Smoother::scale, Smoother::weight), check::Ending::Returned);
}
