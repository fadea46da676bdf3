//! Makes a crate that runs at once.

mod source;

use std::fs;
use std::path::Path;

use crate::{Result, cargo};
pub use source::Choice;

const PROGRAM: &str = include_str!("main.rs.in");

pub fn create(folder: &Path, choice: Choice) -> Result<()> {
    // What can fail without the folder comes first, so that a failure leaves nothing behind.
    if folder.ends_with("warplend") {
        return Err("a crate cannot be named as its dependency is; choose another name".into());
    }
    let dependency = choice.source()?.arguments();
    warplend_compiler::setup()?;

    // Cargo judges the name, refuses a folder that exists, and joins a workspace around it.
    if !cargo().args(["new", "--quiet", "--bin", "--"]).arg(folder).status()?.success() {
        return Err(format!("no crate was made in {}", folder.display()).into());
    }
    fs::write(folder.join("src/main.rs"), PROGRAM)?;
    if !cargo().current_dir(folder).args(["add", "--quiet"]).args(dependency).status()?.success() {
        let advice = "run `cargo add warplend` there, with `--path` or `--git`";
        return Err(format!("{} is made, but lacks warplend; {advice}", folder.display()).into());
    }
    println!("Made {0}. To run it:\n\n    cd {0}\n    cargo run", folder.display());
    Ok(())
}
