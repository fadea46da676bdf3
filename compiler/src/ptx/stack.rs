//! Turns a stack overflow, which would fault the GPU for good, into a kernel panic.
//!
//! ptxas knows the stack that a kernel needs unless it recurses or calls through a pointer, as
//! formatting does. For such a kernel, the entry point notes how low the stack may go, and each
//! function that those calls can reach compares the stack pointer with that.

use std::collections::{BTreeSet, HashMap};

use warplend_device::abi::Violation;

use super::{Item, Ptx};

const FLOOR: &str = "__warplend_stack_floor";
/// Twice what CUDA gives each thread by default.
const LEAST_STACK: usize = 2048;
/// How deep `core`'s sorts may recurse with no stated `stack`. They halve a slice at each level.
const SORT_DEPTH: usize = 12;
/// For a function's return address, and the state of divergent branches.
const LINKAGE_BYTES: usize = 64;
/// The size of all of a thread's registers, which is the most that a function can have to save.
const ALL_REGISTERS_BYTES: usize = 256 * 4;

/// Whether a function is part of `core`'s sorting, whose recursion is shallow.
pub(super) fn is_sort(symbol: &str) -> bool {
    symbol.contains("4core5slice4sort")
}

/// What a function keeps on the stack.
struct Frame {
    /// Its arrays, and the arguments of its calls.
    declared: usize,
    /// The most that its values take at once. ptxas spills those that find no register, and saves
    /// the caller's registers that it gives to the others.
    live: usize,
}

impl Frame {
    fn of(function: &str) -> Self {
        let length = |line: &str| line.split(['[', ']']).nth(1)?.parse::<usize>().ok();
        let bytes = |code: &str, space| {
            code.lines()
                .filter(|line| line.trim_start().starts_with(space))
                .filter_map(length)
                .sum::<usize>()
        };
        // Each call declares its arguments in a block of its own.
        let calls = function.split("{\n").map(|block| bytes(block, ".param"));
        let alignment = |line: &str| {
            line.trim().strip_prefix(".local .align ")?.split(' ').next()?.parse().ok()
        };
        // ptxas pads a frame several times for an array with a large alignment.
        let padding = 4 * function.lines().filter_map(alignment).max().unwrap_or(0usize);
        Self {
            declared: bytes(function, ".local") + calls.max().unwrap_or(0usize) + padding,
            live: peak_live_bytes(function),
        }
    }

    fn likely_bytes(&self) -> usize {
        // A function that spills has also saved every register.
        let may_spill = self.live > ALL_REGISTERS_BYTES / 2;
        self.declared + self.live + LINKAGE_BYTES + if may_spill { ALL_REGISTERS_BYTES } else { 0 }
    }

    /// Leaves ptxas room to reorder the code, and to pack its spills badly.
    fn most_bytes(&self) -> usize {
        self.declared + 2 * self.live + LINKAGE_BYTES + ALL_REGISTERS_BYTES
    }
}

/// Takes a register to be live from its first mention to its last, and to the end of any loop that
/// it enters live.
fn peak_live_bytes(function: &str) -> usize {
    let mut ranges: HashMap<&str, [usize; 2]> = HashMap::new();
    let mut labels = HashMap::new();
    let mut loops = Vec::new();
    for (at, line) in function.lines().enumerate() {
        if let Some(label) = line.strip_suffix(':') {
            labels.insert(label, at);
        }
        for word in line.split(|it: char| !it.is_ascii_alphanumeric() && !"%$_".contains(it)) {
            if word.starts_with('%') {
                ranges.entry(word).or_insert([at, at])[1] = at;
            } else if let Some(&start) = labels.get(word) {
                loops.push([start, at]);
            }
        }
    }
    let mut changes = Vec::new();
    for (register, [first, mut last]) in ranges {
        // The loops are in the order of their ends, so one pass follows those that overlap.
        for &[start, end] in &loops {
            if first < start && start <= last {
                last = last.max(end);
            }
        }
        let bytes: isize = match register.trim_end_matches(|it: char| it.is_ascii_digit()) {
            "%rq" => 16,
            "%rd" | "%fd" => 8,
            _ => 4,
        };
        changes.extend([(first, bytes), (last + 1, -bytes)]);
    }
    changes.sort_unstable();
    let totals = changes.into_iter().scan(0, |total, (_, change)| {
        *total += change;
        Some(total.unsigned_abs())
    });
    totals.max().unwrap_or(0)
}

