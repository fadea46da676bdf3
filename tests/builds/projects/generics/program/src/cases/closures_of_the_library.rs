use warplend::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Range {
    low: i32,
    high: i32,
}

pub fn run() {
    let stream = Device::auto().unwrap().stream().unwrap();
    assert_eq!(algorithms::squares(&stream, 4).unwrap(), [0, 1, 4, 9]);

    let ranges: Vec<_> = (0..100).map(|i| Range { low: 40 - i, high: i * 37 % 100 }).collect();
    let (empty, limit) = (Range { low: i32::MAX, high: i32::MIN }, 90);
    let hull = closure!(|a: Range, b: Range| Range {
        low: a.low.min(b.low),
        high: a.high.max(b.high).min(limit),
    });
    let all = algorithms::reduce(&stream, &ranges, empty, hull).unwrap();
    assert_eq!(all, Range { low: -59, high: 90 });
}
