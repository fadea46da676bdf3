//! The float options, which rustc's own PTX gets from LLVM's command line.

use crate::Options;

fn replace_operation(ir: &str, replace: impl Fn(&str) -> Option<String>) -> String {
    let line = |line: &str| {
        let replaced = line
            .split_once(" = ")
            .and_then(|(name, rest)| Some(format!("{name} = {}", replace(rest)?)));
        replaced.unwrap_or_else(|| line.to_owned()) + "\n"
    };
    ir.lines().map(line).collect()
}

pub fn allow_fusing(ir: String, options: &Options) -> String {
    if !options.fuses() {
        return ir;
    }
    replace_operation(&ir, |instruction| {
        let (opcode, rest) = instruction.split_once(' ')?;
        matches!(opcode, "fadd" | "fsub" | "fmul").then(|| format!("{opcode} contract {rest}"))
    })
}

pub fn approximate_division(ir: String, options: &Options) -> String {
    if !options.fast_math {
        return ir;
    }
    replace_operation(&ir, |instruction| {
        let (_, operands) = instruction.strip_prefix("fdiv")?.split_once(" float ")?;
        let (dividend, divisor) = operands.split(", !").next()?.split_once(", ")?;
        Some(format!("call float @llvm.nvvm.div.full(float {dividend}, float {divisor})"))
    })
}
