//! Runs the tasks that talk to MPI, on a thread that MPI allows.
//!
//! With `MPI_THREAD_MULTIPLE` that is a thread of its own. Below that it is the user's, whenever
//! that makes a call here or waits for the device. Tasks are polled in a loop, so they need no
//! waker.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{c_int, c_void};
use std::pin::{Pin, pin};
use std::sync::mpsc::{self, TryRecvError};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use mpi::topology::Communicator;
use mpi::{Threading, ffi};
use warplend::{Error, ErrorKind, Result};

use crate::wire;

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Tasks with the same key run one after another. The first part numbers the communicator.
pub type Key = (usize, Lane);

/// A sequence of tasks that keeps its order: the messages to or from one rank, for example.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    To(usize, Route),
    From(usize, Route),
    Collectives,
    Refusals,
}

/// Messages match only those of their own route.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    User,
    Halos,
}

impl Lane {
    pub fn peer(self) -> usize {
        let (Self::To(peer, _) | Self::From(peer, _)) = self else {
            unreachable!("a message has a peer")
        };
        peer
    }
}

/// New tasks wait here, so that a caller is not held up by a poll.
struct Inbox {
    tasks: Vec<(Key, Task)>,
    /// Each closes a communicator that is still open.
    closers: BTreeMap<usize, Box<dyn FnOnce() + Send>>,
    is_finalised: bool,
}

static INBOX: Mutex<Inbox> =
    Mutex::new(Inbox { tasks: Vec::new(), closers: BTreeMap::new(), is_finalised: false });
static NEWS: Condvar = Condvar::new();
/// Whoever holds it may call MPI.
static QUEUES: Mutex<BTreeMap<Key, VecDeque<Task>>> = Mutex::new(BTreeMap::new());
static HAS_THREAD: OnceLock<bool> = OnceLock::new();

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn finalised() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "MPI has been finalised: keep its `Universe` until the last message",
    )
}

/// Lets the calling thread use the engine, and runs `set_up`, which may make collective calls on
/// `ranks`.
pub fn enter<R>(ranks: &impl Communicator, set_up: impl FnOnce() -> Result<R>) -> Result<R> {
    if !mpi::environment::is_initialized() || mpi::environment::is_finalized() {
        return Err(finalised());
    }
    let level = mpi::environment::threading_support();
    let mut is_main = 0;
    // SAFETY: any thread may ask.
    unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
    if level < Threading::Serialized && is_main == 0 {
        return Err(Error::new(
            ErrorKind::Unsupported,
            format!(
                "MPI has the thread level {level:?}, so only the thread that started it can have a \
                 communicator: use that thread, or start MPI with `Threading::Multiple`"
            ),
        ));
    }
    let sole_caller = || (level < Threading::Multiple).then(|| lock(&QUEUES));
    let has_thread = *HAS_THREAD.get_or_init(|| {
        let _turn = sole_caller();
        watch_for_the_end();
        if level == Threading::Multiple {
            let builder = thread::Builder::new().name("warplend-mpi".into());
            builder.spawn(serve).expect("the system can start a thread");
        }
        level == Threading::Multiple
    });
    if !has_thread {
        warplend::raw::call_while_held(help);
    }
    // Another rank may need this one's earlier messages before it gets here.
    let mut barrier = pin!(async { wire::barrier(ranks).await });
    let since = Instant::now();
    loop {
        let turn = sole_caller();
        if barrier.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            return set_up();
        }
        drop(turn);
        help_and_pause(since);
    }
}

/// Has `close` called when MPI is finalised, unless [`close`](fn@close) has done so before.
pub fn keep_closer(communicator: usize, close: impl FnOnce() + Send + 'static) {
    lock(&INBOX).closers.insert(communicator, Box::new(close));
}

/// Calls the closers of the chosen communicators, each only once. Gives whether any other is open.
pub fn close(is_chosen: impl Fn(usize) -> bool) -> bool {
    // Finalising must not overtake a closer that another thread has taken.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    let chosen: Vec<_> = lock(&INBOX).closers.extract_if(.., |&it, _| is_chosen(it)).collect();
    chosen.into_iter().for_each(|(_, close)| close());
    !lock(&INBOX).closers.is_empty()
}

pub fn submit(key: Key, task: impl Future<Output = ()> + Send + 'static) -> Result<()> {
    let inbox = lock(&INBOX);
    if inbox.is_finalised {
        return Err(finalised());
    }
    push(inbox, key, Box::pin(task));
    Ok(())
}

