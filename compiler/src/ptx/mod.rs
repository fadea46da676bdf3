//! Cuts the child's PTX down to one entry point, and adds what Rust cannot express.

mod checks;
mod stack;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use warplend_device::abi::{CollectiveGuards, guard_atomics};

use crate::{Entry, Options};

pub use checks::{Flaw, mutable_static};

/// The prefix of the static that holds the values of an entry's layout probes. The entry's index
/// follows.
pub const LAYOUTS: &str = "__WARPLEND_LAYOUTS_";
const HEADER: &str = "__warplend_header";

/// A function, a variable, or the declaration of one.
#[derive(Clone)]
struct Item {
    name: String,
    text: String,
    /// The words of its body or initialiser.
    mentions: BTreeSet<String>,
}

pub struct Ptx {
    preamble: String,
    items: Vec<Item>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_name =
        |word: &&str| word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_$.%".contains(letter))
        .filter(is_name)
}

/// Escapes `%` and all but printable ASCII as `%XX`. The driver refuses any other byte, even in a
/// comment.
pub fn ascii(text: impl AsRef<[u8]>) -> String {
    text.as_ref()
        .iter()
        .map(|&byte| {
            if matches!(byte, b' '..=b'~') && byte != b'%' {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        })
        .collect()
}

/// A comment that holds the values of an entry's layout probes.
pub fn note_layouts(layouts: &[u64]) -> String {
    format!("// layouts{}\n", layouts.iter().map(|value| format!(" {value}")).collect::<String>())
}

/// Reads the values back from the comment that [`note_layouts`] makes.
pub fn layouts(ptx: &str) -> Vec<u64> {
    let line = ptx.lines().find_map(|line| line.strip_prefix("// layouts")).unwrap_or_default();
    line.split_whitespace().filter_map(|number| number.parse().ok()).collect()
}

/// Starts a comment that the macro turns into a warning.
pub const WARNING: &str = "// warning ";

pub fn warnings(ptx: &str) -> Vec<String> {
    ptx.lines().filter_map(|line| line.strip_prefix(WARNING)).map(str::to_owned).collect()
}

impl Item {
    fn new(text: String) -> Self {
        let mut words = words(&text).filter(|word| *word != "func_retval0");
        let name = words.next().unwrap_or_default().to_owned();
        let mentions = words.filter(|word| !word.contains('.')).map(str::to_owned).collect();
        Self { name, text, mentions }
    }

    fn is_entry(&self) -> bool {
        self.text.starts_with(".visible .entry")
    }
}

impl Ptx {
    pub fn parse(text: &str) -> Self {
        let mut preamble = String::new();
        let mut items = Vec::new();
        let mut current = String::new();
        let mut depth = 0;
        for line in text.lines() {
            // Strings occur only in pragmas, which hold no slashes.
            let line = line.split("//").next().unwrap_or_default().trim_end();
            if [".version", ".target", ".address_size"].iter().any(|it| line.starts_with(it)) {
                preamble.extend([line, "\n"]);
            } else if !line.is_empty() {
                current.extend([line, "\n"]);
                depth += line.matches('{').count();
                depth -= line.matches('}').count().min(depth);
                if depth == 0 && line.ends_with([';', '}']) {
                    items.push(Item::new(std::mem::take(&mut current)));
                }
            }
        }
        Self { preamble, items }
    }

    fn by_name(&self) -> HashMap<&str, &Item> {
        // A definition comes after its declaration.
        self.items.iter().map(|item| (&*item.name, item)).collect()
    }

    pub fn reachable_from(&self, entry: &Entry) -> Self {
        let by_name = self.by_name();
        let mut reached = BTreeSet::new();
        let mut pending = vec![&*entry.symbol];
        while let Some(name) = pending.pop() {
            if let Some(item) = by_name.get(name).filter(|_| reached.insert(name)) {
                pending.extend(item.mentions.iter().map(String::as_str));
            }
        }
        Self {
            preamble: self.preamble.clone(),
            items: self
                .items
                .iter()
                .filter(|item| reached.contains(&*item.name))
                .cloned()
                .collect(),
        }
    }

    pub fn layouts_of(&self, entry: usize) -> Vec<u64> {
        let text = self.by_name().get(&*format!("{LAYOUTS}{entry}")).map_or("", |item| &item.text);
        let initialiser = text.split_once('{').map_or("", |(_, rest)| rest);
        let mut bytes: Vec<u8> = initialiser
            .split(|it: char| !it.is_ascii_digit())
            .filter_map(|it| it.parse().ok())
            .collect();
        // Zeros at the end are left out, so the array ends with a 1.
        bytes.pop();
        bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
    }

    /// Keeps threads that meet in different barriers or collectives from hanging the GPU.
    fn guard_collectives(&mut self) {
        let guards = CollectiveGuards::new(self.items.iter().map(|item| &*item.text));
        self.items.iter_mut().for_each(|item| *item = Item::new(guards.add_to(&item.text)));
        self.items.splice(..0, guards.helper().map(Item::new));
    }

    pub fn finish(mut self, entry: &Entry, options: &Options) -> String {
        let stack_bytes = self.guard_stack(options.stack);
        self.guard_collectives();
        self.items.iter_mut().for_each(|item| item.text = guard_atomics(&item.text));
        let mut ptx = self.preamble.clone();
        ptx.extend(stack_bytes.map(|bytes| format!("// stack {bytes}\n")));
        let is_used =
            |variable: &str| self.items.iter().any(|item| item.mentions.contains(variable));
        let shares_header =
            self.items.iter().any(|item| !item.is_entry() && item.mentions.contains(HEADER));
        for (is_needed, declaration) in [
            (is_used("__warplend_shared"), ".extern .shared .align 128 .b8 __warplend_shared[];\n"),
            (is_used("__warplend_scratch"), ".shared .align 16 .b8 __warplend_scratch[1040];\n"),
            (shares_header, ".shared .align 16 .b8 __warplend_header[16];\n"),
        ] {
            ptx.extend(is_needed.then_some(declaration));
        }
        for item in &self.items {
            match item.text.split_once("\n{\n").filter(|_| item.is_entry()) {
                Some((signature, body)) => {
                    let parameter = format!("{}_param_0", entry.symbol);
                    let _ = write!(ptx, "{signature}\n{}{{\n", directives(options));
                    if shares_header {
                        let _ = writeln!(
                            ptx,
                            "\t{{ .reg .b64 a, b; ld.param.u64 a, [{parameter}]; ld.param.u64 b, [{parameter}+8]; st.volatile.shared.v2.u64 [{HEADER}], {{a, b}}; }}"
                        );
                    }
                    for line in body.lines() {
                        let read = line.contains(HEADER).then(|| {
                            line.replace("ld.volatile.shared", "ld.param")
                                .replace(HEADER, &parameter)
                        });
                        ptx.extend([read.as_deref().unwrap_or(line), "\n"]);
                    }
                }
                None => ptx += &item.text,
            }
        }
        ptx
    }
}

fn directives(options: &Options) -> String {
    let shape = |[x, y, z]: [u32; 3]| format!("{x}, {y}, {z}");
    let block = options
        .block
        .map(|it| format!(".reqntid {}\n", shape(it)))
        .or(options.max_threads.map(|it| format!(".maxntid {it}, 1, 1\n")));
    let others = [
        options.min_blocks.map(|it| format!(".minnctapersm {it}\n")),
        options.max_registers.map(|it| format!(".maxnreg {it}\n")),
        options.cluster.map(|it| format!(".explicitcluster\n.reqnctapercluster {}\n", shape(it))),
    ];
    block.into_iter().chain(others.into_iter().flatten()).collect()
}
