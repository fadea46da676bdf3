//! Replaces the device crate's notes with what is known of a launch.

use warplend_device::abi::{Coverage, Facts, SMALL};

use super::ir::{Builder, Function, Id, Op, Predicate, Renaming};
use crate::Options;

fn note(name: &str) -> String {
    format!("// warplend: {name}\"")
}

/// The sets of facts that are worth a body of their own, from the most to none.
pub fn worthwhile(ir: &str, options: &Options) -> Vec<Facts> {
    let has = |name| ir.contains(&note(name));
    let is_flat = |shape: Option<[u32; 3]>| shape.is_none_or(|[_, y, z]| y == 1 && z == 1);
    // A kernel that only flattens the axes is nearly always launched along x.
    let entry = ir
        .split_once("define ptx_kernel")
        .and_then(|it| it.1.split("\n}\n").next())
        .unwrap_or_default();
    let flattens = ["tid.y", "ctaid.y"].iter().any(|it| entry.contains(it));
    let is_linear = flattens && !has("axis") && is_flat(options.block) && is_flat(options.cluster);
    let coverages = [
        (Coverage::Whole, has("covered")),
        (Coverage::Outer, has("inside")),
        (Coverage::Partial, true),
    ];
    let mut all = Vec::new();
    for (coverage, _) in coverages.into_iter().filter(|it| it.1) {
        all.extend((has("size") || is_linear).then_some(Facts {
            coverage,
            is_small: has("size"),
            is_linear,
        }));
        all.push(Facts { coverage, ..Facts::default() });
    }
    all
}

pub fn apply(function: &mut Function, facts: Facts, options: &Options) {
    if facts.is_small && function.is_entry() {
        bound_position(function, options);
    }
    let notes = ["size", "axis", "covered", "inside"].map(note);
    let mut known = Renaming::default();
    for block in function.blocks.clone() {
        let mut builder = Builder::new(function);
        for id in builder.function.code(block).to_vec() {
            match replacement(&mut builder, id, &notes, facts) {
                Some(value) => _ = known.0.insert(id, value),
                None => builder.code.push(id),
            }
        }
        let code = builder.code;
        function.set_code(block, code);
    }
    function.rename(&known);
}

/// Says that a thread's position along x is small, for kernels that work it out as CUDA's do.
fn bound_position(function: &mut Function, options: &Options) {
    let entry = function.blocks[0];
    let mut builder = Builder::new(function);
    let [block, size, thread] = ["ctaid", "ntid", "tid"]
        .map(|it| builder.value(&format!("call i32 @llvm.nvvm.read.ptx.sreg.{it}.x()")));
    let size = options.block.map_or(size, |[width, ..]| builder.number(width.into(), size));
    let first = builder.binary(Op::Mul, block, size);
    let position = builder.binary(Op::Add, first, thread);
    let most_blocks =
        (SMALL as i128 - 1) / options.block.map_or(1, |[width, ..]| i128::from(width));
    assume_within(&mut builder, block, [0, most_blocks]);
    assume_within(&mut builder, position, [0, SMALL as i128 - 1]);
    let code = [&builder.code, builder.function.code(entry)].concat();
    function.set_code(entry, code);
}

fn assume_within(builder: &mut Builder<'_>, value: Id, [low, high]: [i128; 2]) {
    let offset = builder.with_number(Op::Sub, value, low);
    let span = builder.number(high - low, value);
    let is_within = builder.compare(Predicate::AT_MOST, offset, span);
    builder.effect(&format!("call void @llvm.assume(i1 {is_within})"));
}

fn replacement(builder: &mut Builder<'_>, id: Id, notes: &[String; 4], facts: Facts) -> Option<Id> {
    let node = Some(&builder.function[id])
        .filter(|it| it.text.starts_with("call ") && it.bits > 0)?
        .clone();
    if let Some((_, register)) = node.text.split_once("@llvm.nvvm.read.ptx.sreg.") {
        let (name, axis) = register.split('(').next()?.split_once('.')?;
        let value = match name {
            "tid" | "ctaid" => 0,
            "ntid" | "nctaid" => 1,
            _ => return None,
        };
        return (facts.is_linear && axis != "x").then(|| builder.number(value, id));
    }
    let [is_size, is_axis, is_covered, is_inside] =
        notes.each_ref().map(|it| node.op == Op::Quiet && node.text.contains(it));
    if is_covered || is_inside {
        let needed = if is_inside { Coverage::Whole } else { Coverage::Outer };
        return Some(builder.number((facts.coverage >= needed).into(), id));
    } else if !is_size && !is_axis {
        return None;
    }
    // The operand is a name or a number.
    let operand = node.operands.first().map(Id::to_string);
    let operand =
        operand.as_deref().or_else(|| node.text.rsplit_once(')')?.0.rsplit(' ').next())?;
    let value = builder.value(&format!("add i{} {operand}, 0", node.bits));
    // LLVM may have turned an assumption into a range of the note.
    let small = [0, SMALL as i128 - 1];
    if let Some(range) = if is_size && facts.is_small { Some(small) } else { node.range } {
        assume_within(builder, value, range);
    }
    Some(value)
}
