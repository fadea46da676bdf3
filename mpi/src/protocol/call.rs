//! What a rank asks for, in a form that ranks can compare.

use std::fmt;

use warplend::raw::untold_error;
use warplend::{Error, ErrorKind, Pod, Zeroable};

use crate::reduction::ReductionCode;

/// Leaving comes last, so that the greatest call of an agreement shows it.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Message,
    AllReduce,
    Broadcast,
    AllGather,
    Agree,
    Compare,
    Partition,
    Halo,
    /// The rank has calls of its own that are unfinished.
    Leaving,
    Left,
}

const NAMES: [&str; 8] = [
    "a message",
    "`all_reduce`",
    "`broadcast`",
    "`all_gather`",
    "`agree`, or a set-up that uses it",
    "`Partition::even`, or a solver's settings",
    "a new `Partition`",
    "a new `Halo`",
];

/// The solver, halo or vector operation that a call serves. It tells apart calls of equal size.
#[derive(Clone, Copy, Debug)]
pub struct Subject(u64);

impl Subject {
    pub const USER: Self = Self(0);
    pub const DOT: Self = Self(1);
    pub const SUM: Self = Self(2);
    pub const NORM2: Self = Self(3);
    pub const NORM_MAX: Self = Self(4);
    pub const GATHER: Self = Self(5);
    const VECTOR_NAMES: [&str; 5] = ["dot", "sum", "norm2", "norm_max", "gather"];
    /// Solvers and halos are numbered from here, in the order in which they are made.
    pub const FIRST_MADE: Self = Self(6);

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Call {
    operation: u64,
    len: u64,
    pub element_bytes: u64,
    /// A broadcast's root, or an all-reduce's [`ReductionCode`].
    pub detail: u64,
    subject: u64,
}

impl Call {
    pub fn new<T>(operation: Operation, len: usize, detail: u64) -> Self {
        Self {
            operation: operation as u64,
            len: len as u64,
            element_bytes: size_of::<T>() as u64,
            detail,
            subject: 0,
        }
    }

    pub fn plain(operation: Operation) -> Self {
        Self::new::<()>(operation, 0, 0)
    }

    pub fn about(self, subject: Subject) -> Self {
        Self { subject: subject.0, ..self }
    }

    pub fn is(self, operation: Operation) -> bool {
        self.operation == operation as u64
    }

    pub fn is_leaving(self) -> bool {
        self.operation >= Operation::Leaving as u64
    }

    /// The error for two ranks whose calls differ. Only the second can be leaving.
    pub fn mismatch((rank, call): (usize, Self), (other_rank, other): (usize, Self)) -> Error {
        if other.is_leaving() {
            let message = format!(
                "rank {other_rank} has dropped its communicator, and so will not take part in \
                 {call}: look there for the error that ended it"
            );
            return untold_error(ErrorKind::Cancelled, message);
        }
        let message = format!(
            "the ranks disagree: rank {rank} asks for {call}, and rank {other_rank} for {other}; \
             they must make the same calls in the same order"
        );
        untold_error(ErrorKind::InvalidInput, message)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, len, element_bytes, detail, subject } = *self;
        match Subject::VECTOR_NAMES.get((subject as usize).wrapping_sub(1)) {
            Some(name) => write!(f, "a vector's `{name}`, as ")?,
            None if subject > 0 => write!(
                f,
                "the work of solver or halo number {}, as ",
                subject - Subject::FIRST_MADE.0
            )?,
            None => {}
        }
        f.write_str(NAMES[operation as usize])?;
        if self.is(Operation::AllReduce) {
            let code = ReductionCode(detail);
            return write!(f, " with {:?} of {len} {}", code.reduction(), code.element_name());
        }
        if element_bytes > 0 {
            write!(f, " of {len} elements of {element_bytes} bytes")?;
        }
        if self.is(Operation::Broadcast) {
            write!(f, " from rank {detail}")?;
        }
        Ok(())
    }
}
