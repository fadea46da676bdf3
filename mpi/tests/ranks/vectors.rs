//! Distributed vectors, their ghosts, and the product.

use serde_json::Value;
use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_kernels::Real;
use warplend_kernels::sparse::CsrMatrix;
use warplend_mpi::mpi::topology::SimpleCommunicator;
use warplend_mpi::mpi::traits::CommunicatorCollectives;
use warplend_mpi::{Communicator, DistributedMatrix, DistributedVector, Halo, Partition};

use crate::launch::{BOTH, THREADED, expect_error, in_job_with, on_ranks};

/// Rank 1 has no rows, and the last has most.
pub fn uneven(ranks: &Communicator, rows: usize) -> Result<Partition> {
    let share = |rank| if rank == 1 { 0 } else { rows / 5 };
    let (rank, last) = (ranks.rank(), ranks.size() - 1);
    let own = if rank == last { rows - (0..last).map(share).sum::<usize>() } else { share(rank) };
    Partition::from_owned(ranks, own)
}

pub fn split<T: Real>(
    stream: &Stream,
    partition: &Partition,
    a: &CsrMatrix<T>,
) -> Result<DistributedMatrix<T>> {
    let of_row = |row| {
        let (columns, values) = a.row(row);
        columns.iter().zip(values).map(move |(&column, &value)| (row, column as usize, value))
    };
    DistributedMatrix::from_triplets(stream, partition, partition.owned().flat_map(of_row))
}

/// Its entries are small integers, all over the place, so that a product is exact.
fn scattered(rows: usize) -> CsrMatrix<f64> {
    let entry = |i: usize| (i % rows, i * i * 7 % rows, (i % 9) as f64 - 4.0);
    CsrMatrix::from_triplets(rows, rows, &(0..5 * rows + 3).map(entry).collect::<Vec<_>>()).unwrap()
}

#[test]
fn reductions_and_products_are_those_of_one_device() {
    on_ranks(&[1, 2, 3, 4], BOTH, |ranks, stream| {
        for partition in
            [Partition::even(ranks, 2)?, Partition::even(ranks, 101)?, uneven(ranks, 101)?]
        {
            let whole: Vec<_> = (0..partition.rows()).map(|row| (row % 7) as f64 - 5.0).collect();
            let x = DistributedVector::from_fn(stream, &partition, |row| whole[row])?;
            let squares: f64 = whole.iter().map(|x| x * x).sum();
            assert_eq!(x.dot(stream, &x)?.get()?, squares);
            assert_eq!(x.sum(stream)?.get()?, whole.iter().sum::<f64>());
            assert_eq!(x.norm_max(stream)?.get()?, 5.0);
            assert!((x.norm2(stream)?.get()? - squares.sqrt()).abs() < 1e-12);

            let (a, mut y) =
                (scattered(whole.len()), DistributedVector::zeros(stream, &partition)?);
            split(stream, &partition, &a)?.multiply(stream, &x, &mut y)?;
            assert_eq!(y.gather(stream)?.to_vec()?, a.multiply(&whole)?);
        }
        Ok(())
    });
}

#[test]
fn a_product_does_not_take_the_users_messages() {
    on_ranks(&[2, 2], BOTH, |ranks, stream| {
        let (partition, peer) = (Partition::even(ranks, 2)?, 1 - ranks.rank());
        let swap =
            DistributedMatrix::from_triplets(stream, &partition, [(ranks.rank(), peer, 1.0)])?;
        let x = DistributedVector::from_fn(stream, &partition, |row| row as f64)?;
        let (mut y, mut got) = (DistributedVector::zeros(stream, &partition)?, stream.scalar(0.0)?);
        ranks.receive(&mut got, peer)?;
        swap.multiply(stream, &x, &mut y)?;
        ranks.send(&stream.scalar(1000.0)?, peer)?;
        assert_eq!((got.get()?, y.local().to_vec()?), (1000.0, vec![peer as f64]));

        let either = if peer == 0 { x.sum(stream) } else { x.norm2(stream) };
        expect_error(either?.get(), ErrorKind::InvalidInput, &["`sum`", "`norm2`"]);
        Ok(())
    });
}

