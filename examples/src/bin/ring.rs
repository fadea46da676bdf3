//! Renders frames on the device, and reads each on the host while the next ones are made.
//!
//! It shows a download that owns its host memory. Its `Completion` borrows nothing, so it can stand
//! in a queue, and `wait` gives the memory back to be used again.
//!
//! Run it with `cargo run --release --bin ring`.

use std::collections::VecDeque;

use warplend::prelude::*;

const FRAMES: u32 = 10;
const PIXELS: usize = 1 << 16;
/// The most downloads that are pending at once.
const RING_LEN: usize = 3;

#[kernel]
fn render(t: Thread, number: u32, frame: Disjoint<u32>) {
    for (_, pixel) in frame.each(t) {
        *pixel = number;
    }
}

fn main() -> warplend::Result<()> {
    let stream = Device::auto()?.stream()?;
    let mut frame = stream.zeros(PIXELS)?;
    let mut ring: VecDeque<Completion<'static, Pinned<u32>>> = VecDeque::new();
    let mut seen = Vec::new();

    for number in 0..FRAMES {
        let host_pixels = if ring.len() < RING_LEN {
            // A GPU can copy into pinned memory directly, while the host does something else.
            stream.device().pinned(PIXELS)?
        } else {
            let oldest = ring.pop_front().expect("the ring is full");
            let pixels = oldest.wait()?;
            seen.push(pixels[0]);
            pixels
        };
        // One frame on the device is enough, since a launch waits for the download before it.
        render(&stream, PIXELS, number, &mut frame)?;
        ring.push_back(stream.download(&frame, host_pixels)?);
    }
    for pending in ring {
        let pixels = pending.wait()?;
        seen.push(pixels[0]);
    }

    assert_eq!(seen, Vec::from_iter(0..FRAMES));
    println!("saw frames {seen:?}");
    Ok(())
}
