//! The cargo that started this compiler. It records its `--config` options nowhere else.

use std::fs;
use std::path::Path;

use toml::Table;

use super::invocation::Arguments;
use super::profile::read_toml;
use crate::Error;

/// What cargo was given with `--config`, strongest first. It is empty on systems without Linux's
/// `/proc`.
pub fn configuration() -> Result<Vec<Table>, Error> {
    let parent = |process: &String| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    let is_cargo = |process: &String| {
        fs::read_link(format!("/proc/{process}/exe")).is_ok_and(|it| it.ends_with("cargo"))
    };
    let Some(cargo) = std::iter::successors(Some("self".to_owned()), parent).find(is_cargo) else {
        return Ok(Vec::new());
    };
    let process = Path::new("/proc").join(cargo);
    let file = process.join("cmdline");
    let line = fs::read(&file).map_err(Error::io("read", &file))?;
    tables(String::from_utf8_lossy(&line).split('\0'), &process.join("cwd"))
}

fn tables<'a>(words: impl Iterator<Item = &'a str>, folder: &Path) -> Result<Vec<Table>, Error> {
    // What follows `--` is for the program that cargo runs.
    let arguments = Arguments(words.take_while(|it| *it != "--").map(str::to_owned).collect());
    let values: Vec<_> = arguments.values("--config").collect();
    let table = |value: &str| value.parse().or_else(|_| read_toml(&folder.join(value)));
    values.into_iter().rev().map(table).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_options_come_first_and_files_are_read() {
        let line = "cargo run --config=a.b=1 --config Cargo.toml -- --config c=2";
        let tables = tables(line.split(' '), Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert_eq!(tables.len(), 2);
        assert!(tables[0].contains_key("package"));
        assert!(tables[1].contains_key("a"));
    }
}
