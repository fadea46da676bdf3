//! Finds the source that a kernel reaches, and makes crates of it for the GPU.
//!
//! The README beside this file says why what is left out cannot change the meaning of the rest.

mod anchor;
mod attributes;
mod config;
mod editions;
mod expansion;
mod external;
mod index;
mod instances;
mod keep;
mod layout;
pub(crate) mod lexer;
mod naming;
mod parse;
mod program;
mod render;
mod repair;
mod resolve;
mod source;
mod stand_ins;
mod syntax;
mod tree;
mod unread;

use std::collections::{BTreeMap, BTreeSet};

pub use anchor::{Anchor, Place, UNEXPANDED, kernel_mark, key_of};
pub use external::Library;
pub use naming::{SELF, label};
pub use program::Program;
pub use render::Machine;
pub use repair::Blocked;
pub use source::{CrateSource, Line, Source};
pub use tree::ItemId;

use keep::Kept;
use repair::{Level, Repair};

/// What a build for the GPU has, and what it has had to do without.
#[derive(Clone, Default)]
pub struct Plan {
    /// The optional libraries that are built; `None` stands for every library.
    libraries: Option<BTreeSet<Library>>,
    repairs: BTreeMap<ItemId, Repair>,
}

impl Plan {
    /// The plan in which every library is there, as on the host.
    pub fn everything() -> Self {
        Self::default()
    }

    pub fn with(libraries: BTreeSet<Library>) -> Self {
        Self { libraries: Some(libraries), repairs: BTreeMap::new() }
    }

    pub fn has(&self, library: Library) -> bool {
        match &self.libraries {
            Some(built) if library.is_optional() => built.contains(&library),
            Some(_) => library != Library::HostOnly,
            None => true,
        }
    }

    fn level(&self, item: ItemId) -> Option<Level> {
        self.repairs.get(&item).map(|repair| repair.level)
    }
}

/// What one kernel needs of the program, under a plan.
pub struct Selection<'a> {
    program: &'a Program,
    anchor: &'a Anchor,
    plan: Plan,
    kept: Kept,
}

impl<'a> Selection<'a> {
    pub fn new(program: &'a Program, anchor: &'a Anchor, plan: Plan) -> Self {
        let kept = Kept::reached_from(program, anchor, &plan);
        let mut selection = Self { program, anchor, plan, kept };
        selection.foresee_repairs();
        selection
    }

    /// The optional libraries that kept code names.
    pub fn named_libraries(&self) -> &BTreeSet<Library> {
        &self.kept.libraries
    }

    /// The libraries that must be built before the rest can be trusted.
    pub fn missed_libraries(&self) -> &BTreeSet<Library> {
        &self.kept.missed
    }

    /// The imports of which only the host's compiler can tell whether kept code uses them.
    pub fn doubtful_imports(&self) -> &BTreeSet<ItemId> {
        &self.kept.doubtful
    }

    /// Replaces the doubtful imports, so that the host's compiler is asked about these instead.
    pub fn doubting(mut self, imports: BTreeSet<ItemId>) -> Self {
        self.kept.doubtful = imports;
        self
    }

    /// The optional libraries that the kernel or `items` surely use.
    pub fn surely_needed(&self, items: &[ItemId]) -> BTreeSet<Library> {
        Kept::surely_needed(self.program, self.anchor, items)
    }
}
