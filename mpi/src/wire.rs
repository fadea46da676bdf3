//! MPI's calls that do not block, as futures.
//!
//! Only the engine's tasks make them, which keeps to MPI's thread level. MPI ends the job if one
//! fails.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Op, MPI_Request};

/// The most bytes in one call. MPI counts in 31 bits, so longer data goes in pieces.
pub const PIECE: usize = 16 << 20;

/// One of MPI's handles, which is a pointer in some libraries.
#[derive(Clone, Copy)]
pub struct Handle<T>(pub T);

// SAFETY: a handle is only a name. Which thread may pass it to MPI is the engine's concern.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// A call in flight, which borrows its buffers. It must be awaited, and not leaked.
#[must_use]
pub struct Request<'a>(Option<Handle<MPI_Request>>, PhantomData<&'a mut [u8]>);

impl Request<'_> {
    /// # Safety
    /// `start` makes one call that sets the request, with buffers that are borrowed for as long as
    /// it.
    unsafe fn new(start: impl FnOnce(*mut MPI_Request) -> c_int) -> Self {
        let mut request = MaybeUninit::uninit();
        start(request.as_mut_ptr());
        // SAFETY: the call has set it, or else has ended the job.
        Self(Some(Handle(unsafe { request.assume_init() })), PhantomData)
    }
}

impl Future for Request<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        let mut is_done = 1;
        if let Some(Handle(request)) = &mut self.0 {
            // SAFETY: the request is live.
            unsafe { ffi::MPI_Test(request, &mut is_done, ffi::RSMPI_STATUS_IGNORE) };
        }
        if is_done == 0 {
            return Poll::Pending;
        }
        self.0 = None;
        Poll::Ready(())
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        if self.0.is_some() {
            // MPI would go on using memory that is about to be freed.
            eprintln!("warplend-mpi: a call of MPI was dropped before it had ended");
            std::process::abort();
        }
    }
}

/// How an all-reduce combines its bytes.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub datatype: Handle<MPI_Datatype>,
    pub element_bytes: usize,
    pub operation: Handle<MPI_Op>,
}

/// A communicator that only this crate uses.
#[derive(Clone, Copy)]
pub struct Wire {
    comm: Handle<MPI_Comm>,
    pub rank: usize,
    pub size: usize,
}

fn count(len: usize) -> c_int {
    len.try_into().expect("long data has been split or refused")
}

fn byte() -> MPI_Datatype {
    // SAFETY: it is a constant.
    unsafe { ffi::RSMPI_UINT8_T }
}

/// The counts of parts that are laid end to end in `room` bytes, and where each starts.
fn extents(lengths: &[usize], room: usize) -> [Vec<c_int>; 2] {
    assert_eq!(lengths.iter().sum::<usize>(), room);
    let starts = lengths.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len)));
    [lengths.iter().copied().map(count).collect(), starts.map(count).collect()]
}

/// Ends when all ranks have called it.
pub fn barrier(ranks: &impl mpi::topology::Communicator) -> Request<'_> {
    // SAFETY: the request borrows the communicator, and has no buffers.
    unsafe { Request::new(|it| ffi::MPI_Ibarrier(ranks.as_raw(), it)) }
}

impl Wire {
    /// It blocks until all ranks have called it.
    pub fn duplicate(original: &impl mpi::topology::Communicator) -> Self {
        use mpi::raw::AsRaw;
        let own = std::mem::ManuallyDrop::new(original.duplicate());
        // SAFETY: the communicator is live.
        unsafe { ffi::MPI_Comm_set_errhandler(own.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL) };
        Self {
            comm: Handle(own.as_raw()),
            rank: original.rank() as usize,
            size: original.size() as usize,
        }
    }

    /// # Safety
    /// No copy of it is used afterwards.
    pub unsafe fn free(mut self) {
        // SAFETY: the caller promises it.
        unsafe { ffi::MPI_Comm_free(&mut self.comm.0) };
    }

