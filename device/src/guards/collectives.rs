//! Keeps threads that meet in different barriers or collectives from hanging or faulting the GPU.
//!
//! The hardware has four rules that safe code could break:
//!
//! - The lanes of a warp must meet in the same kind of instruction. So lanes that do not arrive
//!   together compare kinds with `match`, the one instruction in which they can meet unprepared.
//! - A block must not meet in a plain and a counting barrier at once. So if a kernel counts at
//!   any barrier, it counts at all. A plain one adds nothing to the count, as on the CPU.
//! - The lanes of a warp must count in the very same instruction, or an H100 writes the count to
//!   the wrong register of some. So lanes that do not arrive together call one function for it.
//! - A block must not wait in its own barrier and the cluster's at once. So a counting barrier
//!   comes before each, at which the threads bound for the block's own are counted.
//!
//! A whole warp that arrives together pays one test for each run of code without branches. All else
//! is out of its way, at the end of the function.

use super::Violation;

const PLAIN_BARRIER: &str = "barrier.sync";
const COUNTING_BARRIER: &str = "barrier.red.popc.u32";
const CLUSTER_BARRIER: &str = "barrier.cluster.arrive";
const COUNT: &str = "__warplend_count";
const REGISTERS: &str =
    ".reg .b32 %guard_word, %guard_lanes; .reg .pred %guard_holds, %guard_vote;";

/// The guards that one kernel needs.
pub struct CollectiveGuards {
    /// The instructions in which its threads wait for each other.
    used: Vec<String>,
    /// Whether it has both the block's barrier and the cluster's.
    has_both_scopes: bool,
    /// Whether it counts at a barrier, and so at all of them.
    counts: bool,
}

fn words(line: &str) -> Vec<&str> {
    line.split([' ', '\t', ',', ';']).filter(|it| !it.is_empty()).collect()
}

/// The instruction on this line, if a whole warp or more meets in it.
fn collective(line: &str) -> Option<&str> {
    match words(line)[..] {
        [name @ PLAIN_BARRIER, "0"]
        | [name @ COUNTING_BARRIER, _, "0", _, ..]
        | [name @ CLUSTER_BARRIER] => Some(name),
        [name, .., "-1" | "0xffffffff"] => {
            let families = ["shfl.sync", "vote.sync", "bar.warp.sync"];
            families.iter().any(|family| name.starts_with(family)).then_some(name)
        }
        _ => None,
    }
}

/// Whether the line can be copied, and always leads to the next.
fn is_straight(line: &str) -> bool {
    let code = line.split("//").next().unwrap_or_default();
    let leaves = |word: &&str| {
        let name = word.trim_start_matches('{').split('.').next();
        matches!(name, Some("bra" | "brx" | "call" | "ret" | "exit" | "trap"))
    };
    code.matches('{').count() == code.matches('}').count()
        && !code.replace("::", "").contains(':')
        && !code.trim_start().starts_with('.')
        && !words(code).iter().any(leaves)
}

fn is_barrier(instruction: &str) -> bool {
    instruction.starts_with("barrier.")
}

/// How many of the first lines share a guard: collectives of a warp, and straight code between them.
fn run_length(lines: &[&str]) -> usize {
    let belongs = |line: &&&str| is_straight(line) && !collective(line).is_some_and(is_barrier);
    let run = lines.iter().take_while(belongs).enumerate();
    run.filter(|(_, line)| collective(line).is_some()).last().map_or(1, |(index, _)| index + 1)
}

