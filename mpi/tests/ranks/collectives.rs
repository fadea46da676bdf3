//! All-reduce, broadcast and all-gather.

use std::fmt::Debug;

use warplend::Result;
use warplend::prelude::*;
use warplend_mpi::{Communicator, Reducible, Reduction};

use crate::launch::{BOTH, on_ranks, payload};

fn check_reductions<T: Reducible + From<u16> + PartialEq + Debug>(
    ranks: &Communicator,
    stream: &Stream,
) -> Result<()> {
    let element = |rank: usize, i: usize| ((rank * 37 + i * 11) % 101) as u16;
    // Up to 256 bytes travel another way.
    for len in [0, 1, 32, 33, 64, 65, 3000] {
        for reduction in [Reduction::Sum, Reduction::Min, Reduction::Max] {
            let own: Vec<T> = (0..len).map(|i| element(ranks.rank(), i).into()).collect();
            let mut values = stream.buffer_from(own)?;
            ranks.all_reduce(&mut values, reduction)?;
            let combine = |a: u16, b| match reduction {
                Reduction::Min => a.min(b),
                Reduction::Max => a.max(b),
                _ => a + b,
            };
            let total = |i| (0..ranks.size()).map(|rank| element(rank, i)).reduce(combine).unwrap();
            assert_eq!(values.to_vec()?, (0..len).map(|i| total(i).into()).collect::<Vec<T>>());
        }
    }
    Ok(())
}

#[test]
fn all_reduce_takes_each_type_and_operation() {
    on_ranks(&[1, 3, 4], BOTH, |ranks, stream| {
        check_reductions::<f32>(ranks, stream)?;
        check_reductions::<f64>(ranks, stream)?;
        check_reductions::<i32>(ranks, stream)?;
        check_reductions::<u32>(ranks, stream)?;
        check_reductions::<i64>(ranks, stream)?;
        check_reductions::<u64>(ranks, stream)
    });
}

#[test]
fn a_reduced_scalar_feeds_an_expression_with_no_wait() {
    on_ranks(&[4], BOTH, |ranks, stream| {
        let mut value = stream.scalar(ranks.rank() as f64)?;
        for _ in 0..20 {
            ranks.all_reduce(&mut value, Reduction::Sum)?;
            value = (&value / 2.0).eval(stream)?;
        }
        assert_eq!(value.get()?, 3.0 * f64::from(1 << 19));
        Ok(())
    });
}

#[test]
fn broadcast_and_all_gather_take_any_lengths() {
    on_ranks(&[1, 3, 4], BOTH, |ranks, stream| {
        for root in 0..ranks.size() {
            let mut values = stream.buffer_from(payload(ranks.rank(), 70))?;
            ranks.broadcast(&mut values.view_mut(..root * 20), root)?;
            let expected = [&payload(root, root * 20), &payload(ranks.rank(), 70)[root * 20..]];
            assert_eq!(values.to_vec()?, expected.concat());
        }
        ranks.all_gather(&stream.zeros::<u8>(0)?, &mut stream.zeros(0)?)?.wait()?;
        // Rank 1 gives nothing.
        let part = |rank: usize| payload(rank, rank.abs_diff(1) * 3);
        let expected: Vec<_> = (0..ranks.size()).flat_map(part).collect();
        let mut all = stream.zeros(expected.len())?;
        ranks.all_gather(&stream.buffer_from(part(ranks.rank()))?, &mut all)?;
        assert_eq!(all.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn long_collectives_go_in_pieces() {
    on_ranks(&[2], BOTH, |ranks, stream| {
        let len = (4 << 20) + 7;
        let (mut own, mut all) =
            (stream.buffer_from(payload(ranks.rank(), len))?, stream.zeros(2 * len)?);
        ranks.all_gather(&own, &mut all)?;
        assert!(all.to_vec()? == [payload(0, len), payload(1, len)].concat());
        ranks.all_reduce(&mut own, Reduction::Max)?;
        assert!(own.to_vec()? == payload(1, len));
        stream.fill(&mut all.view_mut(..ranks.rank() * len), 0)?;
        ranks.broadcast(&mut all.view_mut(..len), 0)?;
        assert!(stream.to_vec(&all.view(..len))? == payload(0, len));
        Ok(())
    });
}

#[test]
#[ignore = "needs 16 GiB of memory"]
fn a_message_of_more_than_2_to_the_31_elements_arrives() {
    on_ranks(&[2], BOTH, |ranks, stream| {
        let len = (1 << 31) + 9;
        let mut bytes = stream.zeros::<u8>(len)?;
        if ranks.rank() == 0 {
            stream.fill(&mut bytes.view_mut(len - 3..), 7)?;
            return ranks.send(&bytes, 1)?.wait();
        }
        ranks.receive(&mut bytes, 0)?;
        assert_eq!(stream.to_vec(&bytes.view(len - 4..))?, [0, 7, 7, 7]);
        Ok(())
    });
}
