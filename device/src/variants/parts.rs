//! The text that holds all of a kernel's variants.
//!
//! It starts with comments that every module gets. Each part follows a line `//// NAME`. A module
//! is a `target`, a body's `head` up to the entry point's signature, its `start` and its `body`.

use core::fmt::Write;
use core::mem::offset_of;

use super::{Facts, Start, Variant};
use crate::abi::{CONSTANT_REGISTER, Header, LaunchState};

const PART: &str = "\n//// ";
const FIRST_WITH_CHAINING: u32 = 90;

/// Packs modules of one entry point each, of which earlier ones are preferred. The last one must
/// need no facts. `constants` are the parameters that a launch can fix, by their position.
pub fn pack(modules: &[(Facts, String)], constants: &[usize]) -> String {
    let mut text = String::new();
    let mut part = |name: &str, code: &str| _ = write!(text, "{PART}{name}\n{code}");
    for (index, (facts, module)) in modules.iter().enumerate() {
        let (target, head, body) = split(module);
        if index == 0 {
            let parameters = entry_parameters(head);
            let test = |first| cancellation_test(parameters.first().unwrap_or(&""), first);
            let wait = "\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;\n";
            let read = |(number, &position): (usize, &usize)| {
                let register = constant_register(number);
                let parameter = parameters[position];
                format!("\t.reg .b64 {register}; ld.param.b64 {register}, [{parameter}];\n")
            };
            part("target", target);
            part("target Chained", &target_with_chaining(target));
            part("start Cancellable", &test(""));
            // A launch with no token gets past the test while the kernel before it still runs.
            part("start Chained", &(test(" @is_set griddepcontrol.wait;") + wait));
            part("constants", &constants.iter().enumerate().map(read).collect::<String>());
        }
        part(&format!("head {facts}"), head);
        part(&format!("body {facts}"), body);
    }
    text
}

/// The directives up to `.address_size`, then all before the entry point's brace, and all after.
fn split(module: &str) -> (&str, &str, &str) {
    let after = |from: usize, mark: &str| {
        module[from..].find(mark).map_or(module.len(), |at| from + at + mark.len())
    };
    let head = after(0, ".address_size 64\n");
    let body = after(after(head, ".visible .entry "), "\n{\n");
    (&module[..head], &module[head..body - "{\n".len()], &module[body..])
}

fn entry_parameters(head: &str) -> Vec<&str> {
    let signature = head.rsplit(".visible .entry ").next().unwrap_or_default();
    let declarations = signature.split(".param").skip(1);
    declarations
        .filter_map(|it| it.split(['[', ',', ')']).next()?.split_whitespace().last())
        .collect()
}

/// `first` comes before the flag is read.
fn cancellation_test(header: &str, first: &str) -> String {
    format!(
        "\t{{ .reg .b32 word; .reg .b64 state; .reg .pred is_set;
\tld.param.b32 word, [{header}+{cancellable}]; setp.ne.u32 is_set, word, 0;{first}
\tld.param.b64 state, [{header}]; @is_set ld.global.b32 word, [state+{skip}];
\tsetp.ne.u32 is_set, word, 0; @is_set ret; }}\n",
        cancellable = offset_of!(Header, cancellable),
        skip = offset_of!(LaunchState, skip),
    )
}

/// Only a GPU that has `griddepcontrol` loads this, but the target must allow the instruction too.
/// The version can stay: both came with PTX 7.8, and no module is older.
fn target_with_chaining(target: &str) -> String {
    let raised = |line: &str| {
        let (arch, options) = line.split_at(line.find(',').unwrap_or(line.len()));
        match arch.strip_prefix(".target sm_").map(str::parse::<u32>) {
            Some(Ok(..FIRST_WITH_CHAINING)) => {
                format!(".target sm_{FIRST_WITH_CHAINING}{options}\n")
            }
            _ => format!("{line}\n"),
        }
    };
    target.lines().map(raised).collect()
}

fn constant_register(number: usize) -> String {
    format!("{CONSTANT_REGISTER}{number}")
}

/// Reads what [`pack`] wrote.
pub struct Variants<'a> {
    comments: &'a str,
    parts: Vec<(&'a str, &'a str)>,
}

impl<'a> Variants<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parts = text.trim_end_matches('\0').split(PART);
        let comments = parts.next().unwrap_or_default();
        Self { comments, parts: parts.filter_map(|it| it.split_once('\n')).collect() }
    }

    /// What each body needs, from the most demanding to the one for any launch.
    pub fn bodies(&self) -> impl Iterator<Item = Facts> {
        self.parts.iter().filter_map(|(name, _)| name.strip_prefix("body ")).map(Facts::named)
    }

    /// What the body for a launch with these facts needs.
    pub fn body_for(&self, facts: Facts) -> Facts {
        self.bodies().find(|&needs| facts.include(needs)).unwrap_or_default()
    }

    /// How many parameters a launch can fix.
    pub fn constants(&self) -> usize {
        self.part("constants").lines().count()
    }

    /// Whether the kernel itself limits its blocks or its registers.
    pub fn has_limits(&self) -> bool {
        let signature = self.part("head general").rsplit(".visible .entry ").next();
        let limits = [".reqntid", ".maxntid", ".maxnreg"];
        signature.is_some_and(|it| limits.iter().any(|limit| it.contains(limit)))
    }

    fn part(&self, name: &str) -> &'a str {
        self.parts.iter().find(|part| part.0 == name).map_or("", |part| part.1)
    }

    /// A whole module. `constants` has a value for each parameter that can be fixed, or is empty.
    pub fn module(&self, variant: Variant, constants: &[u64]) -> String {
        let Variant { facts, start, fits_any_block } = variant;
        let body = self.body_for(facts);
        let fixed = |(number, value): (usize, &u64)| {
            let register = constant_register(number);
            format!("\t.reg .b64 {register}; mov.b64 {register}, {value:#x};\n")
        };
        let fixed: String = constants.iter().enumerate().map(fixed).collect();
        [
            self.comments,
            &format!("// variant {body}\n"),
            self.part(if start == Start::Chained { "target Chained" } else { "target" }),
            self.part(&format!("head {body}")),
            if fits_any_block && !self.has_limits() { ".maxntid 1024, 1, 1\n" } else { "" },
            "{\n",
            self.part(&format!("start {start:?}")),
            if constants.is_empty() { self.part("constants") } else { &fixed },
            self.part(&format!("body {body}")),
        ]
        .concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chained_target(target: &str) -> String {
        let module = format!(
            ".version 9.0\n.target {target}\n.address_size 64\n.visible .entry k()\n{{\nret;\n}}\n"
        );
        let text = pack(&[(Facts::default(), module)], &[]);
        let chained = Variant { start: Start::Chained, ..Variant::default() };
        let module = Variants::new(&text).module(chained, &[]);
        module.lines().find_map(|line| line.strip_prefix(".target ")).unwrap().to_owned()
    }

    #[test]
    fn a_chained_start_raises_each_older_target() {
        for target in ["sm_75", "sm_80", "sm_86", "sm_87", "sm_88", "sm_89"] {
            assert_eq!(chained_target(target), "sm_90", "{target}");
        }
        assert_eq!(chained_target("sm_87, debug"), "sm_90, debug");
    }

    #[test]
    fn a_chained_start_keeps_a_target_that_allows_it() {
        for target in ["sm_90", "sm_90a", "sm_100", "sm_100f", "sm_110", "sm_120a, debug"] {
            assert_eq!(chained_target(target), target);
        }
    }
}
