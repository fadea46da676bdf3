//! Futures and callbacks.

use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, stall, stream};

use crate::kernels::{count_up, fail, payload};

pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (waker, mut future) =
        (Waker::from(Arc::new(Unpark(thread::current()))), std::pin::pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

async fn succeed_then_fail(seed: u32) -> Result<()> {
    let stream = stream();
    let mut y = vec![0; 100];
    stall(&stream).end_soon();
    count_up(&stream, 100, seed, &mut y)?.await?;
    assert_eq!((y[99], stream.read(&stream.scalar(seed)?)?.await?), (seed + 99, seed));
    stall(&stream).end_soon();
    expect_error(fail(&stream, 100, &mut y)?.await, ErrorKind::KernelPanic, &["planted"]);
    Ok(())
}

#[test]
fn a_minimal_executor_is_woken_on_success_and_on_failure() -> Result<()> {
    block_on(succeed_then_fail(1))
}

#[test]
fn tokio_is_woken_on_success_and_on_failure() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    let tasks: Vec<_> = (0..4).map(|seed| runtime.spawn(succeed_then_fail(seed))).collect();
    tasks.into_iter().try_for_each(|task| runtime.block_on(task).unwrap())
}

#[test]
fn callbacks_fire_on_success_and_on_failure_and_survive_a_panic() -> Result<()> {
    let stream = stream();
    let (sender, receiver) = mpsc::channel();
    let (mut y, held) = (stream.buffer_from(payload(1, 9))?, stall(&stream));
    stream.fill(&mut stream.zeros(1)?, 1u32)?.on_done(|_| panic!("a careless callback"));
    for _ in 0..2 {
        let sender = sender.clone();
        stream.download(&y, vec![0; 9])?.on_done(move |outcome| sender.send(outcome).unwrap());
        std::mem::forget(fail(&stream, 9, &mut y)?);
    }
    drop(held);
    assert_eq!(receiver.recv().unwrap()?, payload(1, 9));
    expect_error(receiver.recv().unwrap(), ErrorKind::KernelPanic, &["planted"]);
    Ok(())
}
