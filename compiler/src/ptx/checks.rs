//! Finds what would fail, or go wrong silently, once the PTX is on a GPU.

use std::collections::HashMap;

use super::{Item, Ptx};
use crate::{Entry, Options, ir};

/// What the driver defines.
const SUPPLIED: [&str; 2] = ["vprintf", "cudaGraphSetConditional"];

pub struct Flaw {
    /// The function or variable whose use is at fault.
    pub symbol: String,
    pub message: String,
}

/// The last part of a mangled name.
fn readable(symbol: &str) -> String {
    let path = format!("{:#}", rustc_demangle::demangle(symbol));
    path.rsplit("::").next().unwrap_or(&path).to_owned()
}

pub fn mutable_static(name: &str) -> String {
    format!(
        "the static `{name}` is mutable, and each device would have its own; pass its value as a parameter, or use `Cells`"
    )
}

/// Why a symbol is not defined. `std` calls `warplend_lacks_*` wherever it would leave the process.
fn undefined(symbol: &str) -> String {
    let service = match symbol.strip_prefix("warplend_lacks_") {
        Some("alloc" | "collections") => {
            return "it allocates memory, and the GPU has no heap; use an array, or pass a buffer to the kernel".to_owned();
        }
        Some("fs" | "path" | "fd") => "the file system",
        Some("time") => "the clock",
        Some("thread" | "thread_local" | "sync") => "the host's threads or locks",
        Some("random") => "the system's random numbers",
        Some(_) => "the operating system",
        None if symbol.starts_with("__getrandom") => "the system's random numbers",
        None => {
            return format!(
                "`{}` is a foreign symbol, which the GPU cannot link to; call a Rust function by its path instead, or use it on the host",
                readable(symbol)
            );
        }
    };
    format!(
        "it uses {service}, which only the host has; do that there, and pass the result to the kernel"
    )
}

impl Ptx {
    pub fn flaw(&self, entry: &Entry, options: &Options, ir: &str) -> Option<Flaw> {
        let flaw = |symbol: &str, message| Some(Flaw { symbol: symbol.to_owned(), message });
        let by_name = self.by_name();
        for Item { name, .. } in &self.items {
            // Of a declaration and its definition, the definition counts.
            let text = &by_name[name.as_str()].text;
            if let Some(arch) = name.strip_prefix("warplend_needs_arch_") {
                return flaw(
                    name,
                    format!(
                        "this needs a newer GPU than the kernel is compiled for; write `#[kernel(arch = \"{arch}\")]`"
                    ),
                );
            } else if text.starts_with(".extern") && !SUPPLIED.contains(&name.as_str()) {
                return flaw(name, undefined(name));
            } else if text.lines().count() == 1
                && !name.starts_with("anon")
                && ir::is_mutable(ir, name)
            {
                // The user's own statics are refused earlier, so this is a library's, and the
                // message names its crate.
                let path = format!("{:#}", rustc_demangle::demangle(name));
                let name_in_crate = match path.trim_start_matches('<').split_once("::") {
                    Some((krate, _)) => format!("{krate}::{}", readable(name)),
                    None => path,
                };
                return flaw(name, mutable_static(&name_in_crate));
            }
        }
        let has = |instruction| self.items.iter().any(|item| item.text.contains(instruction));
        // Only the grid barrier votes with this instruction.
        if has("barrier.cluster.arrive") && has("vote.sync.any") {
            let message = "blocks could wait for ever if some met in the cluster's barrier and others in the grid's; use only one of the two in a kernel";
            return flaw("", message.to_owned());
        }
        let parameters = by_name
            .get(&*entry.symbol)
            .and_then(|item| item.text.split_once("\n{\n"))
            .map(|(signature, _)| signature.matches(".param").count());
        if parameters != Some(entry.parameters) {
            let found = parameters.unwrap_or(0);
            return flaw(
                "",
                format!(
                    "the PTX has {found} parameters where the host passes {}; report this to warplend",
                    entry.parameters
                ),
            );
        }
        let recursive = find_cycle(&entry.symbol, &by_name, &mut HashMap::new())
            .filter(|_| options.stack.is_none())?;
        flaw(
            recursive,
            format!(
                "`{}` is recursive, so the stack that it needs is unknown; state it in bytes, as in `#[kernel(stack = 4096)]`",
                readable(recursive)
            ),
        )
    }
}

/// `is_open` tells, for each item seen, whether it is on the path to this one.
fn find_cycle<'a>(
    name: &'a str,
    by_name: &HashMap<&str, &'a Item>,
    is_open: &mut HashMap<&'a str, bool>,
) -> Option<&'a str> {
    // A thread enters the panic handler at most twice, and a table may point into itself.
    let item = by_name
        .get(name)
        .filter(|_| !name.contains("rust_begin_unwind") && !name.contains("slice_error_fail"))
        .filter(|_| !super::stack::is_sort(name))?;
    if let Some(&is_open) = is_open.get(name) {
        return (is_open && item.text.contains(".func")).then_some(name);
    }
    is_open.insert(name, true);
    let cycle = item.mentions.iter().find_map(|next| find_cycle(next, by_name, is_open));
    is_open.insert(name, false);
    cycle
}
