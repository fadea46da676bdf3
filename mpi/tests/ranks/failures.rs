//! What goes wrong on one rank reaches all that depend on it, and none hangs.

use warplend::ErrorKind;
use warplend::prelude::*;
use warplend_mpi::mpi::topology::SimpleCommunicator;
use warplend_mpi::mpi::traits::Communicator as _;
use warplend_mpi::{Communicator, Halo, Partition, Reduction};

use crate::launch::{BOTH, add, expect_error, fail, in_job, on_ranks, outcome};

const INVALID: ErrorKind = ErrorKind::InvalidInput;

#[track_caller]
pub fn assert_usable(ranks: &Communicator) {
    let mut one = ranks.device().stream().unwrap().scalar(1u64).unwrap();
    ranks.all_reduce(&mut one, Reduction::Sum).unwrap().wait().unwrap();
    assert_eq!(one.get().unwrap(), ranks.size() as u64);
}

#[test]
fn ranks_that_disagree_all_get_an_error() {
    on_ranks(&[3, 2], BOTH, |ranks, stream| {
        let (rank, is_odd) = (ranks.rank(), ranks.rank() == 1);
        let values = |len| stream.zeros::<u32>(len).unwrap();
        for [usual, odd] in [[3, 4], [3, 400], [500, 400]] {
            let mut own = values(if is_odd { odd } else { usual });
            let sum = outcome(ranks.all_reduce(&mut own, Reduction::Sum));
            expect_error(sum, INVALID, &[&format!("{usual} u32"), &format!("{odd} u32")]);
            expect_error(own.to_vec(), INVALID, &["disagree"]);
        }
        let reduction = if is_odd { Reduction::Max } else { Reduction::Sum };
        expect_error(
            outcome(ranks.all_reduce(&mut values(2), reduction)),
            INVALID,
            &["Max", "Sum"],
        );
        expect_error(outcome(ranks.broadcast(&mut values(2), rank)), INVALID, &["from rank 0"]);
        let root = if is_odd { 9 } else { 0 };
        expect_error(outcome(ranks.broadcast(&mut values(2), root)), INVALID, &["no rank 9"]);
        let gathered = outcome(ranks.all_gather(&values(2), &mut values(5)));
        expect_error(gathered, INVALID, &["its output has 5"]);
        let mixed = match is_odd {
            true => ranks.broadcast(&mut values(2), 0),
            false => ranks.all_reduce(&mut values(2), Reduction::Sum),
        };
        expect_error(outcome(mixed), INVALID, &["`broadcast`", "`all_reduce`"]);

        match rank {
            0 => _ = expect_error(outcome(ranks.send(&values(3), 1)), INVALID, &["of 3", "of 4"]),
            1 => {
                _ = expect_error(
                    outcome(ranks.receive(&mut values(4), 0)),
                    INVALID,
                    &["of 3", "of 4"],
                )
            }
            _ => _ = expect_error(ranks.send(&values(3), 3), INVALID, &["no rank 3"]),
        }
        expect_error(Partition::even(ranks, 10 + usize::from(is_odd)), INVALID, &["11", "10"]);
        let astray = if is_odd { ranks.agree(Ok(())) } else { Partition::even(ranks, 4).map(drop) };
        expect_error(astray, INVALID, &["`agree`", "`Partition::even`"]);
        let (sent, mut room) = (values(1), values(1));
        let swap = match rank {
            0 => ranks.exchange([(1, sent.as_view()), (7, sent.as_view())], []),
            1 => ranks.exchange([], [(0, room.as_view_mut())]),
            _ => ranks.send(&sent, 7),
        };
        expect_error(outcome(swap), INVALID, &["no rank 7"]);
        let too_many = Partition::from_owned(ranks, if is_odd { 1 << 31 } else { 1 });
        expect_error(too_many, INVALID, &["2147483647", "more ranks"]);
        let partition = Partition::even(ranks, 10)?;
        let ghosts = if is_odd { [3, 10] } else { [3, 4] };
        expect_error(Halo::new(stream, &partition, &ghosts), INVALID, &["no row 10"]);
        assert_usable(ranks);
        ranks.synchronize()
    });
}

