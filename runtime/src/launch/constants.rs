//! Copies of a kernel in which some parameters are constants.

use std::sync::OnceLock;

use super::Kernel;

/// How many sets of values get a copy. The driver's code is never unloaded, so none is replaced.
const MOST_COPIES: usize = 32;

#[derive(Default)]
pub(super) struct Copies([OnceLock<Kernel>; MOST_COPIES]);

impl Kernel {
    /// The copy for these values, or the kernel itself once all copies are taken.
    pub(super) fn with_constants(&'static self, values: &[u64]) -> &'static Self {
        let copy = || Self { constants: values.to_vec(), ..Self::new(self.spec) };
        let slots = self.copies.get_or_init(Box::default).0.iter();
        slots.map(|slot| slot.get_or_init(copy)).find(|it| it.constants == values).unwrap_or(self)
    }
}
