//! Tokens skip queued launches, and stop running ones.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, stall, stream};

use crate::kernels::count_up;

#[kernel(block = 1)]
fn until_cancelled(t: Thread, _y: Cells<u32>) {
    while !t.is_cancelled() {
        t.spin();
    }
}

#[test]
fn a_token_skips_what_has_not_started() -> Result<()> {
    let stream = stream();
    let token = stream.device().cancel_token()?;
    let (mut a, mut b, mut c) = (stream.zeros(4)?, stream.zeros(4)?, stream.zeros(4)?);
    // Both kinds of launch load their code now, since loading would wait for the stall to end.
    count_up(&stream, 4, 0, &mut c)?;
    count_up(&stream.cancellable(&token), 4, 1, &mut a)?.wait()?;
    let held = stall(&stream);
    let (skipped, unaffected) =
        (count_up(&stream.cancellable(&token), 4, 2, &mut b)?, count_up(&stream, 4, 3, &mut c)?);
    token.cancel();
    drop(held);
    expect_error(skipped.wait(), ErrorKind::Cancelled, &["before it started"]);
    unaffected.wait()?;
    expect_error(b.to_vec(), ErrorKind::Cancelled, &["poisoned"]);
    assert_eq!((a.to_vec()?[0], c.to_vec()?[0]), (1, 3));
    Ok(())
}

#[test]
fn a_running_kernel_and_an_endless_loop_can_be_cancelled() -> Result<()> {
    let stream = stream();
    let (mut y, mut always) = (stream.zeros(4)?, stream.scalar(1)?);
    let endless = stream.record(|r| {
        r.repeat_while(&mut always, |r, _| count_up(r, 4, 0, write_only(&mut y)).map(drop))
    })?;
    for is_graph in [true, false] {
        let token = stream.device().cancel_token()?;
        let canceller = token.clone();
        std::thread::spawn(move || {
            (std::thread::sleep(std::time::Duration::from_millis(50)), canceller.cancel())
        });
        let queue = stream.cancellable(&token);
        let done = if is_graph {
            queue.replay(&endless)
        } else {
            until_cancelled(&queue, 1, write_only(&mut y))
        };
        expect_error(done?.wait(), ErrorKind::Cancelled, &[]);
    }
    Ok(())
}
