//! Keeps threads that meet in different barriers or collectives from hanging or faulting the GPU.
//!
//! The hardware has four rules that safe code could break:
//!
//! - The lanes of a warp must meet in the same kind of instruction. So they first compare kinds
//!   with `match`, which is then the one instruction in which they can meet unprepared. From
//!   `sm_80` on, ptxas drops it wherever the lanes run together.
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

    /// The same number for instructions in which lanes may meet, once they are guarded.
    fn kind(&self, instruction: &str) -> usize {
        let is_barrier = instruction.starts_with("barrier.");
        let is_same = |it: &String| it == instruction || is_barrier && it.starts_with("barrier.");
        self.used.iter().position(is_same).unwrap_or_default()
    }

    /// One of those functions with its guards.
    pub fn add_to(&self, function: &str) -> String {
        let mut text = String::new();
        for line in function.lines() {
            match collective(line) {
                Some(instruction) => text += &self.guarded(instruction, line),
                None => text.extend([line, "\n"]),
            }
        }
        if text.contains(&Violation::MixedCollectives.label()) {
            Violation::MixedCollectives.add_handler(&mut text);
        }
        text
    }

    fn guarded(&self, instruction: &str, line: &str) -> String {
        let label = Violation::MixedCollectives.label();
        let mut text = String::new();
        if self.used.iter().any(|it| self.kind(it) != 0) {
            text += &format!(
                "\t{{ .reg .b32 lanes; .reg .pred same; match.all.sync.b32 lanes|same, {}, -1; \
                 @!same bra {label}; }}\n",
                self.kind(instruction)
            );
        }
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
fn count(result: &str, vote: &str) -> String {
    format!(
        "{{ .reg .b32 word; .reg .pred is_split; activemask.b32 word; \
         setp.ne.u32 is_split, word, -1; @is_split bra.uni $split; \
         {COUNTING_BARRIER} {result}, 0, {vote}; bra.uni $counted; \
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
