//! Which rank has which rows.

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use warplend::Result;

use crate::collectives::gather_numbers;
use crate::protocol::{Call, Operation, agree};
use crate::{Communicator, invalid};

/// A rank's own rows are counted in 31 bits on its device.
const MOST_OWNED: usize = i32::MAX as usize;

/// Splits rows among the ranks: each has a run of them, in the order of the ranks. A run may be
/// empty.
///
/// Make one, and give it to all the vectors and matrices of a problem. Clones are cheap, and use no
/// device memory.
///
/// # Examples
/// ```no_run
/// # use warplend_mpi::mpi::{self, Threading};
/// # use warplend_mpi::Communicator;
/// use warplend_mpi::Partition;
///
/// # let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
/// # let ranks = Communicator::new(&universe.world())?;
/// let rows = Partition::even(&ranks, 10 * ranks.size())?;
/// assert_eq!(rows.owned().len(), 10);
/// assert_eq!(rows.owner(rows.owned().start), Some(ranks.rank()));
/// # Ok::<(), warplend::Error>(())
/// ```
#[derive(Clone)]
pub struct Partition {
    ranks: Communicator,
    /// Each rank's first row, and then the number of rows.
    starts: Rc<[usize]>,
}

impl Partition {
    /// Splits `rows` as evenly as it can. All ranks make this call, and it waits for them.
    ///
    /// # Errors
    /// `InvalidInput` on every rank if they give different numbers, or one would have more than
    /// 2^31 - 1 rows. See also [the common errors](crate#errors).
    pub fn even(ranks: &Communicator, rows: usize) -> Result<Self> {
        ranks.check_same("the number of rows", &rows.to_string())?;
        let has_extra = ranks.rank() < rows % ranks.size();
        Self::from_owned(ranks, rows / ranks.size() + usize::from(has_extra))
    }

    /// Gives this rank `owned` rows. All ranks make this call, and it waits for them.
    ///
    /// # Errors
    /// `InvalidInput` on every rank if any asks for more than 2^31 - 1 rows. See also [the common
    /// errors](crate#errors).
    pub fn from_owned(ranks: &Communicator, owned: usize) -> Result<Self> {
        let fits = (owned <= MOST_OWNED).then_some(()).ok_or_else(|| {
            invalid(format!("a rank can have {MOST_OWNED} rows, not {owned}: use more ranks"))
        });
        let wire = ranks.link().wire;
        let counts = ranks.link().block_on(async move {
            agree(wire, Call::plain(Operation::Partition), fits).await?;
            Ok(gather_numbers(wire, owned).await)
        })?;
        let starts = [0].into_iter().chain(counts).scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        Ok(Self { ranks: ranks.clone(), starts: starts.collect() })
    }

    /// The ranks that share the rows.
    pub fn communicator(&self) -> &Communicator {
        &self.ranks
    }

    /// The rows of all ranks together.
    pub fn rows(&self) -> usize {
        self.starts[self.ranks.size()]
    }

    /// This rank's rows.
    pub fn owned(&self) -> Range<usize> {
        self.owned_by(self.ranks.rank())
    }

    /// The rows of a rank.
    ///
    /// # Panics
    /// If there is no such rank.
    pub fn owned_by(&self, rank: usize) -> Range<usize> {
        self.starts[rank]..self.starts[rank + 1]
    }

    /// The rank that has a row, if there is such a row.
    pub fn owner(&self, row: usize) -> Option<usize> {
        (row < self.rows()).then(|| self.starts.partition_point(|&start| start <= row) - 1)
    }

    pub(super) fn check_same(&self, name: &str, other: &Self) -> Result<()> {
        if self.ranks.is(&other.ranks) && self.starts == other.starts {
            return Ok(());
        }
        Err(invalid(format!(
            "{name} has {other:?}, where {self:?} are needed: make both of one `Partition`"
        )))
    }

    pub(super) fn check_owned(&self, name: &str, len: usize) -> Result<()> {
        let owned = self.owned().len();
        if len == owned {
            return Ok(());
        }
        Err(invalid(format!("{name} has {len} elements, but this rank has {owned} rows")))
    }
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rows {:?} of {}", self.owned(), self.rows())
    }
}
