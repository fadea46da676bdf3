//! The first program: `y += 3 * x`, on a GPU if there is one.

use warplend::prelude::*;

#[kernel]
fn saxpy(t: Thread, a: f32, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y.each(t) {
        *y += a * x[i];
    }
}

fn main() -> warplend::Result<()> {
    let device = Device::auto()?;
    let stream = device.stream()?;
    let x = vec![1.0; 1 << 20];
    let mut y = vec![2.0; 1 << 20];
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
