//! Describes the GPU target to rustc without its ban on statics that refer to each other.
//!
//! rustc bans them because LLVM would die on them, which `ir::mend` prevents.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::child::{self, Arch};
use crate::toolchain::output_of;
use crate::{Error, Toolchain};

const BAN: &str = "static-initializer-must-be-acyclic";

/// The description without the ban, or `None` if it has none.
fn without_ban(description: &str) -> Option<String> {
    let mut description: Value = serde_json::from_str(description).ok()?;
    description.as_object_mut()?.remove(BAN)?;
    Some(description.to_string())
}

/// Writes the description into `sysroot`, if this compiler needs and accepts it. Without it, rustc's
/// own target is used, and only kernels with such statics are refused.
pub fn describe(toolchain: &Toolchain, arch: Arch<'_>, sysroot: &Path) -> Result<(), Error> {
    let printed = |what: &str| {
        let mut compiler = child::command(toolchain, arch, sysroot);
        output_of(compiler.args(["-Zunstable-options", "--print", what])).ok()
    };
    let Some(description) = printed("target-spec-json").as_deref().and_then(without_ban) else {
        return Ok(());
    };
    let built_in = printed("cfg");
    let path = child::target_description(sysroot);
    fs::write(&path, description).map_err(Error::io("write", &path))?;
    if printed("cfg") != built_in {
        fs::remove_file(&path).map_err(Error::io("remove", &path))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_child_compiler_gets_its_target_without_the_ban() {
        let toolchain = Toolchain::on_path().unwrap();
        let sysroot = tempfile::tempdir().unwrap();
        describe(&toolchain, Arch("sm_75"), sysroot.path()).unwrap();
        let mut compiler = child::command(&toolchain, Arch("sm_75"), sysroot.path());
        let target =
            output_of(compiler.args(["-Zunstable-options", "--print=target-spec-json"])).unwrap();
        assert!(target.contains(child::TARGET));
        assert!(!target.contains(BAN));
    }

    #[test]
    fn a_target_without_the_ban_needs_no_description() {
        assert_eq!(without_ban(r#"{"arch": "nvptx64"}"#), None);
    }
}
