//! Writes a pass as PTX. `cpu.rs` is its twin: the two must give the same bits.

use warplend::raw::Comparison::{Equal, Greater, GreaterOrEqual, Less, NotEqual};
use warplend::raw::{Address, Builder, Inputs, Instruction, Operand, Register, Type};

use super::norm::Ranges;
use super::plan::{
    Action, Fold, PACK_BYTES, Plan, Precision, Reduction, Step, THREADS, Update, Usage, WARP,
};

const WARPS: usize = THREADS / WARP;

/// Writes the part of the kernel that follows its coefficients.
pub(super) fn write_pass(plan: &Plan, ptx: &mut Builder, inputs: &Inputs) {
    let pass = Writer::new(plan, ptx, inputs);
    pass.start_accumulators(ptx);
    pass.visit_elements(ptx);
    if plan.accumulators > 0 {
        let warp_totals = ptx.shared_array(pass.real, plan.accumulators * WARPS);
        pass.fold_block(ptx, warp_totals);
        pass.fold_blocks(ptx, warp_totals);
        pass.store_results(ptx);
    }
}

/// A plan, and the registers that last throughout its kernel.
struct Writer<'a> {
    plan: &'a Plan,
    /// The type of an element.
    real: Type,
    thread: Register,
    block: Register,
    blocks: Register,
    coefficients: Vec<Coefficient>,
    len: Register,
    vectors: Vec<VectorRegisters>,
    accumulators: Vec<Total>,
    /// Where each reduction's result goes.
    results: Vec<Address>,
    /// A row of accumulators for each block.
    block_totals: Address,
    ticket: Address,
}

struct VectorRegisters {
    start: Register,
    /// The elements that the thread is working on.
    pack: Vec<Register>,
}

#[derive(Clone, Copy)]
struct Coefficient {
    value: Register,
    is_zero: Register,
}

impl Coefficient {
    /// `instead` if the coefficient is zero, and else `usual`.
    fn unless_zero(
        self,
        ptx: &mut Builder,
        usual: Instruction,
        instead: impl Into<Operand>,
    ) -> Instruction {
        let usual = ptx.define(usual);
        self.is_zero.select_bits(usual.ty(), instead, usual)
    }
}

/// An accumulator in its register.
#[derive(Clone, Copy)]
struct Total {
    register: Register,
    fold: Fold,
}

impl Total {
    fn fold_in(self, ptx: &mut Builder, value: Register) {
        let total = self.register;
        let better = match self.fold {
            Fold::Add => return ptx.set(total, total + value),
            Fold::Min => Less,
            Fold::Max => Greater,
        };
        let is_nan = ptx.define(value.is_nan());
        let replaces = ptx.define(value.compare_or(better, total, is_nan));
        ptx.set(total, replaces.select(total.ty(), value, total));
    }
}

impl<'a> Writer<'a> {
    fn new(plan: &'a Plan, ptx: &mut Builder, inputs: &Inputs) -> Self {
        let real = match plan.precision {
            Precision::Single => Type::F32,
            Precision::Double => Type::F64,
        };
        let thread = ptx.define(Instruction::thread_index());
        let block = ptx.define(Instruction::block_index());
        let blocks = ptx.define(Instruction::block_count());
        let pointers: Vec<_> =
            inputs.words[1..].iter().map(|word| ptx.define(word.to_global())).collect();
        let (vectors, rest) = pointers.split_at(plan.vectors.len());
        let (&block_totals, results) = rest.split_last().expect("the last word is for the totals");

        let pack_len = PACK_BYTES / plan.precision.bytes();
        let vectors = vectors.iter().map(|&start| {
            let pack = (0..pack_len).map(|_| ptx.register(real)).collect();
            VectorRegisters { start, pack }
        });
        let vectors = vectors.collect();
        let accumulators = plan
            .each_accumulator()
            .map(|accumulator| Total { register: ptx.register(real), fold: accumulator.fold })
            .collect();
        let coefficients = inputs
            .values
            .iter()
            .map(|&value| Coefficient { value, is_zero: ptx.define(value.compare(Equal, 0.0)) })
            .collect();
        Self {
            plan,
            real,
            thread,
            block,
            blocks,
            coefficients,
            len: inputs.words[0],
            vectors,
            accumulators,
            results: results.iter().map(|&result| Address::global(real, result)).collect(),
            block_totals: Address::global(real, block_totals),
            ticket: Address::global(Type::U32, inputs.ticket),
        }
    }

