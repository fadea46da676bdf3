//! The copy of a crate that is expanded: the items to expand stand between markers, and other
//! functions have no body. Every token stays on its line.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use crate::Error;
use crate::reach::tree::{CrateId, FileId, ItemId, Kind, Tree};

pub const START: &str = "\"warplend: start\"";
pub const END: &str = "\"warplend: end\"";
/// The number of tokens in `const _: &str =`, which stands before each marker.
pub const BEFORE_MARKER: usize = 6;
/// Shows how this compiler prints a `$crate`.
const DOLLAR_CRATE_SAMPLE: &str = "\nmacro_rules! __warplend_sample { () => { const _: () = { use $crate::{}; }; } } __warplend_sample!();";

/// The folders whose other files a relative path can name in the copy.
#[derive(Clone, Copy, PartialEq)]
pub enum Surroundings {
    /// Those between each source file and the folder in which cargo runs rustc.
    Project,
    /// Those up to the root, some of which may hold thousands of files.
    All,
}

struct Skeleton<'a> {
    tree: &'a Tree,
    /// Where the copies lie, each under its original's whole path.
    mirror: &'a Path,
    directory: &'a Path,
    expanded: &'a [ItemId],
    /// For each file, ranges of bytes and their replacements.
    edits: BTreeMap<FileId, Vec<(Range<usize>, String)>>,
}

/// Writes the copy into `mirror`, and gives the arguments that make rustc read it.
pub fn write(
    tree: &Tree,
    krate: CrateId,
    expanded: &[ItemId],
    mirror: &Path,
    surroundings: Surroundings,
) -> Result<Vec<String>, Error> {
    let krate = &tree.crates[krate];
    let mut skeleton = Skeleton {
        tree,
        mirror,
        directory: &krate.unit.directory,
        expanded,
        edits: BTreeMap::new(),
    };
    skeleton.visit(&krate.top);
    let mut folders = BTreeSet::new();
    for file in krate.root_file..tree.files.len() {
        let original = skeleton.directory.join(&tree.files[file].path);
        let copy = skeleton.copy_of(&original);
        let text =
            skeleton.text(file) + if file == krate.root_file { DOLLAR_CRATE_SAMPLE } else { "" };
        let written = fs::create_dir_all(copy.parent().unwrap_or(mirror))
            .and_then(|()| fs::write(&copy, text));
        written.map_err(Error::io("write", &copy))?;
        let is_linked = |it: &&Path| {
            surroundings == Surroundings::All
                || it.starts_with(skeleton.directory)
                || Some(*it) == original.parent()
        };
        folders.extend(original.ancestors().skip(1).take_while(is_linked).map(Path::to_owned));
    }
    // A macro may include any file, or declare a module, by a relative path. The links come last,
    // so that nothing is written through one.
    for entry in folders.iter().flat_map(fs::read_dir).flatten().flatten() {
        link(&entry.path(), &skeleton.copy_of(&entry.path()));
    }
    let root = &tree.files[krate.root_file].path;
    let shown = if root.is_relative() { Path::new("") } else { skeleton.directory };
    Ok(vec![
        skeleton.copy_of(root).display().to_string(),
        format!(
            "--remap-path-prefix={}={}",
            skeleton.copy_of(skeleton.directory).display(),
            shown.display()
        ),
    ])
}

/// A failure is ignored: either the copy has that name already, or rustc will report the missing
/// file.
fn link(original: &Path, link: &Path) {
    #[cfg(unix)]
    let _ = std::os::unix::fs::symlink(original, link);
    #[cfg(not(unix))]
    let _ = fs::hard_link(original, link);
}

impl Skeleton<'_> {
    fn copy_of(&self, original: &Path) -> PathBuf {
        let mut relative = PathBuf::new();
        for part in self.directory.join(original).components() {
            match part {
                Component::Normal(name) => relative.push(name),
                Component::ParentDir => _ = relative.pop(),
                _ => {}
            }
        }
        self.mirror.join(relative)
    }

    fn replace(&mut self, file: FileId, tokens: Range<usize>, text: String) {
        let all = &self.tree.files[file].tokens.0;
        let last = all[tokens.end - 1];
        self.edits
            .entry(file)
            .or_default()
            .push((all[tokens.start].offset..last.offset + last.text.len(), text));
    }

    /// Points the tokens that name the file `named` at its copy.
    fn redirect(&mut self, file: FileId, tokens: Range<usize>, named: FileId) {
        self.replace(file, tokens, format!("{:?}", self.copy_of(&self.tree.files[named].path)));
    }

    fn visit(&mut self, items: &[ItemId]) {
        let tree = self.tree;
        for &id in items {
            let item = &tree.items[id];
            let tokens = tree.tokens(id);
            let outline = item.outline;
            match (&item.kind, outline.body) {
                _ if self.expanded.binary_search(&id).is_ok() => {
                    let start = start_with_comments(tree, id);
                    let last = tokens.0[outline.end - 1];
                    let end = last.offset + last.text.len();
                    let edits = self.edits.entry(item.file).or_default();
                    edits.push((start..start, format!(" const _: &str = {START};")));
                    edits.push((end..end, format!(" const _: &str = {END};")));
                    continue;
                }
                (Kind::Function | Kind::HostFunction, Some(open)) => {
                    self.replace(item.file, open..outline.end, "{}".to_owned());
                    continue;
                }
                (&Kind::Include(file), Some(open)) => {
                    self.redirect(item.file, tokens.inside(open), file)
                }
                (&Kind::Module(_, Some(file)), _) => {
                    let attributes = tree.config(item.file).attributes(outline.start..outline.head);
                    if let Some(path) = attributes.iter().find(|it| tokens.text(it.start) == "path")
                    {
                        self.redirect(item.file, path.start + 2..path.end, file);
                    }
                }
                _ => {}
            }
            self.visit(&item.children);
        }
    }

    fn text(&mut self, id: FileId) -> String {
        let config = self.tree.config(id);
        let file = config.file;
        if file.text.contains("target_") {
            for at in file.tokens.all().filter(|&at| file.tokens.0[at].text.starts_with("target_"))
            {
                if let Some(holds) = config.on_gpu(at) {
                    self.replace(id, at..at + 3, if holds { "all()" } else { "any()" }.to_owned());
                }
            }
        }
        let mut edits = self.edits.remove(&id).unwrap_or_default();
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut text = String::new();
        let mut at = 0;
        for (range, replacement) in edits {
            // An edit inside a removed body has nothing left to change.
            if range.start >= at {
                text.extend([&file.text[at..range.start], &replacement]);
                text.extend(file.text[range.clone()].matches('\n'));
                at = range.end;
            }
        }
        text + &file.text[at..]
    }
}

/// Where an item starts in bytes, with its documentation, which a derive may read.
fn start_with_comments(tree: &Tree, id: ItemId) -> usize {
    let file = &tree.files[tree.items[id].file];
    let start = tree.items[id].outline.start;
    let first = file.tokens.0[start].offset;
    let gap =
        start.checked_sub(1).map_or(0, |it| file.tokens.0[it].offset + file.tokens.text(it).len());
    let mut at = gap;
    for line in file.text[gap..first].split_inclusive('\n') {
        let comment = line.trim_start();
        if comment.starts_with("///") && !comment.starts_with("////")
            || comment.starts_with("/** ")
            || comment.trim_end() == "/**"
        {
            // Inside a block comment a marker would be lost, so it goes before the whole gap.
            let has_inner =
                file.text[gap..at].contains("//!") || file.text[gap..at].contains("/*!");
            return if has_inner { at } else { gap };
        }
        at += line.len();
    }
    first
}
