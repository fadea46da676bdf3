//! A rank that has dropped its communicator tells all that still wait for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::agreement::vote;
use super::pair::{is_called, shake_hands};
use super::{Call, Link, Operation};
use crate::engine::{self, Lane, Route, lock, until};

pub fn leave(link: Arc<Link>) {
    let have_all_left = Arc::new(AtomicBool::new(false));
    let own = Arc::clone(&link);
    let flag = Arc::clone(&have_all_left);
    engine::submit_last((link.number, Lane::Collectives), async move {
        vote_until_all_have_left(&own).await;
        flag.store(true, Relaxed);
    });
    engine::submit_last((link.number, Lane::Refusals), async move {
        refuse_messages(&link, &have_all_left).await;
        // SAFETY: no task is left, and there is no communicator to make another.
        unsafe { link.wire.free() };
    });
}

async fn vote_until_all_have_left(link: &Link) {
    loop {
        let is_idle = lock(&link.unfinished).is_empty();
        let call = Call::plain(if is_idle { Operation::Left } else { Operation::Leaving });
        if vote(link.wire, call, Ok(&[])).await.0.least.call.is(Operation::Left) {
            return;
        }
        // With one rank the vote never waits, and the tasks that it is about need their turn.
        let mut has_waited = false;
        until(|| std::mem::replace(&mut has_waited, true)).await;
    }
}

async fn refuse_messages(link: &Link, have_all_left: &AtomicBool) {
    let wire = link.wire;
    let unanswered = || {
        let of_peer =
            |peer| [Route::User, Route::Halos].map(|it| [Lane::From(peer, it), Lane::To(peer, it)]);
        let mut lanes = (0..wire.size).flat_map(of_peer).flatten();
        lanes.find(|lane| !lock(&link.unfinished).contains_key(lane) && is_called(wire, *lane))
    };
    loop {
        let mut found = None;
        until(|| {
            found = unanswered();
            found.is_some() || have_all_left.load(Relaxed)
        })
        .await;
        let Some(lane) = found else { return };
        let _ = shake_hands(wire, lane, Call::plain(Operation::Left), None).await;
    }
}
