use warplend::prelude::*;

pub fn run() {
    // No path leads to it.
    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C)]
    struct Point {
        x: f32,
        y: f32,
    }

    // The compiler reorders these captures, and pads them.
    let (step, origin, flip) = (3u8, Point { x: 1.5, y: 2.0 }, Some(7u64));
    let point = closure!(|i: u32| Point {
        x: f32::from(step) * i as f32 + origin.x,
        y: flip.map_or(0.0, |it| (it ^ u64::from(i)) as f32),
    });
    let ending = check::compare!(algorithms::tabulate, point, value = point);
    assert_eq!(ending, check::Ending::Returned);
}
