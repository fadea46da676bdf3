//! Computes `y += a * x` for a million numbers. Read this program first.
//!
//! It shows a kernel, its launch, and how the borrow checker guards memory that is in use. It runs
//! on a GPU if there is one, and else on the CPU.
//!
//! Run it with `cargo run --release --bin saxpy`.

use warplend::prelude::*;

/// Many threads run this function at once. All can read `x`, while `Disjoint` gives each thread
/// elements of `y` that no other gets, so they cannot race.
#[kernel]
fn saxpy(t: Thread, a: f32, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y.each(t) {
        *y += a * x[i];
    }
}

fn main() -> warplend::Result<()> {
    let device = Device::auto()?;
    // A stream is a queue of work for the device.
    let stream = device.stream()?;
    let x = vec![1.0; 1 << 20];
    let mut y = vec![2.0; 1 << 20];

    // In the place of `Thread`, the host passes a stream and a number of threads. The call queues
    // the uploads, the kernel and the download of `y`, and `done` borrows both vectors meanwhile.
    let done = saxpy(&stream, y.len(), 3.0, &x, &mut y)?;
    // drop(x);  error[E0505]: cannot move out of `x` because it is borrowed
    done.wait()?;
    assert_eq!(y[0], 5.0);

    println!("2 + 3 * 1 = {}, a million times over, on the {device}", y[0]);
    if let Some(reason) = device.why_cpu() {
        println!("No GPU was used: {reason}");
    }
    Ok(())
}
