//! Float arithmetic: the options, which rustc's own PTX gets from LLVM's command line, and casts.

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

/// Puts single instructions in the place of what LLVM would make several of. No pass may follow.
pub fn use_hardware(ir: String, options: &Options) -> String {
    replace_operation(&ir, |instruction| {
        saturating_cast(instruction)
            .or_else(|| approximate_division(instruction).filter(|_| options.fast_math))
    })
}

/// From `f32` to 32 bits, the GPU's cast saturates and makes 0 of a NaN, just as `as` does.
fn saturating_cast(instruction: &str) -> Option<String> {
    let (callee, argument) = instruction.split_once("@llvm.fpto")?.1.split_once('(')?;
    let name = match callee {
        "si.sat.i32.f32" => "f2i",
        "ui.sat.i32.f32" => "f2ui",
        _ => return None,
    };
    Some(format!("call i32 @llvm.nvvm.{name}.rz({argument}"))
}

fn approximate_division(instruction: &str) -> Option<String> {
    let (_, operands) = instruction.strip_prefix("fdiv")?.split_once(" float ")?;
    let (dividend, divisor) = operands.split(", !").next()?.split_once(", ")?;
    Some(format!("call float @llvm.nvvm.div.full(float {dividend}, float {divisor})"))
}
