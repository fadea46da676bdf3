//! Writes a pass as PTX. `cpu.rs` is its twin: the two must give the same bits.
//!
//! Element `l` of a thread's pack of vector `v` is in `%v<v>_<l>`, and accumulator `i` in `%sum<i>`.
//! Every operation names its rounding, which keeps the driver from fusing a product with a sum.

use super::norm::Ranges;
use super::plan::{
    Action, Fold, PACK_BYTES, Plan, Precision, Reduction, Step, THREADS, Update, WARP,
};

const WARPS: usize = THREADS / WARP;

/// The body of the kernel for `plan`.
pub(super) fn body(plan: &Plan) -> String {
    let bytes = plan.precision.bytes();
    let mut writer = Writer { plan, bytes, pack: PACK_BYTES / bytes, text: String::new() };
    writer.declare();
    writer.visit_elements();
    if plan.accumulators > 0 {
        writer.fold_block("FIRST");
        writer.fold_blocks();
        writer.store_results();
    }
    writer.text.replace(".real", &format!(".f{}", 8 * bytes))
}

/// Writes `.real` for the element type.
struct Writer<'a> {
    plan: &'a Plan,
    /// The size of an element.
    bytes: usize,
    /// Elements in a pack.
    pack: usize,
    text: String,
}

macro_rules! emit {
    ($writer:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.text += &line;
        $writer.text.push('\n');
    }};
}

