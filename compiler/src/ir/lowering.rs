//! Replaces the operations that LLVM lowers wrongly for the GPU, or not at all, with calls.
//!
//! Float `%` would become a division and a multiplication, which is wrong for large quotients.
//! Conversions between floats and 128-bit integers would become calls that nothing defines.

use std::collections::BTreeSet;

/// Each helper's name, and the rest of its Rust definition.
const HELPERS: [(&str, &str); 10] = [
    ("frem_float", "(a: f32, b: f32) -> f32 { fmodf(a, b) }"),
    ("frem_double", "(a: f64, b: f64) -> f64 { fmod(a, b) }"),
    ("uitofp_float", "(a: u128) -> f32 { u128_to_f32(a) }"),
    ("uitofp_double", "(a: u128) -> f64 { u128_to_f64(a) }"),
    (
        "sitofp_float",
        "(a: i128) -> f32 { let size = u128_to_f32(a.unsigned_abs()); if a < 0 { -size } else { size } }",
    ),
    (
        "sitofp_double",
        "(a: i128) -> f64 { let size = u128_to_f64(a.unsigned_abs()); if a < 0 { -size } else { size } }",
    ),
    ("fptoui_float", "(a: f32) -> u128 { f64_to_u128(a as f64) }"),
    ("fptoui_double", "(a: f64) -> u128 { f64_to_u128(a) }"),
    ("fptosi_float", "(a: f32) -> i128 { f64_to_i128(a as f64) }"),
    ("fptosi_double", "(a: f64) -> i128 { f64_to_i128(a) }"),
];

/// The helper that an instruction needs, and the instruction that calls it.
fn replacement(line: &str) -> Option<(String, String)> {
    let (result, instruction) = line.strip_prefix("  %")?.split_once(" = ")?;
    if !instruction.starts_with("frem") && !instruction.contains("i128") {
        return None;
    }
    let instruction = instruction.split(", !").next()?;
    let words: Vec<_> = instruction
        .split([' ', ',', '(', ')'])
        .filter(|word| !word.is_empty() && !word.starts_with('#'))
        .collect();
    let (name, float, returned, arguments) = match words[..] {
        ["frem", .., float, a, b] => ("frem", float, float, format!("{float} {a}, {float} {b}")),
        [name @ ("uitofp" | "sitofp"), .., "i128", a, "to", float] => {
            (name, float, float, format!("i128 {a}"))
        }
        [name @ ("fptoui" | "fptosi"), float, a, "to", "i128"] => {
            (name, float, "i128", format!("{float} {a}"))
        }
        [.., a] => {
            let at = words
                .iter()
                .position(|word| word.starts_with("@llvm.fpto") && word.contains(".sat.i128."))?;
            let float = *words.get(at + 1)?;
            (&words[at][6..12], float, "i128", format!("{float} {a}"))
        }
        [] => return None,
    };
    let helper = format!("{name}_{float}");
    let call = format!("  %{result} = call {returned} @__warplend_{helper}({arguments})");
    Some((helper, call))
}

/// Rust source for the helpers that [`lower`] will call; empty if there are none.
pub fn needed_helpers(ir: &str) -> String {
    let needed: BTreeSet<_> =
        ir.lines().filter_map(replacement).map(|(helper, _)| helper).collect();
    let definition = |(name, rest): &(&str, &str)| {
        format!(
            "const _: () = {{ use __warplend::__private::support::*; #[unsafe(no_mangle)] pub fn __warplend_{name}{rest} }};\n"
        )
    };
    HELPERS.iter().filter(|(name, _)| needed.contains(*name)).map(definition).collect()
}

/// The IR with calls of the helpers, or `None` if there is nothing to replace.
pub fn lower(ir: &str) -> Option<String> {
    ir.lines().find_map(replacement)?;
    let lowered = |line| replacement(line).map_or_else(|| line.to_owned(), |(_, call)| call) + "\n";
    Some(ir.lines().map(lowered).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_becomes_a_call_to_a_helper_that_exists() {
        let cases = [
            (
                "frem nnan float %a, 3.000000e+00, !dbg !7",
                "float",
                "frem_float(float %a, float 3.000000e+00)",
            ),
            ("frem double %a, %b", "double", "frem_double(double %a, double %b)"),
            ("uitofp nneg i128 %a to float", "float", "uitofp_float(i128 %a)"),
            ("sitofp i128 %a to double", "double", "sitofp_double(i128 %a)"),
            ("fptoui float %a to i128", "i128", "fptoui_float(float %a)"),
            (
                "tail call noundef i128 @llvm.fptosi.sat.i128.f64(double %a) #3",
                "i128",
                "fptosi_double(double %a)",
            ),
        ];
        for (instruction, returned, call) in cases {
            let ir = format!("  %r = {instruction}");
            assert_eq!(lower(&ir).unwrap(), format!("  %r = call {returned} @__warplend_{call}\n"));
            let helper = call.split('(').next().unwrap();
            assert!(needed_helpers(&ir).contains(&format!("fn __warplend_{helper}(")));
        }
    }

    #[test]
    fn other_operations_stay() {
        let ir = "  %a = mul i128 %x, %y\n  %frem = uitofp i64 %x to float\n";
        assert_eq!(lower(ir), None);
        assert_eq!(needed_helpers(ir), "");
    }
}
