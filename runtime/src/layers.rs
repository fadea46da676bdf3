//! Imports run one way. The compiler allows cycles between modules, so this test refuses them.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. A module may name only those before it.
const LAYERS: &[&str] = &[
    "sync", "switches", "unwind", "error", "patience", "helpers", "backend", "trace", "order",
    "pool", "device", "memory", "dispatch", "transfer", "launch", "queue", "ptx", "expr", "raw",
    "runner", "testing",
];
/// These see the whole crate.
const ABOVE_ALL: &[&str] = &["lib", "layers", "model"];

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then_some(path)),
    }
}

/// What `code`, in the module at `layer`, names that is not below it. That includes the crate
/// root's exports, which would hide where an item is from.
fn upward_paths(code: &str, layer: usize) -> Vec<String> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = lines.flat_map(|line| line.split("crate::").skip(1));
    let first_name = |path: &str| {
        path.split(|c: char| !c.is_alphanumeric() && c != '_').next().map(String::from)
    };
    paths.filter_map(first_name).filter(|name| !LAYERS[..=layer].contains(&&**name)).collect()
}

#[test]
fn imports_run_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = files_in(root.clone());
    let mut faults = Vec::new();
    for file in &files {
        let top = Path::new(file.strip_prefix(&root).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap();
        if !ABOVE_ALL.contains(&module) {
            let layer = LAYERS.iter().position(|&known| known == module);
            let layer = layer.unwrap_or_else(|| panic!("give `{module}` a place in `LAYERS`"));
            let names = upward_paths(&fs::read_to_string(file).unwrap(), layer);
            faults.extend(names.iter().map(|name| format!("{}: crate::{name}", file.display())));
        }
    }
    assert!(files.len() > LAYERS.len());
    assert_eq!(faults, [""; 0]);
}

#[test]
fn an_upward_path_is_found_in_any_form() {
    let order = LAYERS.iter().position(|&layer| layer == "order").unwrap();
    let code = "use crate::backend::Step;\nuse crate::{Device};\n// crate::raw\nf(crate::pool::g(), crate::Stream)";
    assert_eq!(upward_paths(code, order), ["", "pool", "Stream"]);
}