#[test]
fn a_kernel_panic_reaches_the_ranks_that_depend_on_it_and_no_other() {
    on_ranks(&[4, 4], BOTH, |ranks, stream| {
        let (rank, mut data) = (ranks.rank(), stream.zeros::<u32>(4)?);
        match rank {
            0 => _ = fail::<u32>(stream, 4, &mut data)?,
            1 | 2 => _ = ranks.receive(&mut data, rank - 1)?,
            _ => {}
        }
        add(stream, 4, 1, &mut data)?;
        if rank < 2 {
            ranks.send(&data, rank + 1)?;
        }
        let parts: &[_] = if rank == 0 { &["planted"] } else { &["planted", "on rank 0"] };
        match rank {
            3 => assert_eq!(data.to_vec()?, [1; 4]),
            _ => _ = expect_error(data.to_vec(), ErrorKind::KernelPanic, parts),
        }
        let sum = outcome(ranks.all_reduce(&mut data, Reduction::Sum));
        expect_error(sum, ErrorKind::KernelPanic, parts);
        assert_usable(ranks);
        Ok(())
    });
}

#[test]
fn a_cancellation_reaches_every_rank() {
    on_ranks(&[3], BOTH, |ranks, stream| {
        let (token, mut data) = (ranks.device().cancel_token()?, stream.zeros(300)?);
        if ranks.rank() == 2 {
            token.cancel();
        }
        add(&stream.cancellable(&token), 300, 1, &mut data)?;
        expect_error(
            outcome(ranks.all_reduce(&mut data, Reduction::Sum)),
            ErrorKind::Cancelled,
            &[],
        );
        assert_usable(ranks);
        Ok(())
    });
}

#[test]
fn a_lack_of_memory_reaches_every_rank() {
    on_ranks(&[3, 2], BOTH, |ranks, stream| {
        let (rank, len) = (ranks.rank(), 1 << 20);
        let (mut data, mut more) = (stream.zeros::<u32>(len)?, stream.zeros::<u32>(len)?);
        if rank == 1 {
            ranks.device().set_pinned_limit(1 << 20);
        }
        let sum = outcome(ranks.all_reduce(&mut data, Reduction::Sum));
        expect_error(sum, ErrorKind::OutOfMemory, if rank == 1 { &[] } else { &["on rank 1"] });
        if rank < 2 {
            let own = stream.zeros(len)?;
            let swap =
                ranks.exchange([(1 - rank, own.as_view())], [(1 - rank, more.as_view_mut())]);
            expect_error(outcome(swap), ErrorKind::OutOfMemory, &[]);
        }
        let huge = stream.zeros::<u8>(if rank == 1 { 1 << 50 } else { 1 });
        expect_error(ranks.agree(huge), ErrorKind::OutOfMemory, &[]);
        assert_usable(ranks);
        Ok(())
    });
}

#[test]
fn a_rank_that_returns_early_leaves_no_other_waiting() {
    in_job(&[3, 3], BOTH, || {
        let world = SimpleCommunicator::world();
        let ranks = Communicator::new(&world)?;
        if world.rank() == 1 {
            return Ok(());
        }
        let stream = ranks.device().stream()?;
        let (gone, parts) = (ErrorKind::Cancelled, ["rank 1 has dropped its communicator"]);
        expect_error(outcome(ranks.receive(&mut stream.scalar(0)?, 1)), gone, &parts);
        expect_error(outcome(ranks.send(&stream.scalar(0)?, 1)), gone, &parts);
        expect_error(
            outcome(ranks.all_reduce(&mut stream.scalar(0)?, Reduction::Sum)),
            gone,
            &parts,
        );
        // The others can still talk.
        let (peer, mut number) = (2 - ranks.rank(), stream.scalar(ranks.rank())?);
        ranks.send(&number, peer)?;
        ranks.receive(&mut number, peer)?;
        assert_eq!(number.get()?, peer);
        Ok(())
    });
}

#[test]
fn an_early_return_does_not_wait_in_one_communicator_while_it_is_awaited_in_another() {
    in_job(&[2, 2], BOTH, || {
        let world = SimpleCommunicator::world();
        let (first, second) = (Communicator::new(&world)?, Communicator::new(&world)?);
        let stream = first.device().stream()?;
        second.receive(&mut stream.scalar(0)?, 1 - first.rank())?;
        if first.rank() == 0 {
            let sum = outcome(first.all_reduce(&mut stream.scalar(0)?, Reduction::Sum));
            expect_error(sum, ErrorKind::Cancelled, &["rank 1 has dropped"]);
        }
        Ok(())
    });
}
