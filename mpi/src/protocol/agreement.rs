//! The all-reduce that starts every collective.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use mpi::ffi;
use warplend::{Error, Pod, Result, Zeroable};

use super::{Call, Operation, notice};
use crate::reduction::ReductionCode;
use crate::wire::{Arithmetic, Handle, Wire};

/// An all-reduce of no more than this needs no other call.
pub const INLINE_BYTES: usize = 256;
const NOBODY: u64 = u64::MAX;

/// A call, and the rank that made it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct RankedCall {
    pub call: Call,
    rank: u64,
}

/// What an agreement reduces. The ranks agree if their least and greatest calls are equal.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Ballot {
    pub least: RankedCall,
    greatest: RankedCall,
    first_failed: u64,
    values: [u64; INLINE_BYTES / 8],
}

impl Ballot {
    fn merge(&mut self, other: &Self) {
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
        self.first_failed = self.first_failed.min(other.first_failed);
        let call = self.least.call;
        if call == self.greatest.call && call.is(Operation::AllReduce) {
            ReductionCode(call.detail).combine(&other.values, &mut self.values);
        }
    }
}

fn arithmetic() -> Arithmetic {
    extern "C" fn merge(
        from: *mut c_void,
        into: *mut c_void,
        len: *mut c_int,
        _: *mut ffi::MPI_Datatype,
    ) {
        // SAFETY: MPI passes two arrays of `len` elements of the type below, at any alignment.
        unsafe {
            for i in 0..*len as usize {
                let (from, into) = (from.cast::<Ballot>().add(i), into.cast::<Ballot>().add(i));
                let mut merged = into.read_unaligned();
                merged.merge(&from.read_unaligned());
                into.write_unaligned(merged);
            }
        }
    }
    static MADE: OnceLock<Arithmetic> = OnceLock::new();
    // SAFETY: the function has MPI's signature, and commutes. The handles start as others of their
    // type.
    *MADE.get_or_init(|| unsafe {
        let (mut datatype, mut operation) = (ffi::RSMPI_DATATYPE_NULL, ffi::RSMPI_SUM);
        ffi::MPI_Type_contiguous(size_of::<Ballot>() as c_int, ffi::RSMPI_UINT8_T, &mut datatype);
        ffi::MPI_Type_commit(&mut datatype);
        ffi::MPI_Op_create(Some(merge), 1, &mut operation);
        Arithmetic {
            datatype: Handle(datatype),
            element_bytes: size_of::<Ballot>(),
            operation: Handle(operation),
        }
    })
}

/// Gives the ballot of all ranks, and the error of this rank or else of the first that has one.
pub async fn vote(wire: Wire, call: Call, values: Result<&[u8]>) -> (Ballot, Option<Error>) {
    let ranked = RankedCall { call, rank: wire.rank as u64 };
    let mut own = Ballot { least: ranked, greatest: ranked, first_failed: NOBODY, values: [0; _] };
    match values {
        Ok(values) => {
            bytemuck::bytes_of_mut(&mut own.values)[..values.len()].copy_from_slice(values)
        }
        Err(_) => own.first_failed = ranked.rank,
    }
    let mut all = own;
    wire.all_reduce(bytemuck::bytes_of(&own), bytemuck::bytes_of_mut(&mut all), arithmetic()).await;
    if all.first_failed == NOBODY {
        return (all, None);
    }
    let mut notice = notice::write(values.as_ref().err(), wire.rank);
    notice.resize(notice::MOST_BYTES, 0);
    wire.broadcast(&mut notice, all.first_failed as usize).await;
    (all, values.and(notice::read(&notice)).err())
}

/// Reduces `own` into `totals`, which are equally long, if all ranks make this call and none has
/// failed.
pub async fn reduce_inline(
    wire: Wire,
    call: Call,
    own: Result<&[u8]>,
    totals: &mut [u8],
) -> Result<()> {
    let (Ballot { least, greatest, values, .. }, failure) = vote(wire, call, own).await;
    failure.map_or(Ok(()), Err)?;
    if least.call != greatest.call {
        let [least, greatest] = [least, greatest].map(|it| (it.rank as usize, it.call));
        return Err(Call::mismatch(least, greatest));
    }
    totals.copy_from_slice(&bytemuck::bytes_of(&values)[..totals.len()]);
    Ok(())
}

/// Gives `own` back if all ranks make this call and none has failed. It is an error on all or on
/// none.
pub async fn agree<T>(wire: Wire, call: Call, own: Result<T>) -> Result<T> {
    let nothing = own.as_ref().map(|_| &[][..]).map_err(Error::clone);
    reduce_inline(wire, call, nothing, &mut []).await.and(own)
}
