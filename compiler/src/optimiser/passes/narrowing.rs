//! Does in 32 bits what provably fits them. The GPU has no 64-bit integer unit: an addition or a
//! comparison takes two instructions, a product three or four, and a division about eighty.

use std::collections::HashMap;

use crate::optimiser::analysis::{Flow, Range, Ranges};
use crate::optimiser::ir::{Builder, Function, Id, Op, Predicate, Renaming};

pub fn narrow(function: &mut Function) {
    let flow = Flow::of(function);
    let ranges = Ranges::of(function, &flow);
    let mut pass = Narrowing {
        builder: Builder::new(function),
        ranges: &ranges,
        halves: HashMap::new(),
        wide: Renaming::default(),
        phis: Vec::new(),
        beside: Vec::new(),
    };
    let mut originals = Vec::new();
    for &block in flow.order.iter().filter(|&&it| !flow.is_doomed(it)) {
        let code = pass.builder.function.code(block).to_vec();
        let (phis, rest) = code.split_at(pass.builder.function.phis(block).len());
        pass.builder.function.set_code(block, phis.to_vec());
        phis.iter().for_each(|&id| pass.visit(id, block));
        for &id in rest {
            pass.extend_beside(id, block);
            pass.builder.code.push(id);
            pass.visit(id, block);
        }
        for id in std::mem::take(&mut pass.builder.code) {
            pass.builder.function.push(block, id);
        }
        originals.extend(code);
    }
    for (half, phi) in std::mem::take(&mut pass.phis) {
        for pair in pass.builder.function[phi].operands.clone().chunks(2) {
            // The cases of a `switch` can share an edge, and must then share a value.
            let value =
                pass.builder.function.incoming(half, pair[1]).unwrap_or_else(|| pass.half(pair[0]));
            pass.builder.place_in(pair[1]);
            pass.builder.function[half].operands.extend([value, pair[1]]);
        }
    }
    for (id, position, cast) in pass.beside {
        pass.builder.function[id].operands[position] = cast;
    }
    let wide = pass.wide;
    let doomed = flow.order.iter().filter(|&&it| flow.is_doomed(it));
    originals.extend(doomed.flat_map(|&it| function.code(it)));
    for id in originals {
        function[id].operands.iter_mut().for_each(|it| *it = wide.of(*it));
    }
}

struct Narrowing<'a> {
    builder: Builder<'a>,
    ranges: &'a Ranges<'a>,
    /// The low 32 bits of each 64-bit value. LLVM removes those that nothing uses.
    halves: HashMap<Id, Id>,
    /// What takes the place of an instruction.
    wide: Renaming,
    /// Each new phi of 32 bits, with the old one that it stands for. They get their entries last.
    phis: Vec<(Id, Id)>,
    /// Instructions, each with the position of an operand and a cast that is to take its place.
    beside: Vec<(Id, usize, Id)>,
}

