//! The variants of a kernel's PTX, and the launches that each serves.
//!
//! The compiler optimises one body for each set of [`Facts`] that the kernel gains from. A module
//! is a body behind a [`Start`]. All the parts are embedded as one text.

mod division;
mod parts;

use core::fmt;

pub use division::{Coverage, Division};
pub use parts::{Variants, pack};

/// Sizes below this let a kernel compute its indices in 32 bits.
pub const SMALL: usize = 1 << 31;

/// What is true of a launch, or what a body needs to be true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// The least coverage among the kernel's `Disjoint`s.
    pub coverage: Coverage,
    /// Every length, every `usize` argument and the number of threads is below [`SMALL`].
    pub is_small: bool,
    /// The grid and the block have only an x axis.
    pub is_linear: bool,
}

impl Facts {
    /// All that can be true at once.
    pub const BEST: Self = Self { coverage: Coverage::Whole, is_small: true, is_linear: true };

    pub fn include(self, needs: Self) -> bool {
        self.coverage >= needs.coverage
            && self.is_small >= needs.is_small
            && self.is_linear >= needs.is_linear
    }

    fn named(name: &str) -> Self {
        let has = |word| name.split('-').any(|it| it == word);
        let coverage = match (has("covered"), has("outer")) {
            (true, _) => Coverage::Whole,
            (_, true) => Coverage::Outer,
            _ => Coverage::Partial,
        };
        Self { coverage, is_small: has("small"), is_linear: has("linear") }
    }
}

impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = [
            (self.coverage == Coverage::Whole, "covered"),
            (self.coverage == Coverage::Outer, "outer"),
            (self.is_small, "small"),
            (self.is_linear, "linear"),
        ];
        let words: Vec<_> = words.iter().filter(|it| it.0).map(|it| it.1).collect();
        f.write_str(&if words.is_empty() { "general".to_owned() } else { words.join("-") })
    }
}

/// What a kernel does before its body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// Nothing.
    #[default]
    Plain,
    /// It ends if its token was cancelled in time.
    Cancellable,
    /// It first waits for the kernel before it, so that it can be launched while that one runs.
    Chained,
}

/// One way to load a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    pub facts: Facts,
    pub start: Start,
    /// The driver keeps to the registers that the largest block leaves each thread.
    pub fits_any_block: bool,
}

impl Variant {
    pub const COUNT: usize = 3 * 3 * 8;

    /// A number below [`COUNT`](Self::COUNT), which no other variant has.
    #[inline]
    pub fn index(self) -> usize {
        let flags = usize::from(self.facts.is_small)
            + 2 * usize::from(self.facts.is_linear)
            + 4 * usize::from(self.fits_any_block);
        (self.start as usize * 3 + self.facts.coverage as usize) * 8 + flags
    }
}