impl Item {
    fn body(&self) -> Option<&str> {
        self.text.split_once("\n{\n").map(|(_, body)| body)
    }

    fn with_prologue(&self, code: &str) -> String {
        self.text.replacen("\n{\n", &format!("\n{{\n\t{{ {code} }}\n"), 1)
    }
}

/// The functions that `starts` lead to in one call or more.
fn called_from<'a>(
    starts: impl IntoIterator<Item = &'a str>,
    calls: &HashMap<&'a str, Vec<&'a str>>,
) -> BTreeSet<&'a str> {
    let mut pending: Vec<_> = starts.into_iter().collect();
    let mut reached = BTreeSet::new();
    while let Some(caller) = pending.pop() {
        pending.extend(calls[caller].iter().filter(|callee| reached.insert(**callee)));
    }
    reached
}

impl Ptx {
    /// The functions that may run at a depth which ptxas does not know.
    fn unbounded_functions(&self) -> BTreeSet<String> {
        let functions = || self.items.iter().filter_map(|it| Some((&*it.name, it.body()?)));
        let mut calls: HashMap<_, _> = functions().map(|(name, _)| (name, Vec::new())).collect();
        let mut unbounded = BTreeSet::new();
        for item in &self.items {
            let is_table = item.text.contains(" = ");
            let code = item.body().or(is_table.then_some(&item.text)).unwrap_or_default();
            for statement in code.split(';') {
                let is_call = super::words(statement).any(|it| matches!(it, "call" | "call.uni"));
                for word in super::words(statement) {
                    if !calls.contains_key(word) {
                        continue;
                    } else if is_call {
                        calls.entry(&item.name).or_default().push(word);
                    } else {
                        unbounded.insert(word);
                    }
                }
            }
        }
        if !functions().any(|(_, body)| body.contains(".callprototype")) {
            // Addresses are taken, but nothing is called through them.
            unbounded.clear();
        }
        unbounded.extend(calls.keys().filter(|&&it| called_from([it], &calls).contains(it)));
        unbounded.extend(called_from(unbounded.clone(), &calls));
        unbounded.into_iter().map(str::to_owned).collect()
    }

    /// Adds the checks, if any are needed, and gives the bytes of stack that must then lie below
    /// the entry point's own frame.
    pub(super) fn guard_stack(&mut self, stated: Option<u32>) -> Option<usize> {
        let unbounded = self.unbounded_functions();
        if unbounded.is_empty() {
            return None;
        }
        // Each function fits once, so only recursion draws on the allowance.
        let mut once_each = 0;
        let mut allowance = stated.unwrap_or(0) as usize;
        // A function fills part of its frame before its check, so any one frame must fit below.
        let mut below_floor = 0;
        for item in self.items.iter().filter(|it| !it.is_entry()) {
            let Some(frame) = item.body().map(Frame::of) else { continue };
            once_each += frame.likely_bytes();
            below_floor = frame.most_bytes().max(below_floor);
            if stated.is_none() && is_sort(&item.name) && item.mentions.contains(&item.name) {
                allowance = allowance.max(SORT_DEPTH * frame.likely_bytes());
            }
        }
        let above_floor = LEAST_STACK.max(once_each + allowance);

        // All threads store the same value. The barrier only keeps racecheck from reporting that.
        let set_floor = format!(
            ".reg .b32 floor; stacksave.u32 floor; sub.s32 floor, floor, {above_floor}; \
             st.volatile.shared.u32 [{FLOOR}], floor; barrier.sync.aligned 0;"
        );
        let check = format!(
            ".reg .b32 top, floor; .reg .pred is_full; stacksave.u32 top; \
             ld.volatile.shared.u32 floor, [{FLOOR}]; setp.lt.s32 is_full, top, floor; \
             @is_full bra {};",
            Violation::StackOverflow.label()
        );
        for item in self.items.iter_mut().filter(|it| it.body().is_some()) {
            if item.is_entry() {
                *item = Item::new(item.with_prologue(&set_floor));
            } else if unbounded.contains(&item.name) {
                let mut text = item.with_prologue(&check);
                Violation::StackOverflow.add_handler(&mut text);
                *item = Item::new(text);
            }
        }
        self.items.insert(0, Item::new(format!(".shared .align 4 .b32 {FLOOR};\n")));
        Some(above_floor + below_floor)
    }
}
