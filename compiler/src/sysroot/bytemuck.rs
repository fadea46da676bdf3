//! The real bytemuck, so that the GPU's build checks `Pod` bounds as the host's does.

use std::path::{Path, PathBuf};

use super::Libraries;
use crate::Error;

pub const FILE: &str = "libbytemuck.rlib";

/// Its features only add items. These are all that need neither `alloc` nor another crate.
const FEATURES: [&str; 8] = [
    "align_offset",
    "const_zeroed",
    "min_const_generics",
    "must_cast",
    "pod_saturating",
    "transparentwrapper_extra",
    "zeroable_atomics",
    "zeroable_maybe_uninit",
];

impl Libraries<'_> {
    pub fn bytemuck(&self) -> PathBuf {
        self.device.join(FILE)
    }

    pub(super) fn build_bytemuck(&self, out: &Path) -> Result<(), Error> {
        let mut command = self.compiler(&self.sysroot, "bytemuck", &self.bytemuck, out);
        command.arg("--edition=2018").args(FEATURES.map(|it| format!("--cfg=feature=\"{it}\"")));
        Ok(self.run("bytemuck", &mut command)?)
    }
}
