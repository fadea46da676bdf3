//! Copies of other ranks' elements.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Error, Result, View, ViewMut};

use super::Partition;
use crate::engine::{Lane, Route};
use crate::invalid;
use crate::parcel::SharedOutcome;
use crate::protocol::{Call, Operation, Subject, agree, swap_lists};

/// A plan for bringing each rank the elements that it needs of the others: its ghosts.
///
/// Choose it where those elements are scattered, as in an unstructured mesh. It serves any buffer
/// that has an element for each of the rank's rows. For whole faces of a grid,
/// [`Communicator::exchange`](crate::Communicator::exchange) needs no plan.
///
/// # Examples
/// ```no_run
/// # use warplend::prelude::*;
/// # use warplend_mpi::mpi::{self, Threading};
/// # use warplend_mpi::Communicator;
/// use warplend_mpi::{Halo, Partition};
///
/// # let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
/// # let ranks = Communicator::new(&universe.world())?;
/// # let stream = ranks.device().stream()?;
/// // Each rank has one row, and needs that of the next.
/// let rows = Partition::from_owned(&ranks, 1)?;
/// let next = (ranks.rank() + 1) % ranks.size();
/// let halo = Halo::new(&stream, &rows, &[next])?;
///
/// let owned = stream.buffer_from(&[ranks.rank() as u32])?;
/// let mut ghosts = stream.zeros::<u32>(halo.ghosts())?;
/// halo.exchange(&stream, &owned, &mut ghosts)?.wait()?;
/// assert_eq!(ghosts.to_vec()?, [next as u32]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It keeps four bytes on the device for each element that it sends. Making it waits for all ranks.
/// An exchange takes one launch, which packs those elements, and at most one message to and one
/// from each neighbour.
#[derive(Debug)]
pub struct Halo {
    partition: Partition,
    subject: Subject,
    /// The own rows that others need, rank by rank.
    wanted: DeviceBuffer<u32>,
    /// The ranks that it sends to, and those that it receives from, each with its number of
    /// elements.
    sends: Vec<(usize, usize)>,
    receives: Vec<(usize, usize)>,
}

/// An element is `width` words.
#[kernel(instances(Word = [u8, u32]))]
fn pack<Word: Pod>(
    t: Thread,
    wanted: &[u32],
    width: usize,
    owned: &[Word],
    packed: Disjoint<Word>,
) {
    for (i, word) in packed.each(t) {
        *word = owned[wanted[i / width] as usize * width + i % width];
    }
}

fn counts(lists: &[Vec<u32>]) -> Vec<(usize, usize)> {
    lists.iter().map(Vec::len).enumerate().filter(|&(_, len)| len > 0).collect()
}

/// For each rank, the ghosts that it owns, counted from its first row.
fn by_owner(partition: &Partition, ghosts: &[usize]) -> Result<Vec<Vec<u32>>> {
    if let Some(pair) = ghosts.windows(2).find(|pair| pair[0] >= pair[1]) {
        return Err(invalid(format!(
            "ghosts must ascend, but {} follows {}: sort them, and drop repeats",
            pair[1], pair[0]
        )));
    }
    let mut lists = vec![Vec::new(); partition.communicator().size()];
    for &row in ghosts {
        let owner = partition.owner(row).ok_or_else(|| {
            invalid(format!(
                "there is no row {row}: there are {}, counted from 0",
                partition.rows()
            ))
        })?;
        lists[owner].push((row - partition.owned_by(owner).start) as u32);
    }
    Ok(lists)
}