impl CollectiveGuards {
    /// Looks at the text of all of a kernel's functions.
    pub fn new<'a>(functions: impl Iterator<Item = &'a str>) -> Self {
        let mut used: Vec<_> = functions.flat_map(str::lines).filter_map(collective).collect();
        used.sort_unstable();
        used.dedup();
        let has_both_scopes = used.contains(&CLUSTER_BARRIER)
            && (used.contains(&PLAIN_BARRIER) || used.contains(&COUNTING_BARRIER));
        let counts = has_both_scopes || used.contains(&COUNTING_BARRIER);
        Self { used: used.into_iter().map(str::to_owned).collect(), has_both_scopes, counts }
    }

    /// A function that the guards call, which must come before the kernel's.
    pub fn helper(&self) -> Option<String> {
        self.counts.then(|| {
            format!(
                ".func (.param .b32 func_retval0) {COUNT}(.param .b32 vote)
{{
\t.reg .b32 word; .reg .pred flag;
\tld.param.b32 word, [vote]; setp.ne.u32 flag, word, 0;
\t{COUNTING_BARRIER} word, 0, flag;
\tst.param.b32 [func_retval0], word; ret;
}}
"
            )
        })
    }

    /// Numbers an instruction. Those in which lanes may meet, once guarded, get the same number.
    fn kind(&self, instruction: &str) -> usize {
        let is_same = |it: &String| it == instruction || is_barrier(instruction) && is_barrier(it);
        self.used.iter().position(is_same).unwrap_or_default()
    }

    /// Code that fails unless all lanes are bound for this kind of instruction. It is empty if the
    /// kernel has only one kind.
    fn comparison(&self, instruction: &str) -> String {
        if self.used.iter().all(|it| self.kind(it) == 0) {
            return String::new();
        }
        format!(
            "\tmatch.all.sync.b32 %guard_lanes|%guard_holds, {}, -1; @!%guard_holds bra {};\n",
            self.kind(instruction),
            Violation::MixedCollectives.label()
        )
    }

    /// Adds the guards to the text of one of the kernel's functions.
    pub fn add_to(&self, function: &str) -> String {
        let lines: Vec<_> = function.lines().collect();
        let mut writer =
            Writer { guards: self, text: String::new(), tail: String::new(), depth: 0, forks: 0 };
        let mut rest = &lines[..];
        while let [line, ..] = rest {
            let length = collective(line).map_or(1, |_| run_length(rest));
            match collective(line) {
                Some(instruction) if is_barrier(instruction) => writer.barrier(instruction, line),
                Some(instruction) => writer.run(instruction, &rest[..length]),
                None => writer.copy(line),
            }
            rest = &rest[length..];
        }
        let Writer { mut text, tail, forks, .. } = writer;
        if forks > 0 {
            text.insert_str(text.rfind('}').unwrap_or(text.len()), &tail);
            text = text.replacen("{\n", &format!("{{\n\t{REGISTERS}\n"), 1);
        }
        if text.contains(&Violation::MixedCollectives.label()) {
            Violation::MixedCollectives.add_handler(&mut text);
        }
        text
    }
}

/// Writes one function.
struct Writer<'a> {
    guards: &'a CollectiveGuards,
    text: String,
    /// The code for lanes that do not arrive together.
    tail: String,
    /// How many braces are open. A label is visible only inside its own.
    depth: isize,
    forks: usize,
}

