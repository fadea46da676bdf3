//! What the algorithms ask of their outputs.

use warplend::{Error, ErrorKind, Result};

/// Runs a launch. If `is_whole`, it writes all of `output`, which is then passed as write-only so
/// that earlier poison in it is cleared.
macro_rules! replacing {
    ($output:ident if $is_whole:expr, $launch:expr) => {
        if $is_whole {
            let $output = warplend::write_only($output);
            $launch.map(drop)
        } else {
            $launch.map(drop)
        }
    };
}

pub(crate) use replacing;

/// For the algorithms that give counts or positions as `u32`.
pub(crate) fn check_fits_u32(name: &str, len: usize) -> Result<()> {
    if u32::try_from(len).is_ok() {
        return Ok(());
    }
    let message = format!(
        "`{name}` has {len} elements, but positions in it are `u32`, so the most is {}; work on \
         views of its parts",
        u32::MAX
    );
    Err(Error::new(ErrorKind::InvalidInput, message))
}
