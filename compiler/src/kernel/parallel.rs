//! Runs LLVM on all of the machine's cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::Error;

/// The stack of each worker. LLVM recurses deeply, and rustc gives it this much too.
const STACK_BYTES: usize = 16 << 20;

/// The results are in the order of the jobs. A panic is an error like any other.
pub fn in_parallel<J: Sync, T: Send>(
    jobs: &[J],
    work: impl Fn(&J) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        taken.map_while(|index| Some((index, work(jobs.get(index)?)))).collect::<Vec<_>>()
    };
    let workers = thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
    let finished: Vec<_> = thread::scope(|scope| {
        let start = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
        let handles: Vec<_> = (0..workers).map(start).collect();
        handles.into_iter().map(|handle| handle.map(|it| it.join())).collect()
    });
    let mut done = Vec::new();
    for outcome in finished {
        let outcome =
            outcome.map_err(|cause| Error::new(format!("no thread could be started: {cause}")))?;
        done.extend(outcome.map_err(|_| Error::new("it panicked; report this to warplend"))?);
    }
    done.sort_by_key(|it| it.0);
    done.into_iter().map(|it| it.1).collect()
}
