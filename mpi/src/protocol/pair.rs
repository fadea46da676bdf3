//! A message from one rank to another.

use std::ffi::c_int;

use warplend::{Error, Result};

use super::{Call, notice};
use crate::engine::Lane;
use crate::parcel::Parcel;
use crate::wire::{PIECE, Request, Wire};

const LIST: c_int = 0;

/// The tags of this side's call, of the other side's, and of the data.
fn tags(lane: Lane) -> [c_int; 3] {
    let (Lane::To(_, route) | Lane::From(_, route)) = lane else {
        unreachable!("a message has a route")
    };
    let [offer, demand, data] = [1, 2, 3].map(|tag| tag + 3 * route as c_int);
    if matches!(lane, Lane::To(..)) { [offer, demand, data] } else { [demand, offer, data] }
}

/// Whether the other side of a lane has sent a call that nothing has taken yet.
pub fn is_called(wire: Wire, lane: Lane) -> bool {
    wire.has_message(lane.peer(), tags(lane)[1])
}

/// Sends this side's call, and compares it with the other's.
pub async fn shake_hands(wire: Wire, lane: Lane, call: Call, failure: Option<Error>) -> Result<()> {
    let peer = lane.peer();
    let tags = tags(lane);
    let own = [bytemuck::bytes_of(&call), &notice::write(failure.as_ref(), wire.rank)].concat();
    let mut theirs = vec![0; size_of::<Call>() + notice::MOST_BYTES];
    let answer = wire.receive(&mut theirs, peer, tags[1]);
    wire.send(&own, peer, tags[0]).await;
    answer.await;
    let (their_call, their_notice) = theirs.split_at(size_of::<Call>());
    let their_call: Call = bytemuck::pod_read_unaligned(their_call);
    failure.map_or(Ok(()), Err).and(notice::read(their_notice))?;
    if call != their_call && !call.is_leaving() {
        return Err(Call::mismatch((wire.rank, call), (peer, their_call)));
    }
    Ok(())
}

async fn all(requests: Vec<Request<'_>>) {
    for request in requests {
        request.await;
    }
}

pub async fn send(wire: Wire, lane: Lane, call: Call, parcel: &Parcel) -> Result<()> {
    let to = lane.peer();
    let [.., tag] = tags(lane);
    shake_hands(wire, lane, call, parcel.failure.clone()).await?;
    let data = parcel.outgoing.bytes().await;
    let notice = notice::write(data.as_ref().err(), wire.rank);
    let pieces = data.iter().flat_map(|data| data.chunks(PIECE));
    let requests =
        [&notice[..]].into_iter().chain(pieces).map(|it| wire.send(it, to, tag)).collect();
    all(requests).await;
    data.map(drop)
}

pub async fn receive(wire: Wire, lane: Lane, call: Call, parcel: &mut Parcel) -> Result<()> {
    let from = lane.peer();
    let [.., tag] = tags(lane);
    shake_hands(wire, lane, call, parcel.failure.clone()).await?;
    let mut notice = vec![0; notice::MOST_BYTES];
    wire.receive(&mut notice, from, tag).await;
    notice::read(&notice)?;
    all(parcel.sides().1.chunks_mut(PIECE).map(|it| wire.receive(it, from, tag)).collect()).await;
    Ok(())
}

/// Gives each rank its list, and takes one from each. It is a part of a collective.
pub async fn swap_lists(wire: Wire, given: Vec<Vec<u32>>) -> Vec<Vec<u32>> {
    let lengths: Vec<_> = given.iter().map(|list| list.len() as u64).collect();
    let lengths = wire.all_to_all(&lengths).await;
    let mut taken: Vec<Vec<u32>> = lengths.iter().map(|&len| vec![0; len as usize]).collect();
    let mut requests = Vec::new();
    for (rank, (given, taken)) in given.iter().zip(&mut taken).enumerate() {
        let room = bytemuck::cast_slice_mut(taken).chunks_mut(PIECE);
        requests.extend(room.map(|piece| wire.receive(piece, rank, LIST)));
        requests
            .extend(bytemuck::cast_slice(given).chunks(PIECE).map(|it| wire.send(it, rank, LIST)));
    }
    all(requests).await;
    taken
}