impl Writer<'_> {
    fn literal(&self, value: f64) -> String {
        match self.plan.precision {
            Precision::Single => format!("0f{:08X}", (value as f32).to_bits()),
            Precision::Double => format!("0d{:016X}", value.to_bits()),
        }
    }

    /// The argument that points to the blocks' totals.
    fn totals_word(&self) -> usize {
        1 + self.plan.vectors.len() + self.plan.reductions().count()
    }

    fn declare(&mut self) {
        emit!(self, ".reg .pred %p, %tiny, %huge;");
        emit!(self, ".reg .b32 %thread, %block, %blocks, %n, %low, %high, %slot;");
        emit!(self, ".reg .b64 %at, %end, %stride, %next, %address;");
        emit!(self, ".reg .real %s, %t, %sum<{}>;", self.plan.accumulators + 1);
        emit!(
            self,
            "mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %blocks, %nctaid.x;"
        );
        for v in 0..self.plan.vectors.len() {
            emit!(self, ".reg .real %v{v}_<{}>;", self.pack);
        }
        for word in 1..=self.totals_word() {
            emit!(self, "cvta.to.global.u64 %word{word}, %word{word};");
        }
        if self.plan.accumulators > 0 {
            emit!(self, ".shared .align 16 .real warps[{}];", self.plan.accumulators * WARPS);
        }
        self.start_accumulators();
    }

    fn start_accumulators(&mut self) {
        for (i, accumulator) in self.plan.each_accumulator().enumerate() {
            emit!(self, "mov.real %sum{i}, {};", self.literal(accumulator.start));
        }
    }

    /// Whole packs, then the elements of a last, partial one. `%at` and `%end` count bytes.
    fn visit_elements(&mut self) {
        let (tile, bytes) = (THREADS * PACK_BYTES, self.bytes);
        emit!(
            self,
            "mul.wide.u32 %at, %thread, {PACK_BYTES}; mad.wide.u32 %at, %block, {tile}, %at;"
        );
        emit!(self, "mul.wide.u32 %stride, %blocks, {tile}; mul.lo.u64 %end, %word0, {bytes};");
        emit!(self, "PACK: .pragma \"nounroll\";");
        emit!(self, "add.u64 %next, %at, {PACK_BYTES}; setp.gt.u64 %p, %next, %end; @%p bra TAIL;");
        self.visit(self.pack);
        emit!(self, "add.u64 %at, %at, %stride; bra PACK;");
        emit!(self, "TAIL: .pragma \"nounroll\";");
        emit!(self, "setp.ge.u64 %p, %at, %end; @%p bra VISITED;");
        self.visit(1);
        emit!(self, "add.u64 %at, %at, {bytes}; bra TAIL;");
        emit!(self, "VISITED:");
    }

    /// Runs every step on the `count` elements at `%at`.
    fn visit(&mut self, count: usize) {
        let vectors = self.plan.vectors.iter().enumerate();
        let width = if count > 1 { format!(".v{count}") } else { String::new() };
        let registers = |v: usize| {
            let names: Vec<_> = (0..count).map(|element| format!("%v{v}_{element}")).collect();
            format!("{{{}}}", names.join(", "))
        };
        for (v, _) in vectors.clone().filter(|(_, usage)| usage.load) {
            emit!(self, "add.u64 %address, %word{}, %at;", v + 1);
            emit!(self, "ld.global{width}.real {}, [%address];", registers(v));
        }
        for element in 0..count {
            self.plan.steps.iter().for_each(|step| self.step(step, element));
        }
        for (v, _) in vectors.filter(|(_, usage)| usage.store) {
            emit!(self, "add.u64 %address, %word{}, %at;", v + 1);
            emit!(self, "st.global{width}.real [%address], {};", registers(v));
        }
    }

    fn step(&mut self, step: &Step, element: usize) {
        let [out, x, y] = [step.out, step.x, step.y].map(|v| format!("%v{v}_{element}"));
        let [a, b] = [step.a, step.a + 1].map(|i| format!("%value{i}"));
        match step.action {
            Action::Update(Update::Fill) => emit!(self, "mov.real {out}, {a};"),
            Action::Update(Update::Copy) => emit!(self, "mov.real {out}, {x};"),
            Action::Update(Update::Scale) => emit!(self, "mul.rn.real {out}, {a}, {x};"),
            Action::Update(Update::Axpy) => {
                emit!(self, "mul.rn.real %s, {a}, {x}; add.rn.real {out}, %s, {y};");
            }
            Action::Update(Update::Axpby) => {
                emit!(self, "mul.rn.real %s, {a}, {x}; mul.rn.real %t, {b}, {y};");
                emit!(self, "add.rn.real {out}, %s, %t;");
            }
            Action::Update(Update::Product) => emit!(self, "mul.rn.real {out}, {x}, {y};"),
            Action::Update(Update::Quotient) => emit!(self, "div.rn.real {out}, {x}, {y};"),
            Action::Reduce(reduction) => self.accumulate(reduction, step.out.into(), &x, &y),
        }
    }

    fn accumulate(&mut self, reduction: Reduction, i: usize, x: &str, y: &str) {
        match reduction {
            Reduction::Dot => emit!(self, "mul.rn.real %t, {x}, {y};"),
            Reduction::Sum | Reduction::Min | Reduction::Max => emit!(self, "mov.real %t, {x};"),
            Reduction::Norm1 | Reduction::NormMax => emit!(self, "abs.real %t, {x};"),
            Reduction::Norm2 => return self.add_square(i, x),
        }
        self.fold(reduction.accumulators()[0].fold, i);
    }

    /// Folds `%t` into accumulator `i`.
    fn fold(&mut self, fold: Fold, i: usize) {
        let better = match fold {
            Fold::Add => return emit!(self, "add.rn.real %sum{i}, %sum{i}, %t;"),
            Fold::Min => "lt",
            Fold::Max => "gt",
        };
        emit!(self, "setp.nan.real %p, %t, %t; setp.{better}.or.real %p, %t, %sum{i}, %p;");
        emit!(self, "selp.real %sum{i}, %t, %sum{i}, %p;");
    }

    /// The twin of `norm::square`.
    fn add_square(&mut self, i: usize, x: &str) {
        let ranges = Ranges::of(self.plan.precision);
        emit!(self, "abs.real %t, {x};");
        emit!(self, "setp.lt.real %tiny, %t, {};", self.literal(ranges.tiny_below));
        emit!(self, "setp.gt.real %huge, %t, {};", self.literal(ranges.huge_above));
        emit!(self, "@%tiny mul.rn.real %t, %t, {};", self.literal(ranges.tiny_scale));
        emit!(self, "@%huge mul.rn.real %t, %t, {};", self.literal(ranges.huge_scale));
        emit!(self, "mul.rn.real %t, %t, %t; or.pred %p, %tiny, %huge;");
        for (guard, i) in ["@%tiny", "@!%p", "@%huge"].into_iter().zip(i..) {
            emit!(self, "{guard} add.rn.real %sum{i}, %sum{i}, %t;");
        }
    }

    /// Leaves the block's totals with its first thread.
    fn fold_block(&mut self, label: &str) {
        let bytes = self.bytes;
        let accumulators = || self.plan.each_accumulator().enumerate();
        let accumulators: Vec<_> = accumulators().map(|(i, a)| (i, a.fold)).collect();
        for distance in [16, 8, 4, 2, 1] {
            let shuffle = |to: &str, from: &str| {
                format!("shfl.sync.down.b32 {to}, {from}, {distance}, 31, -1;")
            };
            for &(i, fold) in &accumulators {
                if self.plan.precision == Precision::Single {
                    emit!(self, "{}", shuffle("%t", &format!("%sum{i}")));
                } else {
                    emit!(self, "mov.b64 {{%low, %high}}, %sum{i};");
                    emit!(self, "{} {}", shuffle("%low", "%low"), shuffle("%high", "%high"));
                    emit!(self, "mov.b64 %t, {{%low, %high}};");
                }
                self.fold(fold, i);
            }
        }
        emit!(self, "and.b32 %n, %thread, {}; setp.eq.u32 %p, %n, 0;", WARP - 1);
        emit!(
            self,
            "div.u32 %n, %thread, {WARP}; mov.u32 %slot, warps; mad.lo.u32 %slot, %n, {bytes}, %slot;"
        );
        for &(i, _) in &accumulators {
            emit!(self, "@%p st.shared.real [%slot+{}], %sum{i};", i * WARPS * bytes);
        }
        emit!(self, "barrier.sync 0; setp.ne.u32 %p, %thread, 0; @%p bra {label}_FOLDED;");
        for &(i, fold) in &accumulators {
            for warp in 1..WARPS {
                emit!(self, "ld.shared.real %t, [warps+{}];", (i * WARPS + warp) * bytes);
                self.fold(fold, i);
            }
        }
        emit!(self, "{label}_FOLDED:");
    }

    /// Each block publishes its totals and takes a ticket. The last one folds them all, in an
    /// order that does not depend on which block it is; the others end.
    fn fold_blocks(&mut self) {
        let (bytes, totals) = (self.bytes, self.totals_word());
        let row = self.plan.accumulators * bytes;
        emit!(self, "setp.eq.u32 %p, %blocks, 1; @%p bra FOLDED;");
        emit!(self, "setp.eq.u32 %p, %thread, 0; @!%p bra PUBLISHED;");
        emit!(self, "mad.wide.u32 %address, %block, {row}, %word{totals};");
        for i in 0..self.plan.accumulators {
            emit!(self, "st.relaxed.gpu.global.real [%address+{}], %sum{i};", i * bytes);
        }
        // The last increment wraps the counter to zero, as the next launch expects.
        emit!(
            self,
            "sub.u32 %high, %blocks, 1; atom.acq_rel.gpu.global.inc.u32 %n, [%ticket], %high;"
        );
        emit!(self, "setp.eq.u32 %p, %n, %high;");
        emit!(self, "PUBLISHED: barrier.red.or.pred %p, 0, %p; @!%p ret;");

        self.start_accumulators();
        emit!(self, "mov.u32 %n, %thread;");
        emit!(self, "GATHER: setp.ge.u32 %p, %n, %blocks; @%p bra GATHERED;");
        emit!(self, "mad.wide.u32 %address, %n, {row}, %word{totals};");
        for (i, accumulator) in self.plan.each_accumulator().enumerate() {
            emit!(self, "ld.global.cg.real %t, [%address+{}];", i * bytes);
            self.fold(accumulator.fold, i);
        }
        emit!(self, "add.u32 %n, %n, {THREADS}; bra GATHER;");
        emit!(self, "GATHERED:");
        self.fold_block("SECOND");
        emit!(self, "FOLDED:");
    }

    fn store_results(&mut self) {
        emit!(self, "setp.ne.u32 %p, %thread, 0; @%p ret;");
        for ((reduction, i), word) in self.plan.reductions() {
            if reduction == Reduction::Norm2 {
                self.take_root(i);
            }
            emit!(self, "st.global.real [%word{word}], %sum{i};");
        }
    }

    /// The twin of `norm::root`. The scales are powers of two, so products stand for its quotients.
    fn take_root(&mut self, i: usize) {
        let ranges = Ranges::of(self.plan.precision);
        let [tiny, middling, huge] = [i, i + 1, i + 2].map(|i| format!("%sum{i}"));
        let [zero, one] = [0.0, 1.0].map(|value| self.literal(value));
        let [down, undo_down, undo_up] =
            [ranges.huge_scale, ranges.huge_scale.recip(), ranges.tiny_scale.recip()]
                .map(|value| self.literal(value));
        emit!(self, "mov.real %s, {undo_up}; mov.real %t, {tiny};");
        for (smaller, scale, larger, undo) in
            [(&tiny, &undo_up, &middling, &one), (&middling, &down, &huge, &undo_down)]
        {
            emit!(self, "setp.neu.real %p, {larger}, {zero}; @%p mov.real %s, {undo};");
            emit!(self, "@%p mul.rn.real %t, {smaller}, {scale}; @%p mul.rn.real %t, %t, {scale};");
            emit!(self, "@%p add.rn.real %t, %t, {larger};");
        }
        emit!(self, "sqrt.rn.real %t, %t; mul.rn.real %sum{i}, %t, %s;");
    }
}