    fn start_accumulators(&self, ptx: &mut Builder) {
        for (total, accumulator) in self.accumulators.iter().zip(self.plan.each_accumulator()) {
            ptx.set(total.register, Instruction::copy(self.real, accumulator.start));
        }
    }

    /// Whole packs, then the elements of a last, partial one. Positions are counted in bytes.
    fn visit_elements(&self, ptx: &mut Builder) {
        let element_bytes = self.plan.precision.bytes();
        let tile_bytes = THREADS * PACK_BYTES;
        let at = ptx.define(self.thread.wide_mul(PACK_BYTES));
        ptx.set(at, self.block.wide_mul_add(tile_bytes, at));
        let stride = ptx.define(self.blocks.wide_mul(tile_bytes));
        let end = ptx.define(self.len * element_bytes);
        let [packs, tail, visited] = ["PACKS", "TAIL", "VISITED"].map(|name| ptx.label(name));

        ptx.place_rolled_loop(packs);
        let pack_end = ptx.define(at + PACK_BYTES);
        ptx.jump_if(pack_end.compare(Greater, end), tail);
        self.visit(ptx, at, PACK_BYTES / element_bytes);
        ptx.set(at, at + stride);
        ptx.jump(packs);

        ptx.place_rolled_loop(tail);
        ptx.jump_if(at.compare(GreaterOrEqual, end), visited);
        self.visit(ptx, at, 1);
        ptx.set(at, at + element_bytes);
        ptx.jump(tail);
        ptx.place(visited);
    }