impl Halo {
    /// `ghosts` are the rows that this rank needs, ascending. All ranks make this call, and it
    /// waits for them.
    ///
    /// # Errors
    /// `InvalidInput` on every rank if the ghosts of any do not strictly ascend or are not rows of
    /// the partition, or if a rank is asked for a row that it does not have. See also [the common
    /// errors](crate#errors).
    pub fn new(stream: &Stream, partition: &Partition, ghosts: &[usize]) -> Result<Self> {
        let ranks = partition.communicator();
        let needs = by_owner(partition, ghosts);
        let wire = ranks.link().wire;
        let call = Call::new::<u8>(Operation::Halo, partition.rows(), 0);
        let (receives, wanted) = ranks.link().block_on(async move {
            let needs = agree(wire, call, needs).await?;
            Ok((counts(&needs), swap_lists(wire, needs).await))
        })?;
        let sends = counts(&wanted);
        let wanted = wanted.concat();
        let uploaded = match wanted.iter().all(|&row| (row as usize) < partition.owned().len()) {
            true => stream.buffer_from(wanted),
            false => {
                Err(invalid("the ranks split the rows differently: give all the same `Partition`"))
            }
        };
        let wanted = ranks.agree(uploaded)?;
        Ok(Self {
            partition: partition.clone(),
            subject: ranks.new_subject(),
            wanted,
            sends,
            receives,
        })
    }

    /// The number of this rank's ghosts.
    pub fn ghosts(&self) -> usize {
        self.receives.iter().map(|(_, len)| len).sum()
    }

    /// Queues the exchange that fills `ghosts` from the ranks' `owned` elements. All ranks make
    /// this call, but each waits only for its neighbours.
    ///
    /// # Errors
    /// `InvalidInput` unless `owned` has an element for each of this rank's rows, and `ghosts` one
    /// for each ghost. The neighbours' completions then fail too. See also [the common
    /// errors](crate#errors).
    pub fn exchange<T: Pod>(
        &self,
        stream: &Stream,
        owned: &(impl DeviceSlice<Element = T> + ?Sized),
        ghosts: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
    ) -> Result<Completion<'static>> {
        let ghosts = ghosts.as_view_mut();
        let packed = match (ghosts.len(), self.ghosts()) {
            (room, needed) if room == needed => self.pack(stream, owned.as_view()),
            (room, needed) => {
                Err(invalid(format!("there is room for {room} ghosts, but the halo has {needed}")))
            }
        };
        self.partition.communicator().with_completion(self.lanes(), |shared| {
            self.swap(
                packed.as_ref().map(|packed| (packed, ghosts)).map_err(Error::clone),
                Some(shared),
            )
        })
    }

    fn lanes(&self) -> Vec<Lane> {
        let sends = self.sends.iter().map(|&(rank, _)| Lane::To(rank, Route::Halos));
        sends.chain(self.receives.iter().map(|&(rank, _)| Lane::From(rank, Route::Halos))).collect()
    }

    /// Queues a copy of the elements that others need.
    pub(super) fn pack<'h, T: Pod>(
        &self,
        queue: &impl Queue<'h>,
        owned: View<'_, T>,
    ) -> Result<DeviceBuffer<T>> {
        self.partition.check_owned("the buffer", owned.len())?;
        let mut packed = queue.scratch::<T>(self.wanted.len())?;
        macro_rules! pack_as {
            ($word:ty) => {{
                let words = &mut packed.as_view_mut().cast::<$word>()?;
                let width = size_of::<T>() / size_of::<$word>();
                pack::<$word>(
                    queue,
                    words.len(),
                    &self.wanted,
                    width,
                    owned.cast()?,
                    write_only(words),
                )?;
            }};
        }
        if align_of::<T>() >= 4 {
            pack_as!(u32)
        } else {
            pack_as!(u8)
        }
        Ok(packed)
    }

    /// Sends the packed elements, and receives the ghosts. Or else it tells the neighbours why not.
    pub(super) fn swap<T: Pod>(
        &self,
        buffers: Result<(&DeviceBuffer<T>, ViewMut<'_, T>)>,
        shared: Option<&Arc<SharedOutcome>>,
    ) -> Result<()> {
        let ranks = self.partition.communicator();
        let (packed, ghosts) = buffers.map_err(|error| ranks.refuse(self.lanes(), error))?;
        let sends = self.sends.iter().scan(0, |end, &(rank, len)| {
            *end += len;
            Some((rank, packed.view(*end - len..*end)))
        });
        let receives = self.receives.iter().scan(Some(ghosts), |rest, &(rank, len)| {
            let (own, others) = rest.take()?.split_at(len);
            *rest = Some(others);
            Some((rank, own))
        });
        ranks.swap((Route::Halos, self.subject), sends, receives, shared)
    }
}