#[test]
fn ghosts_follow_their_owners_for_any_element() {
    on_ranks(&[3, 4], BOTH, |ranks, stream| {
        let partition = uneven(ranks, 40)?;
        let rows: Vec<_> = (0..40).filter(|row| row % (ranks.rank() + 2) == 1).collect();
        let x = DistributedVector::from_fn(stream, &partition, |row| row as f32)?;
        let mut x = x.with_ghosts(stream, &rows)?;
        for factor in [2.0, 4.0] {
            x.local_mut().scale(stream, 2.0)?;
            x.update_ghosts(stream)?;
            assert_eq!(
                x.ghosts().to_vec()?,
                Vec::from_iter(rows.iter().map(|&row| factor * row as f32))
            );
        }
        let colour = |row: usize| [row as u8, 1, 2 * row as u8];
        let owned = stream.buffer_from(Vec::from_iter(partition.owned().map(colour)))?;
        let mut ghosts = stream.zeros(rows.len())?;
        Halo::new(stream, &partition, &rows)?.exchange(stream, &owned, &mut ghosts)?;
        assert_eq!(ghosts.to_vec()?, Vec::from_iter(rows.into_iter().map(colour)));
        Ok(())
    });
}

#[test]
fn a_stray_triplet_or_another_partition_is_an_error() {
    on_ranks(&[2], BOTH, |ranks, stream| {
        let (partition, other) = (Partition::even(ranks, 20)?, uneven(ranks, 20)?);
        let stray = DistributedMatrix::from_triplets(stream, &partition, [(3, 0, 1.0)]);
        expect_error(stray, ErrorKind::InvalidInput, &["(3, 0)", "10..20"]);
        let a = split(stream, &partition, &scattered(20))?;
        let x = DistributedVector::zeros(stream, [&partition, &other][ranks.rank()])?;
        let mut y = DistributedVector::zeros(stream, &partition)?;
        let product = a.multiply(stream, &x, &mut y).and_then(|()| y.local().to_vec());
        expect_error(product, ErrorKind::InvalidInput, &["one `Partition`"]);
        let zeros = DistributedVector::zeros(stream, &partition)?;
        let dot = zeros.dot(stream, &x).and_then(|dot| dot.get());
        expect_error(dot, ErrorKind::InvalidInput, &["one `Partition`"]);
        Ok(())
    });
}

#[test]
fn the_timeline_shows_the_interior_rows_inside_the_exchange() {
    let folder = tempfile::tempdir().unwrap();
    in_job_with(&[2], THREADED, &[("WARPLEND_TRACE", &folder.path().join("%p.json"))], || {
        let world = SimpleCommunicator::world();
        let ranks = Communicator::new(&world)?;
        let (stream, other) = (ranks.device().stream()?, ranks.device().stream()?);
        let partition = Partition::even(&ranks, 50)?;
        let a = split(&stream, &partition, &scattered(50))?;
        let [mut x, mut y] =
            [(); 2].map(|()| DistributedVector::zeros(&stream, &partition).unwrap());
        if ranks.rank() == 1 {
            world.barrier();
            a.multiply(&stream, &x, &mut y)?;
            return stream.synchronize();
        }
        a.multiply(&stream, &x, &mut y)?;
        // This waits for the interior rows, which read `x`. The other rank has not sent a thing yet.
        other.fill(x.local_mut(), 1.0)?.wait()?;
        world.barrier();
        ranks.device().synchronize()?;

        let path =
            std::env::var("WARPLEND_TRACE").unwrap().replace("%p", &std::process::id().to_string());
        let events: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let first = |part: &str| {
            let is_it =
                |it: &&Value| it["cat"] == "device" && it["name"].as_str().unwrap().contains(part);
            let span = events.iter().find(is_it).unwrap_or_else(|| panic!("no {part}: {events:?}"));
            let start = span["ts"].as_f64().unwrap();
            start..start + span["dur"].as_f64().unwrap()
        };
        let (exchange, interior) = (first("wait for the host"), first("_product"));
        assert!(
            interior.end < exchange.end && exchange.end <= first("add_to_rows").start,
            "{events:?}"
        );
        Ok(())
    });
}
