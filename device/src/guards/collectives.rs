//! Keeps threads that meet in different barriers or collectives from hanging or faulting the GPU.
//!
//! The hardware has four rules that safe code could break:
//!
//! - The lanes of a warp must meet in the same kind of instruction. So they first compare kinds
//!   with `match`, which is then the one instruction in which they can meet unprepared. From
//!   `sm_80` on, ptxas drops it wherever the lanes run together. Elsewhere it costs a branch, so
//!   one comparison serves a whole run of code without branches, if all lanes are at its start.
//! - A block must not meet in a plain and a counting barrier at once. So if a kernel counts at
//!   any barrier, it counts at all. A plain one adds nothing to the count, as on the CPU.
//! - The lanes of a warp must count in the very same instruction, or an H100 writes the count to
//!   the wrong register of some. So lanes that do not arrive together call one function for it.
//! - A block must not wait in its own barrier and the cluster's at once. So a counting barrier
//!   comes before each, at which the threads bound for the block's own are counted.

use super::Violation;

const PLAIN_BARRIER: &str = "barrier.sync";
const COUNTING_BARRIER: &str = "barrier.red.popc.u32";
const CLUSTER_BARRIER: &str = "barrier.cluster.arrive";
const COUNT: &str = "__warplend_count";
/// Runs are numbered from here, above all kinds.
const FIRST_RUN: usize = 1 << 16;

