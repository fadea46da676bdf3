//! Where a call's work goes: onto a lane, into a recording, or nowhere.
//!
//! Every queue gives a [`Route`]. Only the gate turns that into a [`Target`], which can queue work.

mod channel;
mod claim;
mod fence;
mod gate;
mod loans;
mod recording;
mod target;

pub use channel::Channel;
pub use claim::Claim;
pub use fence::confine;
pub use gate::{Hold, Route};
pub use loans::{Due, Loans};
pub use recording::Recording;
pub use target::{Inspection, Mode, Target};

/// What every `Queue` is. Its work borrows host memory for `'h`.
pub(crate) trait Sealed<'h> {
    fn route(&self) -> Route<'_>;

    #[inline]
    fn target(&self) -> Target<'_> {
        self.route().enter()
    }
}