    /// Runs every step on the `count` elements that lie `at` bytes into the vectors.
    fn visit<'v>(&'v self, ptx: &mut Builder, at: Register, count: usize) {
        let vectors = self.vectors.iter().zip(&self.plan.vectors);
        // An unaligned vector gives each thread the same elements, so reductions keep their order.
        let pieces = |ptx: &mut Builder, vector: &'v VectorRegisters, usage: &Usage| {
            let address = Address::global(self.real, ptx.define(vector.start + at));
            let width = if usage.is_aligned { count } else { 1 };
            let pieces = vector.pack[..count].chunks(width).enumerate();
            pieces.map(move |(i, piece)| (address.element(i * width), piece))
        };
        for (vector, usage) in vectors.clone().filter(|(_, usage)| usage.load) {
            pieces(ptx, vector, usage).for_each(|(address, piece)| ptx.load_pack(piece, address));
        }
        for element in 0..count {
            self.plan.steps.iter().for_each(|step| self.step(ptx, step, element));
        }
        for (vector, usage) in vectors.filter(|(_, usage)| usage.store) {
            pieces(ptx, vector, usage).for_each(|(address, piece)| ptx.store_pack(address, piece));
        }
    }

    fn step(&self, ptx: &mut Builder, step: &Step, element: usize) {
        let element_of = |vector: u8| self.vectors[usize::from(vector)].pack[element];
        let [x, y] = [step.x, step.y].map(element_of);
        match step.action {
            Action::Update(update) => {
                let value = updated(ptx, update, &self.coefficients[step.a.into()..], x, y);
                ptx.set(element_of(step.out), value);
            }
            Action::Reduce(reduction) => self.accumulate(ptx, reduction, step.out.into(), x, y),
        }
    }

    /// `first` is the position of the reduction's first accumulator.
    fn accumulate(
        &self,
        ptx: &mut Builder,
        reduction: Reduction,
        first: usize,
        x: Register,
        y: Register,
    ) {
        let term = match reduction {
            Reduction::Dot => ptx.define(x * y),
            Reduction::Sum | Reduction::Min | Reduction::Max => x,
            Reduction::Norm1 | Reduction::NormMax => ptx.define(x.abs()),
            Reduction::Norm2 => return self.add_square(ptx, first, x),
        };
        self.accumulators[first].fold_in(ptx, term);
    }

    /// The tiny, middling and huge sums of the 2-norm whose first accumulator is `first`.
    fn sums_of_squares(&self, first: usize) -> [Register; 3] {
        std::array::from_fn(|i| self.accumulators[first + i].register)
    }

    /// The twin of `norm::square`.
    fn add_square(&self, ptx: &mut Builder, first: usize, x: Register) {
        let ranges = Ranges::of(self.plan.precision);
        let [tiny, middling, huge] = self.sums_of_squares(first);
        let scaled = ptx.define(x.abs());
        let is_tiny = ptx.define(scaled.compare(Less, ranges.tiny_below));
        let is_huge = ptx.define(scaled.compare(Greater, ranges.huge_above));
        ptx.when(is_tiny, |ptx| ptx.set(scaled, scaled * ranges.tiny_scale));
        ptx.when(is_huge, |ptx| ptx.set(scaled, scaled * ranges.huge_scale));
        let square = ptx.define(scaled * scaled);
        let is_extreme = ptx.define(is_tiny | is_huge);
        ptx.when(is_tiny, |ptx| ptx.set(tiny, tiny + square));
        ptx.when(!is_extreme, |ptx| ptx.set(middling, middling + square));
        ptx.when(is_huge, |ptx| ptx.set(huge, huge + square));
    }

    /// Leaves the block's totals with its first thread. `warp_totals` is shared memory, with a row
    /// of warps for each accumulator.
    fn fold_block(&self, ptx: &mut Builder, warp_totals: Address) {
        for distance in [16, 8, 4, 2, 1] {
            for total in &self.accumulators {
                let other = ptx.shuffle_down(total.register, distance);
                total.fold_in(ptx, other);
            }
        }
        let lane = ptx.define(self.thread & (WARP - 1));
        let leads_warp = ptx.define(lane.compare(Equal, 0));
        let warp = ptx.define(self.thread / WARP);
        let column = ptx.row(warp_totals, warp, 1);
        ptx.when(leads_warp, |ptx| {
            for (i, total) in self.accumulators.iter().enumerate() {
                ptx.store(column.element(i * WARPS), total.register);
            }
        });
        ptx.barrier();

        let folded = ptx.label("BLOCK_FOLDED");
        ptx.jump_if(self.thread.compare(NotEqual, 0), folded);
        for (i, total) in self.accumulators.iter().enumerate() {
            for warp in 1..WARPS {
                let other = ptx.define(warp_totals.element(i * WARPS + warp).load());
                total.fold_in(ptx, other);
            }
        }
        ptx.place(folded);
    }

    /// The last block to publish its totals folds them all, in an order that does not depend on
    /// which block it is. The others end.
    fn fold_blocks(&self, ptx: &mut Builder, warp_totals: Address) {
        let [gather, gathered, folded] = ["GATHER", "GATHERED", "FOLDED"].map(|it| ptx.label(it));
        ptx.jump_if(self.blocks.compare(Equal, 1), folded);
        let is_last = self.publish_totals(ptx);
        ptx.when(!is_last, Builder::exit);

        self.start_accumulators(ptx);
        let block = ptx.define(self.thread);
        ptx.place(gather);
        ptx.jump_if(block.compare(GreaterOrEqual, self.blocks), gathered);
        let row = ptx.row(self.block_totals, block, self.accumulators.len());
        for (i, total) in self.accumulators.iter().enumerate() {
            let other = ptx.define(row.element(i).load_from_l2());
            total.fold_in(ptx, other);
        }
        ptx.set(block, block + THREADS);
        ptx.jump(gather);
        ptx.place(gathered);
        self.fold_block(ptx, warp_totals);
        ptx.place(folded);
    }

    /// The first thread stores the block's totals and takes a ticket. Every thread learns whether
    /// that was the last ticket.
    fn publish_totals(&self, ptx: &mut Builder) -> Register {
        let published = ptx.label("PUBLISHED");
        // It is false in the threads that skip what follows.
        let took_last = ptx.define(self.thread.compare(Equal, 0));
        ptx.jump_if(!took_last, published);
        let row = ptx.row(self.block_totals, self.block, self.accumulators.len());
        for (i, total) in self.accumulators.iter().enumerate() {
            ptx.store_relaxed(row.element(i), total.register);
        }
        // The last increment wraps the counter to zero, as the next launch expects.
        let last = ptx.define(self.blocks - 1);
        let ticket = ptx.define(self.ticket.increment(last));
        ptx.set(took_last, ticket.compare(Equal, last));
        ptx.place(published);
        ptx.barrier_any(took_last)
    }

    fn store_results(&self, ptx: &mut Builder) {
        ptx.when(self.thread.compare(NotEqual, 0), Builder::exit);
        for (((reduction, first), _), &address) in self.plan.reductions().zip(&self.results) {
            let result = match reduction {
                Reduction::Norm2 => self.root(ptx, first),
                _ => self.accumulators[first].register,
            };
            ptx.store(address, result);
        }
    }

    /// The twin of `norm::root`. The scales are powers of two, so products stand for its quotients.
    fn root(&self, ptx: &mut Builder, first: usize) -> Register {
        let ranges = Ranges::of(self.plan.precision);
        let [tiny, middling, huge] = self.sums_of_squares(first);
        let unscale = ptx.define(Instruction::copy(self.real, ranges.tiny_scale.recip()));
        let sum = ptx.define(tiny);
        // The largest sum that is not zero takes in the one below it, brought to its own scale.
        for (smaller, rescale, larger, unscale_larger) in [
            (tiny, ranges.tiny_scale.recip(), middling, 1.0),
            (middling, ranges.huge_scale, huge, ranges.huge_scale.recip()),
        ] {
            ptx.when(larger.compare(NotEqual, 0.0), |ptx| {
                ptx.set(unscale, Instruction::copy(self.real, unscale_larger));
                ptx.set(sum, smaller * rescale);
                ptx.set(sum, sum * rescale);
                ptx.set(sum, sum + larger);
            });
        }
        let root = ptx.define(sum.sqrt());
        ptx.define(root * unscale)
    }
}

/// An element's new value. The update's own coefficients are the first of `coefficients`.
fn updated(
    ptx: &mut Builder,
    update: Update,
    coefficients: &[Coefficient],
    x: Register,
    y: Register,
) -> Instruction {
    match update {
        Update::Fill => coefficients[0].value.into(),
        Update::Copy => x.into(),
        Update::Scale => coefficients[0].unless_zero(ptx, coefficients[0].value * x, 0.0),
        Update::Axpy => {
            let product = ptx.define(coefficients[0].value * x);
            coefficients[0].unless_zero(ptx, product + y, y)
        }
        Update::Axpby => {
            let [a, b] = [coefficients[0], coefficients[1]];
            // Adding -0.0 changes no number. Where both terms are dropped, the sum is to be 0.0.
            let nothing = ptx.define(b.is_zero.select_bits(x.ty(), 0.0, -0.0));
            let first = a.unless_zero(ptx, a.value * x, nothing);
            let second = b.unless_zero(ptx, b.value * y, -0.0);
            ptx.define(first) + ptx.define(second)
        }
        Update::Product => x * y,
        Update::Quotient => x / y,
    }
}
