//! Reading and mending a kernel's LLVM IR, as text.

mod cycles;
mod llvm;
mod lowering;
mod mend;

use std::collections::HashMap;

use crate::Site;

pub use lowering::needed_helpers;
pub use mend::mend;

/// Whether `symbol` is a variable that is not constant.
pub fn is_mutable(ir: &str, symbol: &str) -> bool {
    let definition = ir
        .lines()
        .find_map(|line| line.strip_prefix('@')?.strip_prefix(symbol)?.strip_prefix(" = "));
    definition.is_some_and(|rest| {
        rest.split(' ').find(|word| matches!(*word, "global" | "constant")) == Some("global")
    })
}

/// The places that use `symbol`, each followed by the calls it was inlined into, and then the
/// places that use the functions they are in. The IR must have line tables.
pub fn uses_of(ir: &str, symbol: &str) -> Vec<Site> {
    let metadata: HashMap<_, _> = ir
        .lines()
        .filter(|line| line.starts_with('!'))
        .filter_map(|line| line.split_once(" = "))
        .collect();
    let field =
        |node: &str, name: &str| metadata.get(node)?.split_once(name)?.1.split([',', ')']).next();
    let (mut sites, mut symbols, mut next) = (Vec::new(), vec![unhashed(symbol)], 0);
    while let Some(&wanted) = symbols.get(next) {
        let mut function = "";
        for line in ir.lines() {
            let mut mentioned = line
                .split('@')
                .skip(1)
                .filter_map(|rest| {
                    rest.trim_start_matches('"').split(['(', ',', ' ', '"', ')']).next()
                })
                .map(unhashed);
            if line.starts_with("define") {
                function = mentioned.next().unwrap_or_default();
            } else if line.starts_with(' ') && mentioned.any(|it| it == wanted) {
                let mut place =
                    line.split_once("!dbg ").and_then(|(_, rest)| rest.split(',').next());
                while let Some(node) = place {
                    let file = field(node, "scope: ")
                        .and_then(|scope| field(field(scope, " file: ")?, "filename: "));
                    let number =
                        |name| field(node, name).and_then(|it| it.parse().ok()).unwrap_or(1);
                    sites.extend(file.map(|file| Site {
                        file: file.trim_matches('"').into(),
                        line: number("line: "),
                        column: number("column: "),
                    }));
                    place = field(node, "inlinedAt: ");
                }
                if !symbols.contains(&function) {
                    symbols.push(function);
                }
            }
        }
        next += 1;
    }
    sites
}

/// A mangled name without its hash, which differs between builds.
fn unhashed(symbol: &str) -> &str {
    symbol.rsplit_once("17h").map_or(symbol, |(name, _)| name)
}