/// The guards that one kernel needs.
pub struct CollectiveGuards {
    /// The instructions in which its threads wait for each other.
    used: Vec<String>,
    /// Whether it has both the block's barrier and the cluster's.
    has_both_scopes: bool,
    /// Whether it counts at a barrier, and so at all of them.
    counts: bool,
    /// How many runs have been guarded.
    runs: usize,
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

/// Code that sets `same` if all lanes of the warp have `value`.
fn compare(value: usize) -> String {
    format!("match.all.sync.b32 lanes|same, {value}, -1;")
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
        Self {
            used: used.into_iter().map(str::to_owned).collect(),
            has_both_scopes,
            counts,
            runs: 0,
        }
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

    /// The same number for instructions in which lanes may meet, once they are guarded.
    fn kind(&self, instruction: &str) -> usize {
        let is_barrier = instruction.starts_with("barrier.");
        let is_same = |it: &String| it == instruction || is_barrier && it.starts_with("barrier.");
        self.used.iter().position(is_same).unwrap_or_default()
    }

    /// One of those functions with its guards.
    pub fn add_to(&mut self, function: &str) -> String {
        let (lines, mut text): (Vec<_>, _) = (function.lines().collect(), String::new());
        let mut rest = &lines[..];
        while let [line, ..] = rest {
            let straight = rest.iter().take_while(|it| is_straight(it));
            let length = collective(line).and_then(|_| {
                let found = straight.enumerate().filter(|(_, it)| collective(it).is_some());
                found.last().map(|(index, _)| index + 1)
            });
            let (run, after) = rest.split_at(length.unwrap_or(1));
            text += &self.guarded_run(run);
            rest = after;
        }
        if text.contains(&Violation::MixedCollectives.label()) {
            Violation::MixedCollectives.add_handler(&mut text);
        }
        text
    }

    /// Lanes that are not all at the start of one run compare a second time, now their kinds. So
    /// a lane that compares kinds at once must be ready to do it again.
    fn guarded_run(&mut self, run: &[&str]) -> String {
        let unchecked: String = run.iter().map(|line| self.counted(line)).collect();
        let has_several_kinds = self.used.iter().any(|it| self.kind(it) != 0);
        if !has_several_kinds || collective(run[0]).is_none() {
            return unchecked;
        }
        let label = Violation::MixedCollectives.label();
        let registers = ".reg .b32 lanes; .reg .pred same;";
        let checked = |(index, line): (usize, &&str)| {
            let Some(instruction) = collective(line) else { return self.counted(line) };
            let compare = compare(self.kind(instruction));
            let is_first = index > 0 || run.len() == 1;
            let first = if is_first { format!("{compare} @same bra $met;") } else { String::new() };
            let line = self.counted(line);
            format!("\t{{ {registers} {first} {compare} @!same bra {label}; $met: }}\n{line}")
        };
        let checked: String = run.iter().enumerate().map(checked).collect();
        if run.len() == 1 {
            return checked;
        }
        self.runs += 1;
        let (number, compare) = (self.runs, compare(FIRST_RUN + self.runs));
        format!(
            "\t{{ {registers} {compare} @!same bra $apart_{number}; }}\n{unchecked}\
             \tbra.uni $after_{number};\n$apart_{number}:\n{checked}$after_{number}:\n"
        )
    }

    /// The line, with whatever its barrier must count.
    fn counted(&self, line: &str) -> String {
        let Some(instruction) = collective(line) else { return format!("{line}\n") };
        let label = Violation::MixedCollectives.label();
        let mut text = String::new();
        if self.has_both_scopes && instruction == CLUSTER_BARRIER {
            let refuse = format!("setp.ne.u32 flag, count, 0; @flag bra {label};");
            text += &count_constant(false, &refuse);
        } else if self.has_both_scopes && instruction.starts_with("barrier.") {
            text += &count_constant(true, "");
        }
        match words(line)[..] {
            [PLAIN_BARRIER, ..] if self.counts => text + &count_constant(false, ""),
            [COUNTING_BARRIER, result, _, vote, ..] => {
                let rest = line.split_once(';').map_or("", |(_, rest)| rest);
                format!("{text}\t{}{rest}\n", count(result, vote))
            }
            _ => text + line + "\n",
        }
    }
}

/// A barrier that puts into the register `result` how many threads have the predicate `vote`.
///
/// A warp whose other lanes have ended is together too. synccheck would fault it in the helper.
fn count(result: &str, vote: &str) -> String {
    format!(
        "{{ .reg .b32 word, alive; .reg .pred holds; activemask.b32 word; \
         setp.eq.u32 holds, word, -1; @holds bra.uni $together; \
         vote.sync.ballot.b32 alive, 1, -1; activemask.b32 word; \
         setp.ne.u32 holds, word, alive; @holds bra.uni $split; \
         $together: {COUNTING_BARRIER} {result}, 0, {vote}; bra.uni $counted; \
         $split: {{ .param .b32 given; .param .b32 got; selp.u32 word, 1, 0, {vote}; \
         st.param.b32 [given], word; call.uni (got), {COUNT}, (given); \
         ld.param.b32 {result}, [got]; }} $counted: }}"
    )
}

/// A barrier that leaves the number of votes in `count`, for the instructions in `then`.
fn count_constant(vote: bool, then: &str) -> String {
    format!(
        "\t{{ .reg .b32 count; .reg .pred flag; mov.pred flag, {}; {} {then} }}\n",
        -i32::from(vote),
        count("count", "flag")
    )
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
    fn one_comparison_serves_a_run_and_lanes_apart_compare_at_each_step() {
        let text = guarded(&[SHUFFLE, "add.u32 a, a, 1;", SHUFFLE]);
        let (together, apart) = text.split_once("$apart_1:").unwrap();
        let counts =
            |code: &str| ["match.all", "shfl", "add.u32"].map(|it| code.matches(it).count());
        assert_eq!((counts(together), counts(apart)), ([1, 2, 1], [5, 2, 1]), "{text}");
    }

    #[test]
    fn a_run_ends_wherever_lanes_could_leave_or_join_it() {
        for line in
            ["$L1:", "@p bra $L1;", "call.uni f;", "{ // callseq", "@p exit;", ".reg .b32 b;"]
        {
            assert!(!guarded(&[SHUFFLE, line]).contains("$apart"), "{line}");
        }
    }
}
