//! Messages between two ranks, and how a communicator is made.

use std::mem::forget;

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_mpi::mpi::Threading;
use warplend_mpi::mpi::topology::{Color, SimpleCommunicator};
use warplend_mpi::mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, Source};
use warplend_mpi::{Communicator, Reduction};

use crate::launch::{BOTH, THREADED, add, expect_error, in_job, neighbours, on_ranks, payload};

#[test]
fn buffers_views_and_scalars_go_round_a_ring() {
    let levels =
        [Threading::Single, Threading::Serialized, Threading::Funneled, Threading::Multiple];
    on_ranks(&[1, 2, 3, 4], &levels, |ranks, stream| {
        let (before, after) = neighbours(ranks);
        // The last takes two calls of MPI.
        for len in [0, 1, 1000, (4 << 20) + 5] {
            let from = stream.buffer_from(payload(ranks.rank(), len))?;
            let mut to = stream.zeros::<u32>(len + 2)?;
            ranks.send(&from, after)?;
            drop(from);
            ranks.receive(&mut to.view_mut(1..=len), before)?;
            let got = to.to_vec()?;
            assert!(got[1..=len] == payload(before, len) && got[0] == 0 && got[len + 1] == 0);
        }
        let mut scalar = stream.scalar([ranks.rank() as u8; 3])?;
        ranks.send(&scalar, after)?;
        ranks.receive(&mut scalar, before)?;
        assert_eq!(scalar.get()?, [before as u8; 3]);
        ranks.synchronize()
    });
}

#[test]
fn messages_are_ordered_with_kernels_also_if_their_completions_are_leaked() {
    on_ranks(&[3, 2], BOTH, |ranks, stream| {
        let (before, after) = neighbours(ranks);
        let (mut token, other) = (stream.buffer_from(&[ranks.rank() as u32; 5])?, stream.fork()?);
        let laps = 30;
        for lap in 0..laps * ranks.size() {
            add([stream, &other][lap % 2], 5, 10, &mut token)?;
            forget(ranks.send(&token, after)?);
            forget(ranks.receive(&mut token, before)?);
        }
        assert_eq!(token.to_vec()?, [(ranks.rank() + 10 * laps * ranks.size()) as u32; 5]);
        // Neither the memory nor the communicator has an owner when MPI ends.
        forget(ranks.receive(&mut stream.zeros::<u32>(1 << 16)?, before)?);
        forget(ranks.send(&stream.zeros::<u32>(1 << 16)?, after)?);
        forget(ranks.clone());
        Ok(())
    });
}

#[test]
fn calls_return_at_once_and_hold_up_no_other_work() {
    on_ranks(&[2, 2], BOTH, |ranks, stream| {
        let (world, mut data) = (SimpleCommunicator::world(), stream.buffer_from(&[5u32; 4])?);
        if ranks.rank() == 1 {
            world.barrier();
            ranks.send(&stream.buffer_from(&[7u32; 4])?, 0)?;
            return ranks.all_reduce(&mut data, Reduction::Sum)?.wait();
        }
        let arrival = ranks.receive(&mut data, 1)?;
        add(stream, 4, 1, &mut data)?;
        let total = ranks.all_reduce(&mut data, Reduction::Sum)?;
        let other = ranks.device().stream()?;
        let mut unrelated = other.zeros(4)?;
        add(&other, 4, 3, &mut unrelated)?;
        assert_eq!(unrelated.to_vec()?, [3; 4]);
        assert!(!arrival.is_done() && !total.is_done());
        world.barrier();
        assert_eq!(data.to_vec()?, [13; 4]);
        Ok(())
    });
}

#[test]
fn an_exchange_swaps_faces_with_both_neighbours() {
    on_ranks(&[1, 2, 4], BOTH, |ranks, stream| {
        let (before, after) = neighbours(ranks);
        let (own, mut ghosts) = (stream.buffer_from(payload(ranks.rank(), 9))?, stream.zeros(5)?);
        let (below, above) = ghosts.split_at_mut(3);
        let sends = [(before, own.view(..2)), (after, own.view(6..))];
        ranks.exchange(sends, [(after, above), (before, below)])?.wait()?;
        assert_eq!(ghosts.to_vec()?, [&payload(before, 9)[6..], &payload(after, 2)].concat());
        Ok(())
    });
}

#[test]
fn an_exchange_does_not_wait_for_one_with_other_ranks() {
    on_ranks(&[3], THREADED, |ranks, stream| {
        let (own, mut got) = (stream.scalar(ranks.rank())?, stream.scalar(9)?);
        if ranks.rank() == 0 {
            ranks.exchange([], [(1, got.as_view_mut())])?;
            ranks.exchange([(2, own.as_view())], [])?.wait()?;
            ranks.send(&own, 1)?;
        } else {
            ranks.receive(&mut got, 0)?.wait()?;
        }
        if ranks.rank() == 1 {
            ranks.send(&own, 0)?;
        }
        assert_eq!(got.get()?, usize::from(ranks.rank() == 0));
        Ok(())
    });
}

#[test]
fn messages_move_during_a_long_upload_and_while_a_communicator_is_made() {
    on_ranks(&[2], &[Threading::Funneled], |ranks, stream| {
        let (peer, mut number) = (1 - ranks.rank(), stream.scalar(ranks.rank() as u32)?);
        ranks.send(&number, peer)?;
        ranks.receive(&mut number, peer)?;
        add(stream, 1, 10, &mut number)?;
        stream.upload(&vec![1u8; 130 << 20], &mut stream.scratch(130 << 20)?)?.wait()?;
        match ranks.rank() {
            0 => _ = ranks.send(&number, 1)?,
            _ => ranks.receive(&mut number, 0)?.wait()?,
        }
        Communicator::new(&SimpleCommunicator::world())?;
        assert_eq!(number.get()?, 11);
        Ok(())
    });
}

#[test]
fn it_takes_the_users_communicator_and_leaves_its_messages_alone() {
    in_job(&[4], THREADED, || {
        let world = SimpleCommunicator::world();
        let half = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
        // The two of a half are on different kinds of device, if there is a GPU.
        let device = if half.rank() == 0 { Device::auto()? } else { Device::cpu() };
        let (ranks, stream) = (Communicator::on_device(&half, &device)?, device.stream()?);
        assert_eq!((ranks.rank(), ranks.size()), (world.rank() as usize / 2, 2));
        let mut number = stream.scalar(world.rank())?;
        let peer = 1 - ranks.rank();
        ranks.send(&number, peer)?;
        ranks.receive(&mut number, peer)?;
        match ranks.rank() {
            0 => half.process_at_rank(1).send(&77u8),
            _ => assert_eq!(half.any_process().receive::<u8>().0, 77),
        }
        assert_eq!(number.get()?, world.rank() ^ 2);
        Ok(())
    });
}

#[test]
fn a_thread_that_mpi_forbids_is_refused() {
    in_job(&[2], &[Threading::Funneled], || {
        let from_another = || Communicator::new(&SimpleCommunicator::world()).map(drop);
        let refused: Result<()> = std::thread::spawn(from_another).join().unwrap();
        expect_error(refused, ErrorKind::Unsupported, &["Funneled", "Threading::Multiple"]);
        Ok(())
    });
}
