//! What iterators cost: each thread reduces a row, against the same with an index loop.

// The index loops are the baselines.
#![allow(clippy::needless_range_loop)]

use warplend::prelude::*;

use crate::harness::{Benchmark, Comparison, Context, Group, Result, Unit, interleave};
use crate::twins::check_agreement;
use crate::twins::inputs::between;

pub const GROUP: Group =
    Group { name: "iterators", cuda: None, benchmarks: &[Benchmark::gpu("iterators", all_forms)] };

/// Row `i` is the `width` elements from `i * pitch`.
#[derive(Clone, Copy)]
struct Rows {
    pitch: usize,
    width: usize,
    step: usize,
}

/// Overlapping rows stay in the cache, so instructions set the time. Separate ones wait for memory.
const LAYOUTS: [(&str, usize, Rows); 2] = [
    ("overlapping", 1 << 23, Rows { pitch: 1, width: 126, step: 3 }),
    ("separate", 1 << 21, Rows { pitch: 62, width: 62, step: 3 }),
];

macro_rules! reduction {
    ($name:ident, |$a:pat_param, $b:pat_param, $start:ident, $width:ident, $step:pat_param| $body:expr) => {
        #[kernel]
        fn $name(
            t: Thread,
            pitch: usize,
            width: usize,
            step: usize,
            a: &[f32],
            b: &[f32],
            out: Disjoint<f32>,
        ) {
            for (i, out) in out.each(t) {
                let ($a, $b, $start, $width, $step) = (a, b, i * pitch, width, step);
                *out = $body;
            }
        }
    };
}

reduction!(indexed, |a, _, start, width, _| {
    let mut sum = 0.0;
    for k in start..start + width {
        sum += a[k];
    }
    sum
});

reduction!(inclusive, |a, _, start, width, _| {
    let mut sum = 0.0;
    for k in start..=start + width - 1 {
        sum += a[k];
    }
    sum
});

reduction!(summed, |a, _, start, width, _| a[start..start + width].iter().sum());

reduction!(indexed_steps, |a, _, start, width, step| {
    let mut sum = 0.0;
    for k in 0..width.div_ceil(step) {
        sum += a[start + k * step];
    }
    sum
});

reduction!(stepped, |a, _, start, width, step| {
    let mut sum = 0.0;
    for k in (start..start + width).step_by(step) {
        sum += a[k];
    }
    sum
});

reduction!(indexed_product, |a, b, start, width, _| {
    let mut sum = 0.0;
    for k in start..start + width {
        sum += a[k] * b[k];
    }
    sum
});

reduction!(zipped, |a, b, start, width, _| {
    let mut sum = 0.0;
    for (a, b) in a[start..start + width].iter().zip(&b[start..start + width]) {
        sum += a * b;
    }
    sum
});

reduction!(indexed_groups, |a, _, start, width, _| {
    let mut largest = 0.0_f32;
    for group in 0..width.div_ceil(4) {
        let mut sum = 0.0;
        for k in 4 * group..(4 * group + 4).min(width) {
            sum += a[start + k];
        }
        largest = largest.max(sum);
    }
    largest
});

reduction!(chunked, |a, _, start, width, _| {
    let mut largest = 0.0_f32;
    for group in a[start..start + width].chunks(4) {
        let mut sum = 0.0;
        for value in group {
            sum += value;
        }
        largest = largest.max(sum);
    }
    largest
});

reduction!(indexed_pairs, |a, _, start, width, _| {
    let mut sum = 0.0;
    for k in 0..width / 2 {
        sum += a[start + 2 * k] * a[start + 2 * k + 1];
    }
    sum
});

reduction!(chunked_exactly, |a, _, start, width, _| {
    let mut sum = 0.0;
    for pair in a[start..start + width].chunks_exact(2) {
        sum += pair[0] * pair[1];
    }
    sum
});

type Buffer = DeviceBuffer<f32>;
type Reduce = fn(&Stream, Rows, [&Buffer; 2], &mut Buffer) -> warplend::Result<Completion<'static>>;

macro_rules! launch {
    ($kernel:ident) => {
        |stream, rows, [a, b], out| {
            $kernel(stream, out.len(), rows.pitch, rows.width, rows.step, a, b, out)
        }
    };
}

const FORMS: [(&str, Reduce, Reduce); 6] = [
    ("a..=b", launch!(inclusive), launch!(indexed)),
    ("iter().sum()", launch!(summed), launch!(indexed)),
    ("step_by", launch!(stepped), launch!(indexed_steps)),
    ("zip", launch!(zipped), launch!(indexed_product)),
    ("chunks", launch!(chunked), launch!(indexed_groups)),
    ("chunks_exact", launch!(chunked_exactly), launch!(indexed_pairs)),
];

fn all_forms(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, mut cases) = (&context.stream, Vec::new());
    for (layout, n, rows) in LAYOUTS {
        let len = n * rows.pitch + rows.width;
        let inputs = [&between(stream, len, 1, 0.0..1.0)?, &between(stream, len, 2, 0.0..1.0)?];
        for (form, iterator, index_loop) in FORMS {
            let case = format!("{form}, {layout} rows");
            let (mut ours, mut expected) = (stream.zeros(n)?, stream.zeros(n)?);
            let times = interleave(
                || context.time(2, || Ok(iterator(stream, rows, inputs, &mut ours)?)),
                || context.time(2, || Ok(index_loop(stream, rows, inputs, &mut expected)?)),
            )?;
            check_agreement(stream, &ours, &expected, 0.0)
                .map_err(|error| format!("{case}: {error}"))?;
            cases.push(Comparison::new(case, Unit::Milliseconds, times));
        }
    }
    Ok(cases)
}
