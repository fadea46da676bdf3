//! Runs a pass on the CPU: every step on one tile, while it is in the cache, then the next tile.
//!
//! `ptx.rs` is its twin: the two must give the same bits.

use std::slice;

use smallvec::SmallVec;

use super::plan::{Action, Fold, PACK_BYTES, Plan, Reduction, THREADS, Update, WARP};
use super::{Real, norm};

/// Fewer tiles than this are not worth waking another thread for.
const TILES_PER_TASK: usize = 64;

/// One accumulator of each of a block's threads.
type Totals<T> = [T; THREADS];

/// # Safety
/// `words` are the arguments that `plan` describes, with elements of type `T`, and nothing else
/// uses that memory in a way that conflicts with the plan.
pub(super) unsafe fn run<T: Real>(
    plan: &Plan,
    values: &[u64],
    words: &[u64],
    decode: fn(u64) -> T,
) {
    let coefficients: SmallVec<[T; 8]> = values.iter().copied().map(decode).collect();
    let len = words[0] as usize;
    let tile = plan.tile();
    let blocks = plan.blocks(len);
    let blocks_per_task = TILES_PER_TASK.div_ceil(len.div_ceil(tile * blocks).max(1));

    // Each block's totals. There is room for one even where there are no accumulators.
    let width = plan.accumulators.max(1);
    let mut totals = vec![T::ZERO; blocks * width];
    let task = |(task, totals): (usize, &mut [T])| {
        let mut staging = vec![T::ZERO; tile];
        let mut threads = vec![[T::ZERO; THREADS]; plan.accumulators];
        for (block, totals) in (task * blocks_per_task..).zip(totals.chunks_mut(width)) {
            for (threads, accumulator) in threads.iter_mut().zip(plan.each_accumulator()) {
                threads.fill(T::from_f64(accumulator.start));
            }
            for start in (block * tile..len).step_by(blocks * tile) {
                let staging = &mut staging[..tile.min(len - start)];
                // SAFETY: the tile lies within the vectors, and belongs to this block alone.
                unsafe { run_tile(plan, &words[1..], start, &coefficients, staging, &mut threads) };
            }
            for (i, accumulator) in plan.each_accumulator().enumerate() {
                totals[i] = fold_block(accumulator.fold, &mut threads[i]);
            }
        }
    };
    if blocks > blocks_per_task {
        let tasks = std::sync::Mutex::new(totals.chunks_mut(blocks_per_task * width).enumerate());
        let claim = || tasks.lock().ok()?.next();
        warplend::raw::fan_out(blocks.div_ceil(blocks_per_task), &|| {
            std::iter::from_fn(claim).for_each(task)
        });
    } else {
        task((0, &mut totals));
    }

    let totals = if blocks > 1 { fold_blocks(plan, &totals) } else { totals };
    for ((reduction, i), word) in plan.reductions() {
        let result = match reduction {
            Reduction::Norm2 => norm::root(totals[i], totals[i + 1], totals[i + 2]),
            _ => totals[i],
        };
        // SAFETY: this argument is a scalar of type `T` that the pass may write.
        unsafe { (words[word] as *mut T).write(result) };
    }
}

/// # Safety
/// Each of `vectors` has `staging.len()` elements from `start` on, for this call alone to use.
unsafe fn run_tile<T: Real>(
    plan: &Plan,
    vectors: &[u64],
    start: usize,
    coefficients: &[T],
    staging: &mut [T],
    threads: &mut [Totals<T>],
) {
    let address = |vector: u8| (vectors[usize::from(vector)] as *mut T).wrapping_add(start);
    for step in &plan.steps {
        // SAFETY: the caller vouches for the memory, and the slices end before the write below.
        let [x, y] =
            [step.x, step.y].map(|v| unsafe { slice::from_raw_parts(address(v), staging.len()) });
        match step.action {
            Action::Update(formula) => {
                // The output may be one of the inputs, so it is staged.
                update(formula, &coefficients[step.a.into()..], x, y, staging);
                // SAFETY: the caller vouches for the memory, which is not `staging`.
                unsafe {
                    address(step.out).copy_from_nonoverlapping(staging.as_ptr(), staging.len())
                };
            }
            Action::Reduce(reduction) => reduce(reduction, x, y, &mut threads[step.out.into()..]),
        }
    }
}