/// For a closer's tasks, which are taken also while MPI is being finalised.
pub fn submit_last(key: Key, task: impl Future<Output = ()> + Send + 'static) {
    push(lock(&INBOX), key, Box::pin(task));
}

fn push(mut inbox: MutexGuard<'_, Inbox>, key: Key, task: Task) {
    inbox.tasks.push((key, task));
    drop(inbox);
    NEWS.notify_one();
    help();
}

/// Where a task leaves its outcome for the thread that queued it.
pub struct Receipt<T>(mpsc::Receiver<Result<T>>);

impl<T> Receipt<T> {
    pub fn new() -> (mpsc::Sender<Result<T>>, Self) {
        let (sender, receiver) = mpsc::channel();
        (sender, Self(receiver))
    }

    pub fn wait(self) -> Result<T> {
        let since = Instant::now();
        loop {
            match self.0.try_recv() {
                Ok(outcome) => return outcome.map_err(warplend::raw::tell),
                Err(TryRecvError::Disconnected) => return Err(finalised()),
                Err(TryRecvError::Empty) => help_and_pause(since),
            }
        }
    }
}

/// Waits until `is_ready` says so, which a task or the device brings about.
pub async fn until(mut is_ready: impl FnMut() -> bool) {
    std::future::poll_fn(|_| if is_ready() { Poll::Ready(()) } else { Poll::Pending }).await;
}

/// Polls once, if no thread of the engine's does.
fn help() {
    // A task's own poll of the device comes back here, and finds the lock taken.
    if HAS_THREAD.get() == Some(&false)
        && let Ok(mut queues) = QUEUES.try_lock()
    {
        poll(&mut queues);
    }
}

pub fn help_and_pause(since: Instant) {
    help();
    pause(since);
}

/// Waking from a sleep takes longer than a short message, so it sleeps only in a long wait.
fn pause(since: Instant) {
    match since.elapsed() {
        waited if waited < Duration::from_millis(2) => thread::yield_now(),
        waited => thread::sleep((waited / 128).min(Duration::from_micros(500))),
    }
}

/// Gives whether any task came or ended.
fn poll(queues: &mut BTreeMap<Key, VecDeque<Task>>) -> bool {
    let new = std::mem::take(&mut lock(&INBOX).tasks);
    let mut has_news = !new.is_empty();
    new.into_iter().for_each(|(key, task)| queues.entry(key).or_default().push_back(task));
    let context = &mut Context::from_waker(Waker::noop());
    queues.retain(|_, queue| {
        while queue.pop_front_if(|task| task.as_mut().poll(context).is_ready()).is_some() {
            has_news = true;
        }
        !queue.is_empty()
    });
    has_news
}

fn serve() {
    let mut since = Instant::now();
    loop {
        let mut queues = lock(&QUEUES);
        if poll(&mut queues) {
            since = Instant::now();
        }
        let is_idle = queues.is_empty();
        drop(queues);
        if is_idle && since.elapsed() > Duration::from_micros(200) {
            let waiting = |inbox: &mut Inbox| inbox.tasks.is_empty() && !inbox.is_finalised;
            let inbox =
                NEWS.wait_while(lock(&INBOX), waiting).unwrap_or_else(PoisonError::into_inner);
            if inbox.is_finalised {
                return;
            }
        }
        pause(since);
    }
}

/// MPI deletes the attributes of `MPI_COMM_SELF` first when it is finalised. That is the last
/// chance to end the tasks, also those of a communicator that was leaked.
fn watch_for_the_end() {
    type Pointer = *mut c_void;
    extern "C" fn never_copy(
        _: ffi::MPI_Comm,
        _: c_int,
        _: Pointer,
        _: Pointer,
        _: Pointer,
        copies: *mut c_int,
    ) -> c_int {
        // SAFETY: MPI passes a place for the answer.
        unsafe { *copies = 0 };
        0
    }
    extern "C" fn finish(_: ffi::MPI_Comm, _: c_int, _: Pointer, _: Pointer) -> c_int {
        lock(&INBOX).is_finalised = true;
        NEWS.notify_one();
        close(|_| true);
        let mut queues = lock(&QUEUES);
        let since = Instant::now();
        while poll(&mut queues) || !queues.is_empty() {
            pause(since);
        }
        0
    }
    let mut key = 0;
    // SAFETY: the functions have MPI's signatures, and use no state of the attribute.
    unsafe {
        ffi::MPI_Comm_create_keyval(Some(never_copy), Some(finish), &mut key, ptr::null_mut());
        ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, ptr::null_mut());
    }
}