    pub fn send(self, bytes: &[u8], to: usize, tag: c_int) -> Request<'_> {
        let (data, len) = (bytes.as_ptr().cast(), count(bytes.len()));
        // SAFETY: the request borrows the bytes.
        unsafe {
            Request::new(|it| ffi::MPI_Isend(data, len, byte(), count(to), tag, self.comm.0, it))
        }
    }

    /// The message may be shorter.
    pub fn receive(self, bytes: &mut [u8], from: usize, tag: c_int) -> Request<'_> {
        let (data, len) = (bytes.as_mut_ptr().cast(), count(bytes.len()));
        // SAFETY: the request borrows the bytes.
        unsafe {
            Request::new(|it| ffi::MPI_Irecv(data, len, byte(), count(from), tag, self.comm.0, it))
        }
    }

    pub fn has_message(self, from: usize, tag: c_int) -> bool {
        let mut has_one = 0;
        // SAFETY: it only looks.
        unsafe {
            ffi::MPI_Iprobe(count(from), tag, self.comm.0, &mut has_one, ffi::RSMPI_STATUS_IGNORE)
        };
        has_one != 0
    }

    pub async fn broadcast(self, bytes: &mut [u8], root: usize) {
        for piece in bytes.chunks_mut(PIECE) {
            // SAFETY: the request ends within the borrow.
            unsafe {
                Request::new(|it| {
                    let data = piece.as_mut_ptr().cast();
                    ffi::MPI_Ibcast(data, count(piece.len()), byte(), count(root), self.comm.0, it)
                })
            }
            .await;
        }
    }

    /// The two are equally long, and aligned for their elements.
    pub async fn all_reduce(self, own: &[u8], totals: &mut [u8], arithmetic: Arithmetic) {
        assert_eq!(own.len(), totals.len());
        let Arithmetic { datatype, element_bytes, operation } = arithmetic;
        for (own, totals) in own.chunks(PIECE).zip(totals.chunks_mut(PIECE)) {
            // SAFETY: the request ends within the borrows, which hold so many elements.
            unsafe {
                Request::new(|it| {
                    let (from, to) = (own.as_ptr().cast(), totals.as_mut_ptr().cast::<c_void>());
                    let len = count(own.len() / element_bytes);
                    ffi::MPI_Iallreduce(from, to, len, datatype.0, operation.0, self.comm.0, it)
                })
            }
            .await;
        }
    }

    /// Rank `i` gives `lengths[i]` bytes.
    pub async fn all_gather(self, own: &[u8], all: &mut [u8], lengths: &[usize]) {
        assert_eq!(lengths.len(), self.size);
        assert_eq!(lengths[self.rank], own.len());
        // The address of an empty slice can be the one that stands for `MPI_IN_PLACE`.
        let own = if own.is_empty() { &b"\0"[..0] } else { own };
        if all.is_empty() || all.len() > PIECE {
            let mut rest = all;
            for (rank, &len) in lengths.iter().enumerate() {
                let part = rest.split_off_mut(..len).expect("the lengths fit");
                if rank == self.rank {
                    part.copy_from_slice(own);
                }
                self.broadcast(part, rank).await;
            }
            return;
        }
        let [counts, starts] = extents(lengths, all.len());
        // SAFETY: the request ends within the borrows, and the counts fit them.
        unsafe {
            Request::new(|it| {
                let (from, to) = (own.as_ptr().cast(), all.as_mut_ptr().cast());
                let (counts, starts) = (counts.as_ptr(), starts.as_ptr());
                ffi::MPI_Iallgatherv(
                    from,
                    count(own.len()),
                    byte(),
                    to,
                    counts,
                    starts,
                    byte(),
                    self.comm.0,
                    it,
                )
            })
        }
        .await;
    }

    /// Gives each rank its number, and takes one from each.
    pub async fn all_to_all(self, given: &[u64]) -> Vec<u64> {
        assert_eq!(given.len(), self.size);
        let mut taken = vec![0u64; self.size];
        // SAFETY: the request ends within the borrows, which have 8 bytes for each rank.
        unsafe {
            Request::new(|it| {
                let (from, to) = (given.as_ptr().cast(), taken.as_mut_ptr().cast());
                ffi::MPI_Ialltoall(from, 8, byte(), to, 8, byte(), self.comm.0, it)
            })
        }
        .await;
        taken
    }
}
