//! Lets `core`'s atomics work on a thread's own stack, where the hardware's would fault.
//!
//! No other thread can reach that memory, so a plain load and store do the same there.

/// All that `core`'s atomics compile to.
const OPERATIONS: [&str; 8] = ["exch", "cas", "add", "and", "or", "xor", "min", "max"];

/// A function of a kernel, with a test before each atomic operation whose address may be local.
pub fn guard_atomics(function: &str) -> String {
    function.lines().map(|line| guarded(line).unwrap_or_else(|| format!("{line}\n"))).collect()
}

fn guarded(line: &str) -> Option<String> {
    let (instruction, operands) = line.trim().strip_suffix(';')?.split_once([' ', '\t'])?;
    let parts: Vec<_> = instruction.split('.').collect();
    // The qualifiers may come in any order.
    let ["atom", ref qualifiers @ .., ty] = parts[..] else { return None };
    let &operation = qualifiers.iter().find(|it| OPERATIONS.contains(it))?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_may_be_local_is_tested() {
        for qualifiers in ["exch.relaxed.gpu.global", "global.exch", "exch.shared::cluster"] {
            assert_eq!(guarded(&format!("atom.{qualifiers}.b32 a, [b], 1;")), None);
        }
        for qualifiers in ["relaxed.sys.add", "add.relaxed.sys"] {
            let code = guarded(&format!("atom.{qualifiers}.u32 a, [b], 1;")).unwrap();
            assert!(code.contains(" add.u32 new, old, 1;"), "{code}");
        }
    }
}
