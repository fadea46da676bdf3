//! Lets `core`'s atomics work on a thread's own stack, where the hardware's would fault.
//!
//! No other thread can reach that memory, so a plain load and store do the same there.

/// A function of a kernel, with a test before each atomic operation whose address may be local.
pub fn guard_atomics(function: &str) -> String {
    function.lines().map(|line| guarded(line).unwrap_or_else(|| format!("{line}\n"))).collect()
}

fn guarded(line: &str) -> Option<String> {
    let (instruction, operands) = line.trim().strip_suffix(';')?.split_once([' ', '\t'])?;
    let parts: Vec<_> = instruction.split('.').collect();
    let ["atom", ref qualifiers @ .., operation, ty] = parts[..] else { return None };
    if qualifiers.iter().any(|it| it.starts_with("global") || it.starts_with("shared")) {
        return None;
    }
    let operands: Vec<_> = operands.split(',').map(str::trim).collect();
    let [result, address, operand, ref replacement @ ..] = operands[..] else { return None };
    let bits = ty.get(1..)?;
    let update = match (operation, replacement) {
        ("exch", _) => format!("mov.b{bits} new, {operand};"),
        ("cas", [replacement]) => format!(
            "setp.eq.b{bits} flag, old, {operand}; selp.b{bits} new, {replacement}, old, flag;"
        ),
        _ => format!("{operation}.{ty} new, old, {operand};"),
    };
    let plain = |space| {
        format!(
            "ld{space}.b{bits} old, {address}; {update} st{space}.b{bits} {address}, new; \
             mov.b{bits} {result}, old;"
        )
    };
    let registers = format!(".reg .pred flag; .reg .b{bits} old, new;");
    if qualifiers.contains(&"local") {
        return Some(format!("\t{{ {registers} {} }}\n", plain(".local")));
    }
    let base = address.trim_matches(['[', ']']).split('+').next()?;
    Some(format!(
        "\t{{ {registers} isspacep.local flag, {base}; @flag bra $own; {} bra $done; $own: {} $done: }}\n",
        line.trim(),
        plain("")
    ))
}