fn update<T: Real>(formula: Update, coefficients: &[T], x: &[T], y: &[T], out: &mut [T]) {
    let [a, b] = [0, 1].map(|i| coefficients.get(i).copied().unwrap_or_default());
    let elements = out.iter_mut().zip(x.iter().zip(y));
    match formula {
        Update::Scale if a == T::ZERO => out.fill(T::ZERO),
        Update::Axpy if a == T::ZERO => out.copy_from_slice(y),
        Update::Axpby if a == T::ZERO => update(Update::Scale, &[b], y, y, out),
        Update::Axpby if b == T::ZERO => update(Update::Scale, &[a], x, x, out),
        Update::Fill => elements.for_each(|(out, _)| *out = a),
        Update::Copy => elements.for_each(|(out, (&x, _))| *out = x),
        Update::Scale => elements.for_each(|(out, (&x, _))| *out = a * x),
        Update::Axpy => elements.for_each(|(out, (&x, &y))| *out = a * x + y),
        Update::Axpby => elements.for_each(|(out, (&x, &y))| *out = a * x + b * y),
        Update::Product => elements.for_each(|(out, (&x, &y))| *out = x * y),
        Update::Quotient => elements.for_each(|(out, (&x, &y))| *out = x / y),
    }
}

fn reduce<T: Real>(reduction: Reduction, x: &[T], y: &[T], threads: &mut [Totals<T>]) {
    let pack = PACK_BYTES / size_of::<T>();
    let totals = &mut threads[0];
    match reduction {
        Reduction::Dot => accumulate(totals, Fold::Add, x, y, |x, y| x * y),
        Reduction::Sum => accumulate(totals, Fold::Add, x, y, |x, _| x),
        Reduction::Min => accumulate(totals, Fold::Min, x, y, |x, _| x),
        Reduction::Max => accumulate(totals, Fold::Max, x, y, |x, _| x),
        Reduction::Norm1 => accumulate(totals, Fold::Add, x, y, |x, _| x.abs()),
        Reduction::NormMax => accumulate(totals, Fold::Max, x, y, |x, _| x.abs()),
        Reduction::Norm2 => {
            for (i, &x) in x.iter().enumerate() {
                let (sum, square) = norm::square(x);
                threads[sum][i / pack] += square;
            }
        }
    }
}

#[inline(always)]
fn accumulate<T: Real>(
    totals: &mut Totals<T>,
    how: Fold,
    x: &[T],
    y: &[T],
    term: impl Fn(T, T) -> T,
) {
    let pack = PACK_BYTES / size_of::<T>();
    let whole = x.len() / pack;
    let add = |total: &mut T, x: &[T], y: &[T]| {
        *total = x.iter().zip(y).fold(*total, |total, (&x, &y)| fold(how, total, term(x, y)));
    };
    for ((total, x), y) in totals.iter_mut().zip(x.chunks_exact(pack)).zip(y.chunks_exact(pack)) {
        add(total, x, y);
    }
    if let Some(total) = totals.get_mut(whole) {
        add(total, &x[whole * pack..], &y[whole * pack..]);
    }
}

#[inline(always)]
fn fold<T: Real>(how: Fold, total: T, next: T) -> T {
    match how {
        Fold::Add => total + next,
        Fold::Min if next < total || next.is_nan() => next,
        Fold::Max if next > total || next.is_nan() => next,
        Fold::Min | Fold::Max => total,
    }
}

fn fold_block<T: Real>(how: Fold, threads: &mut Totals<T>) -> T {
    for warp in threads.chunks_exact_mut(WARP) {
        for distance in [16, 8, 4, 2, 1] {
            let (low, high) = warp.split_at_mut(distance);
            low.iter_mut().zip(high).for_each(|(low, high)| *low = fold(how, *low, *high));
        }
    }
    threads[WARP..].iter().step_by(WARP).fold(threads[0], |total, &warp| fold(how, total, warp))
}

/// Folds the totals of all blocks, which lie block after block, into one for each accumulator.
fn fold_blocks<T: Real>(plan: &Plan, totals: &[T]) -> Vec<T> {
    let folded = plan.each_accumulator().enumerate().map(|(i, accumulator)| {
        let mut threads = [T::from_f64(accumulator.start); THREADS];
        for (block, &total) in totals[i..].iter().step_by(plan.accumulators).enumerate() {
            let thread = &mut threads[block % THREADS];
            *thread = fold(accumulator.fold, *thread, total);
        }
        fold_block(accumulator.fold, &mut threads)
    });
    folded.collect()
}