impl Narrowing<'_> {
    fn half(&mut self, id: Id) -> Id {
        self.halves.get(&id).copied().unwrap_or_else(|| self.builder.resize(id, 32, Op::Trunc))
    }

    /// LLVM multiplies 32 by 32 bits into 64 only if it sees the casts in the same block.
    fn extend_beside(&mut self, id: Id, block: Id) {
        let node = &self.builder.function[id];
        let positions = match node.op {
            Op::Mul if node.bits == 64 => 0..2,
            Op::Shl if node.bits == 64 => 0..1,
            Op::Offset(2..) => 1..2,
            _ => return,
        };
        for position in positions {
            let original = self.builder.function[id].operands[position];
            let operand = self.wide.of(original);
            let cast = &self.builder.function[operand];
            let is_index = matches!(self.builder.function[id].op, Op::Offset(_) | Op::Shl);
            if is_index
                && cast.op == Op::ZExt
                && self.ranges.at(self.builder.function, original, block).is_within(Range::U31)
            {
                // ptxas makes one instruction of a signed index's address, and up to four of another's.
                let half = self.half(original);
                self.beside.push((id, position, self.builder.resize(half, 64, Op::SExt)));
            } else if matches!(cast.op, Op::ZExt | Op::SExt)
                && cast.block.is_some_and(|it| it != block)
            {
                let own = self.builder.function.copy(operand, &self.wide);
                self.builder.code.push(own);
                self.beside.push((id, position, own));
            }
        }
    }

    /// LLVM makes `max(a, b) < limit` of two checks, which in 64 bits costs twice as much.
    fn compare_apart(
        &mut self,
        predicate: Predicate,
        [left, right]: [Id; 2],
        block: Id,
    ) -> Option<Id> {
        let function = &*self.builder.function;
        let parts_of = |id: Id| {
            let id = if function[id].op == Op::Freeze { function[id].operands[0] } else { id };
            (function[id].op == Op::UMax && function[id].bits == 64)
                .then(|| function[id].operands.clone())
        };
        if predicate.is_signed || !predicate.is_order() {
            return None;
        }
        let Some(parts) = parts_of(left) else {
            return parts_of(right)
                .and_then(|_| self.compare_apart(predicate.mirrored(), [right, left], block));
        };
        let test = |part: Id| {
            self.compare_apart(predicate, [part, right], block).unwrap_or_else(|| {
                let [own, limit] =
                    [part, right].map(|it| self.ranges.at(self.builder.function, it, block));
                let is_narrow = compares_alike(predicate, own, limit);
                let [own, limit] = [part, right]
                    .map(|it| if is_narrow { self.half(it) } else { self.wide.of(it) });
                self.builder.compare(predicate, own, limit)
            })
        };
        let parts: Vec<_> = parts.into_iter().map(test).collect();
        let whole =
            self.builder.binary(if predicate.less { Op::And } else { Op::Or }, parts[0], parts[1]);
        Some(self.builder.freeze(whole))
    }

    fn visit(&mut self, id: Id, block: Id) {
        let function = &*self.builder.function;
        let node = function[id].clone();
        let own = self.ranges.anywhere(function, id);
        let range = |operand: usize| self.ranges.at(function, node.operands[operand], block);
        if let (Op::Compare(predicate), &[left, right]) = (node.op, &*node.operands) {
            if function[left].bits == 64 && compares_alike(predicate, range(0), range(1)) {
                let (left, right) = (self.half(left), self.half(right));
                self.wide.0.insert(id, self.builder.compare(predicate, left, right));
            } else if let Some(apart) = self.compare_apart(predicate, [left, right], block) {
                self.wide.0.insert(id, apart);
            }
            return;
        } else if node.bits != 64 || !node.has_value {
            return;
        }

        let fits = own.is_within(Range::I32) || own.is_within(Range::U32);
        let is_binary = node.operands.len() == 2 && node.op != Op::Phi;
        let ranges = if is_binary { [range(0), range(1)] } else { [own; 2] };
        let both = |within| ranges.iter().all(|it| it.is_within(within));
        let is_short_shift = ranges[1].is_within(Range::new(0, 31));
        let is_narrow = match node.op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => true,
            Op::Shl => is_short_shift,
            Op::LShr => is_short_shift && ranges[0].is_within(Range::U32),
            Op::AShr => is_short_shift && ranges[0].is_within(Range::I32),
            Op::UDiv | Op::URem | Op::UMin | Op::UMax => both(Range::U32),
            Op::SDiv | Op::SRem => both(Range::new(-Range::I32.high, Range::I32.high)),
            Op::SMin | Op::SMax => both(Range::I32),
            _ => false,
        };
        let half = match (node.op, &*node.operands) {
            (op, &[a, b]) if is_narrow => {
                let (a, b) = (self.half(a), self.half(b));
                let flags = if fits {
                    flags(op, ranges, own, node.text.contains(" disjoint "))
                } else {
                    ""
                };
                self.builder.flagged(op, flags, a, b)
            }
            // Any divisor above the dividend gives the same result.
            (op @ (Op::UDiv | Op::URem), &[a, b]) if ranges[0].is_within(Range::U31) => {
                let b = self.builder.with_number(Op::UMin, self.wide.of(b), Range::U32.high);
                let (a, b) = (self.half(a), self.half(b));
                self.builder.flagged(op, "", a, b)
            }
            (Op::ZExt | Op::SExt, &[narrow]) if self.builder.function[narrow].bits <= 32 => {
                self.halves.insert(id, self.builder.resize(narrow, 32, node.op));
                return;
            }
            (Op::Select, &[condition, a, b]) if fits => {
                let (a, b) = (self.half(a), self.half(b));
                self.builder.select(self.wide.of(condition), a, b)
            }
            (Op::Freeze, &[value]) if fits => {
                let half = self.half(value);
                self.builder.freeze(half)
            }
            (Op::Phi, _) if fits => {
                let half = self.builder.function.new_phi(block, "i32");
                self.phis.push((half, id));
                half
            }
            _ => self.builder.resize(id, 32, Op::Trunc),
        };
        // Where the wide value is needed anyway, its low half is free.
        let is_cheap = fits || matches!(node.op, Op::Add | Op::Sub | Op::Mul | Op::Shl);
        let kept = if is_cheap { half } else { self.builder.resize(id, 32, Op::Trunc) };
        self.halves.insert(id, kept);
        if fits {
            // LLVM folds a constant into an address only through the cast that matches the flags.
            let is_signed = !own.is_within(Range::U32)
                || both(Range::I32) && !both(Range::U31) && own.is_within(Range::I32);
            self.wide.0.insert(
                id,
                self.builder.resize(half, 64, if is_signed { Op::SExt } else { Op::ZExt }),
            );
        }
    }
}

/// Whether comparing the low halves gives the same answer.
fn compares_alike(predicate: Predicate, left: Range, right: Range) -> bool {
    let both = |within| left.is_within(within) && right.is_within(within);
    // Against a small limit, all that matters of an index is whether it is small too.
    let is_bound = |index: Range, limit: Range| {
        index.is_within(Range::new(Range::I32.low, Range::U32.high)) && limit.is_within(Range::U31)
    };
    both(Range::I32)
        || !predicate.is_signed
            && (both(Range::U32) || is_bound(left, right) || is_bound(right, left))
}

/// What is true of the operation in 32 bits, given that its 64-bit result is in `own`.
fn flags(op: Op, operands: [Range; 2], own: Range, is_disjoint: bool) -> &'static str {
    let all = |within| operands.iter().chain([&own]).all(|it| it.is_within(within));
    match (op, all(Range::U32), all(Range::I32)) {
        (Op::Or, ..) if is_disjoint => "disjoint ",
        (Op::Add | Op::Sub | Op::Mul | Op::Shl, true, true) => "nuw nsw ",
        (Op::Add | Op::Sub | Op::Mul | Op::Shl, true, false) => "nuw ",
        (Op::Add | Op::Sub | Op::Mul | Op::Shl, false, true) => "nsw ",
        _ => "",
    }
}
