//! Copies and fills memory in the widest pieces that it is aligned for. LLVM would go byte by byte.

use crate::optimiser::analysis::Sum;
use crate::optimiser::ir::{Builder, Function, Id, Op, Predicate, Renaming};

/// The fewest bytes of a copy that is worth widening. LLVM does well with shorter ones.
const SHORTEST: i128 = 128;
/// Up to this many pieces need no loop.
const MOST_IN_LINE: i128 = 64;
/// How many pieces are read before the first is written, so that the reads overlap.
const BATCH: usize = 8;

struct Transfer {
    to: Pointer,
    /// The source of a copy, or `None` for a fill with `byte`.
    from: Option<Pointer>,
    byte: i128,
    piece: i128,
}

struct Pointer {
    id: Id,
    ty: String,
}

pub fn widen_copies(function: &mut Function) {
    for id in function.instructions() {
        let Some((transfer, block)) = Transfer::of(function, id).zip(function[id].block) else {
            continue;
        };
        let bytes = function[id].operands[2];
        let code = function.code(block).to_vec();
        let at = code.iter().position(|&it| it == id).unwrap_or_default();
        let (before, after) = (&code[..at], &code[at + 1..]);
        let mut builder = Builder { function, code: before.to_vec() };
        match builder.function.as_number(bytes).map(|bytes| bytes / transfer.piece) {
            Some(pieces @ ..=MOST_IN_LINE) => {
                let indices: Vec<_> = (0..pieces).map(|it| builder.number(it, bytes)).collect();
                indices.chunks(BATCH).for_each(|batch| transfer.move_pieces(&mut builder, batch));
                let code = [&builder.code, after].concat();
                function.set_code(block, code);
            }
            _ => transfer.add_loop(builder, block, bytes, after),
        }
    }
}

impl Transfer {
    fn of(function: &Function, id: Id) -> Option<Self> {
        let (op @ (Op::Copy | Op::Fill), &[to, source, bytes]) =
            (function[id].op, &*function[id].operands)
        else {
            return None;
        };
        if function.as_number(bytes).is_some_and(|it| it < SHORTEST) || function[bytes].bits != 64 {
            return None;
        }
        // The pointers' types and attributes stand before their gaps.
        let mut texts =
            function[id].text.split_once("@llvm.")?.1.split_once('(')?.1.split(Function::GAP);
        let mut alignments = Vec::new();
        let mut pointer = |id| {
            let mut words = texts.next()?.trim_start_matches(", ").split(' ');
            let space = words.clone().find(|it| it.starts_with("addrspace("));
            alignments.push(
                words
                    .find(|&it| it == "align")
                    .and(words.next())
                    .and_then(|it| it.parse().ok())
                    .unwrap_or(1),
            );
            Some(Pointer {
                id,
                ty: format!("ptr {}", space.unwrap_or_default()).trim_end().to_owned(),
            })
        };
        let to = pointer(to)?;
        let (from, byte) = if op == Op::Copy {
            (Some(pointer(source)?), 0)
        } else {
            (None, function.as_number(source)?)
        };
        let length = Sum::of(function, bytes);
        let multiples = length.terms.into_values().chain([length.constant, 16]).chain(alignments);
        let piece = 1 << multiples.map(i128::trailing_zeros).min()?;
        (piece > 1).then_some(Self { to, from, byte, piece })
    }

    fn move_pieces(&self, builder: &mut Builder<'_>, indices: &[Id]) {
        let piece = self.piece;
        let bits = 8 * self.piece.min(8) as u32;
        let ty = if piece == 16 { "<2 x i64>".to_owned() } else { format!("i{bits}") };
        let address = |builder: &mut Builder<'_>,
                       Pointer { id, ty: pointer }: &Pointer,
                       index: Id| {
            format!(
                "{pointer} {}",
                builder.value(&format!("getelementptr inbounds {ty}, {pointer} {id}, i64 {index}"))
            )
        };
        let pattern = builder.function.number((self.byte & 0xff) * 0x0101_0101_0101_0101, bits);
        let pattern =
            if piece == 16 { format!("splat (i64 {pattern})") } else { pattern.to_string() };
        let read = |&index: &Id| match &self.from {
            Some(from) => {
                let from = address(builder, from, index);
                builder.value(&format!("load {ty}, {from}, align {piece}")).to_string()
            }
            None => pattern.clone(),
        };
        let values: Vec<_> = indices.iter().map(read).collect();
        for (&index, value) in indices.iter().zip(values) {
            let to = address(builder, &self.to, index);
            builder.effect(&format!("store {ty} {value}, {to}, align {piece}"));
        }
    }

    /// The builder holds the code of `block` before the transfer, and `after` is the rest.
    fn add_loop(&self, mut builder: Builder<'_>, block: Id, bytes: Id, after: &[Id]) {
        let successors = builder.function.successors(block);
        let [preheader, body, rest] = [(); 3].map(|()| builder.function.new_block());
        let pieces = builder.with_number(Op::UDiv, bytes, self.piece);
        let zero = builder.number(0, bytes);
        let has_any = builder.compare(Predicate::UNEQUAL, pieces, zero);
        builder.function.set_code(block, std::mem::take(&mut builder.code));
        builder.function.fork(block, has_any, [preheader, rest]);
        builder.function.jump(preheader, body);

        let index = builder.function.new_phi(body, "i64");
        self.move_pieces(&mut builder, &[index]);
        let next = builder.with_number(Op::Add, index, 1);
        let goes_on = builder.compare(Predicate::UNEQUAL, next, pieces);
        builder.place_in(body);
        let function = builder.function;
        function.fork(body, goes_on, [body, rest]);
        function[index].operands = vec![zero, preheader, next, body];

        function.set_code(rest, after.to_vec());
        let moved = Renaming([(block, rest)].into());
        for phi in successors.into_iter().flat_map(|it| function.phis(it)).collect::<Vec<_>>() {
            function[phi].operands.iter_mut().for_each(|it| *it = moved.of(*it));
        }
    }
}
