//! Makes a crate that runs at once.

mod source;

use std::fs;
use std::path::Path;

use crate::{Result, cargo};
pub use source::Choice;
use source::Source;

const PROGRAM: &str = include_str!("main.rs.in");
const DEPENDENCIES: [&str; 4] =
    ["warplend", "warplend-compiler", "warplend-device", "warplend-macros"];

pub fn create(folder: &Path, choice: Choice) -> Result<()> {
    // What can fail without the folder comes first, so that a failure leaves nothing behind.
    let source = choice.source()?;
    check_place(folder, &source)?;
    warplend_compiler::setup()?;

    // Cargo judges the name, and says so if the crate joins a workspace around it.
    if !cargo().args(["new", "--bin", "--"]).arg(folder).status()?.success() {
        return Err(
            format!("no crate was made in {}; choose another name", folder.display()).into()
        );
    }
    fs::write(folder.join("src/main.rs"), PROGRAM)?;
    let mut add = cargo();
    add.current_dir(folder).args(["add", "--quiet"]).args(source.arguments());
    if !add.status()?.success() {
        let advice = "run `cargo add warplend` there, with `--path` or `--git`";
        return Err(format!("{} is made, but lacks warplend; {advice}", folder.display()).into());
    }
    println!("Made {0}. To run it:\n\n    cd {0}\n    cargo run", folder.display());
    Ok(())
}

fn check_place(folder: &Path, source: &Source) -> Result<()> {
    if folder.exists() {
        return Err(format!("{} already exists; choose another name", folder.display()).into());
    }
    if DEPENDENCIES.iter().any(|name| folder.ends_with(name)) {
        return Err(
            "a crate cannot be named as one of its dependencies is; choose another name".into()
        );
    }
    let Source::Folder(runtime) = source else { return Ok(()) };
    let repository = fs::canonicalize(runtime.join(".."))?;
    let place = std::path::absolute(folder)?;
    let existing_parent = place.ancestors().find_map(|parent| fs::canonicalize(parent).ok());
    if existing_parent.is_some_and(|parent| parent.starts_with(&repository)) {
        return Err(format!(
            "a crate there would join warplend's own workspace; make it outside {}",
            repository.display()
        )
        .into());
    }
    Ok(())
}
