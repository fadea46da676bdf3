//! A ring of pending downloads: the host reads one frame while the device makes the next ones.

use std::collections::VecDeque;

use warplend::prelude::*;

#[kernel]
fn render(t: Thread, number: u32, frame: Disjoint<u32>) {
    frame.each(t).for_each(|(_, pixel)| *pixel = number);
}

fn main() -> warplend::Result<()> {
    let (stream, n) = (Device::auto()?.stream()?, 1 << 16);
    let (mut frame, mut ring, mut seen) =
        (stream.zeros(n)?, VecDeque::<Completion<'static, Pinned<u32>>>::new(), Vec::new());
    for number in 0..10 {
        let host = match ring.pop_front_if(|_| number >= 3) {
            Some(oldest) => oldest.wait().inspect(|pixels| seen.push(pixels[0]))?,
            None => stream.device().pinned(n)?,
        };
        render(&stream, n, number, &mut frame)?;
        ring.push_back(stream.download(&frame, host)?);
    }
    for pending in ring {
        seen.push(pending.wait()?[0]);
    }
    assert!(seen.iter().copied().eq(0..10));
    println!("saw frames {seen:?}");
    Ok(())
}
