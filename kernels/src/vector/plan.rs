//! What a pass does, apart from the memory it does it to: the part that kernels are cached by.
//!
//! Both back ends follow one order, which depends on the length alone. A tile is 16 bytes for each
//! of a block's threads, and tiles are dealt to the blocks in turn. A thread folds its elements in
//! ascending order; a warp's totals are folded as a tree; then the warps' totals in order. If there
//! are several blocks, one of them treats their totals as its elements, one for each thread.

use smallvec::SmallVec;
use warplend::raw::{Builder, Consumer, Inputs};

use super::{cpu, ptx};

pub(super) const THREADS: usize = 256;
pub(super) const WARP: usize = 32;
/// What a thread loads or stores at once.
pub(super) const PACK_BYTES: usize = 16;
/// Enough to fill any device, and few enough that their totals are quickly folded.
const MAX_REDUCING_BLOCKS: usize = 2048;
const MAX_BLOCKS: usize = i32::MAX as usize;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Precision {
    #[default]
    Single,
    Double,
}

impl Precision {
    pub(super) fn of<T>() -> Self {
        if size_of::<T>() == 4 { Self::Single } else { Self::Double }
    }

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }
}

/// A formula for each element, from the vectors `x` and `y` and the coefficients `a` and `b`.
/// A product with a coefficient of zero is left out, and an empty sum is `0.0`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Update {
    /// `a`
    Fill,
    /// `x`
    Copy,
    /// `a * x`
    Scale,
    /// `a * x + y`
    Axpy,
    /// `a * x + b * y`
    Axpby,
    /// `x * y`
    Product,
    /// `x / y`
    Quotient,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reduction {
    Dot,
    Sum,
    Min,
    Max,
    Norm1,
    Norm2,
    NormMax,
}

/// How two running totals are merged. `Min` and `Max` keep a NaN.
#[derive(Clone, Copy)]
pub(super) enum Fold {
    Add,
    Min,
    Max,
}

/// A running total.
#[derive(Clone, Copy)]
pub(super) struct Accumulator {
    pub fold: Fold,
    pub start: f64,
}

impl Reduction {
    pub(super) fn accumulators(self) -> &'static [Accumulator] {
        const SUM: Accumulator = Accumulator { fold: Fold::Add, start: 0.0 };
        match self {
            Self::Dot | Self::Sum | Self::Norm1 => &[SUM],
            Self::Norm2 => &[SUM; 3],
            Self::Min => &[Accumulator { fold: Fold::Min, start: f64::INFINITY }],
            Self::Max => &[Accumulator { fold: Fold::Max, start: f64::NEG_INFINITY }],
            Self::NormMax => &[Accumulator { fold: Fold::Max, start: 0.0 }],
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Update(Update),
    Reduce(Reduction),
}

impl Action {
    pub(super) fn accumulators(self) -> &'static [Accumulator] {
        match self {
            Self::Update(_) => &[],
            Self::Reduce(reduction) => reduction.accumulators(),
        }
    }

    pub(super) fn coefficients(self) -> u8 {
        match self {
            Self::Update(Update::Fill | Update::Scale | Update::Axpy) => 1,
            Self::Update(Update::Axpby) => 2,
            _ => 0,
        }
    }
}

/// One operation, with its operands as positions in the pass.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub action: Action,
    /// The vector that an update writes, or a reduction's first accumulator.
    pub out: u8,
    pub x: u8,
    pub y: u8,
    /// The first coefficient.
    pub a: u8,
}

/// What a pass does with a vector's memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// False if the pass writes the vector before it reads it.
    pub load: bool,
    pub store: bool,
    /// Whether it starts at a multiple of `PACK_BYTES`. If not, a pack moves element by element.
    pub is_aligned: bool,
}

/// The kernel's arguments are the length, each vector, each reduction's result, and the room for
/// the blocks' totals.
#[derive(Clone, Default)]
pub(super) struct Plan {
    pub precision: Precision,
    pub steps: SmallVec<[Step; 8]>,
    pub vectors: SmallVec<[Usage; 8]>,
    pub accumulators: usize,
}

impl Plan {
    /// Elements in a tile.
    pub(super) fn tile(&self) -> usize {
        THREADS * PACK_BYTES / self.precision.bytes()
    }

    pub(super) fn blocks(&self, len: usize) -> usize {
        let most = if self.accumulators > 0 { MAX_REDUCING_BLOCKS } else { MAX_BLOCKS };
        len.div_ceil(self.tile()).clamp(1, most)
    }

    pub(super) fn each_accumulator(&self) -> impl Iterator<Item = Accumulator> {
        self.steps.iter().flat_map(|step| step.action.accumulators()).copied()
    }

    /// Each reduction, with its first accumulator and the argument that its result goes to.
    pub(super) fn reductions(&self) -> impl Iterator<Item = ((Reduction, usize), usize)> {
        let reductions = self.steps.iter().filter_map(|step| match step.action {
            Action::Reduce(reduction) => Some((reduction, step.out.into())),
            Action::Update(_) => None,
        });
        reductions.zip(1 + self.vectors.len()..)
    }

    /// Bytes that tell this plan from every other. The remaining fields follow from them.
    pub(super) fn key(&self) -> SmallVec<[u8; 64]> {
        let mut key = SmallVec::new();
        key.extend([self.precision as u8, self.vectors.len() as u8]);
        key.extend(self.vectors.iter().map(|usage| u8::from(usage.is_aligned)));
        for step in &self.steps {
            let action = match step.action {
                Action::Update(update) => update as u8,
                Action::Reduce(reduction) => !(reduction as u8),
            };
            key.extend_from_slice(&[action, step.out, step.x, step.y]);
        }
        key
    }
}

impl Consumer for Plan {
    const NAME: &'static str = "vector_pass";

    fn words(&self) -> usize {
        self.vectors.len() + self.reductions().count() + 2
    }

    fn write_ptx(&self, builder: &mut Builder, inputs: &Inputs) {
        ptx::write_pass(self, builder, inputs);
    }

    unsafe fn run(&self, values: &[u64], words: &[u64]) {
        // SAFETY: the caller passes this plan's arguments, whose elements have its precision.
        unsafe {
            match self.precision {
                Precision::Single => {
                    cpu::run(self, values, words, |bits| f32::from_bits(bits as u32))
                }
                Precision::Double => cpu::run(self, values, words, f64::from_bits),
            }
        }
    }
}