impl Writer<'_> {
    fn copy(&mut self, line: &str) {
        let code = line.split("//").next().unwrap_or_default();
        self.depth += code.matches('{').count() as isize - code.matches('}').count() as isize;
        self.text.extend([line, "\n"]);
    }

    /// Writes a branch. A warp that arrives whole runs `together`. Other lanes run the code that
    /// `apart` returns, which is given the label of `together`.
    fn fork(&mut self, together: &str, apart: impl FnOnce(&str) -> String) {
        self.forks += 1;
        let [start, aside, end] =
            ["together", "apart", "joined"].map(|it| format!("${it}_{}", self.forks));
        self.text += &format!(
            "\tactivemask.b32 %guard_word; setp.eq.u32 %guard_holds, %guard_word, -1; \
             @!%guard_holds bra.uni {aside};\n{start}:\n{together}"
        );
        let aside = format!("{aside}:\n{}\tbra.uni {end};\n", apart(&start));
        match self.depth {
            1 => self.tail += &aside,
            _ => self.text += &format!("\tbra.uni {end};\n{aside}"),
        }
        self.text += &format!("{end}:\n");
    }

    /// Lines of which the first has the collective `instruction`.
    fn run(&mut self, instruction: &str, lines: &[&str]) {
        let guards = self.guards;
        let comparison = self.guards.comparison(instruction);
        match lines {
            _ if comparison.is_empty() => lines.iter().for_each(|line| self.copy(line)),
            [line] => {
                self.fork("", |_| comparison);
                self.copy(line);
            }
            _ => {
                let checked = |line: &&str| {
                    collective(line).map(|it| guards.comparison(it)).unwrap_or_default()
                        + line
                        + "\n"
                };
                self.fork(&(lines.join("\n") + "\n"), |_| lines.iter().map(checked).collect());
            }
        }
    }

    fn barrier(&mut self, instruction: &str, line: &str) {
        if !self.guards.counts {
            return self.run(instruction, &[line]);
        }
        if self.guards.has_both_scopes {
            self.count_constant(instruction != CLUSTER_BARRIER);
        }
        match words(line)[..] {
            [COUNTING_BARRIER, result, _, vote, ..] => {
                self.text += &format!("\tmov.pred %guard_vote, {vote};\n");
                let rest = line.split_once(';').map_or("", |(_, rest)| rest);
                // The braces that only declare the vote are closed first, to free the labels.
                let closes_first = rest.trim() == "}" && result.starts_with('%');
                self.copy(if closes_first { rest } else { "" });
                self.count(result);
                self.copy(if closes_first { "" } else { rest });
            }
            [PLAIN_BARRIER, ..] => self.count_constant(false),
            _ => {
                let label = Violation::MixedCollectives.label();
                self.text += &format!(
                    "\tsetp.eq.u32 %guard_holds, %guard_word, 0; @!%guard_holds bra {label};\n"
                );
                self.copy(line);
            }
        }
    }

    /// A barrier that leaves the number of votes in `%guard_word`.
    fn count_constant(&mut self, vote: bool) {
        self.text += &format!("\tmov.pred %guard_vote, {};\n", -i32::from(vote));
        self.count("%guard_word");
    }

    /// A barrier that puts into the register `result` how many threads have `%guard_vote`.
    fn count(&mut self, result: &str) {
        let comparison = self.guards.comparison(COUNTING_BARRIER);
        // A warp whose other lanes have ended is together too. synccheck would fault it in the helper.
        self.fork(&format!("\t{COUNTING_BARRIER} {result}, 0, %guard_vote;\n"), |together| {
            format!(
                "{comparison}\tvote.sync.ballot.b32 %guard_lanes, 1, -1; activemask.b32 %guard_word; \
                 setp.eq.u32 %guard_holds, %guard_word, %guard_lanes; @%guard_holds bra.uni {together};
\t{{ .param .b32 given; .param .b32 got; selp.u32 %guard_word, 1, 0, %guard_vote; \
                 st.param.b32 [given], %guard_word; call.uni (got), {COUNT}, (given); \
                 ld.param.b32 {result}, [got]; }}\n"
            )
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHUFFLE: &str = "shfl.sync.idx.b32 a, a, 0, 31, -1;";

    fn guarded(lines: &[&str]) -> String {
        let function = format!("{{\n{}\nbarrier.sync 0;\n}}", lines.join("\n"));
        CollectiveGuards::new([&*function].into_iter()).add_to(&function)
    }

    #[test]
    fn only_lanes_apart_compare_and_they_do_so_at_each_step() {
        let text = guarded(&[SHUFFLE, "add.u32 a, a, 1;", SHUFFLE]);
        let (together, apart) = text.split_once("\n$apart_1:").unwrap();
        let counts =
            |code: &str| ["match.all", "shfl", "add.u32"].map(|it| code.matches(it).count());
        assert_eq!((counts(together), counts(apart)), ([0, 2, 1], [3, 2, 1]), "{text}");
    }

    #[test]
    fn a_run_ends_wherever_lanes_could_leave_or_join_it() {
        for line in [
            "$L1:",
            "@p bra $L1;",
            "call.uni f;",
            "{ // callseq",
            "@p exit;",
            ".reg .b32 b;",
            "barrier.sync 0;",
        ] {
            assert_eq!(run_length(&[SHUFFLE, SHUFFLE, line, SHUFFLE]), 2, "{line}");
        }
    }
}
