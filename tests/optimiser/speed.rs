//! The optimiser does what makes plain kernels fast. The random kernels show that it is right.

use warplend::Result;
use warplend::prelude::*;

/// The entry point, in runs of instructions with no label or branch.
fn blocks(ptx: &str) -> Vec<String> {
    let entry = ptx.split(".entry").nth(1).unwrap();
    entry.split("bra").flat_map(|it| it.split(":\n")).map(str::to_owned).collect()
}

/// The most loads from device memory that no branch separates, and so can be in flight together.
fn loads_at_once(ptx: &str) -> usize {
    blocks(ptx).iter().map(|it| it.matches("ld.global.b32").count()).max().unwrap()
}

fn ptx_of(
    launch: impl FnOnce(&warplend::Inspector) -> Result<Completion<'static>>,
) -> Result<&'static str> {
    Ok(Device::cpu().inspect(|q| launch(q).map(drop))?.ptx)
}

#[test]
fn many_loads_with_a_variable_step_are_not_multiplied() -> Result<()> {
    #[kernel]
    fn sum(t: Thread, step: usize, x: &[u32], out: Disjoint<u32>) {
        for (mut first, out) in out.each(t) {
            let mut total = 0;
            while first < x.len() {
                unroll!(12, |k| total ^= x.get(first + k * step).copied().unwrap_or(0));
                first += 12 * step;
            }
            *out = total;
        }
    }
    let ptx = ptx_of(|q| sum(q, 8, 8, vec![0; 8], &mut q.zeros(8)?))?;
    let loads: usize = blocks(ptx).iter().map(|it| it.matches("ld.global.b32").count()).sum();
    assert!((12..=24).contains(&loads), "{loads} loads: {ptx}");
    Ok(())
}

macro_rules! sums {
    ($($name:ident: $loads:literal, |$x:ident, $i:ident, $n:pat_param| $body:expr;)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            #[kernel]
            fn sum(t: Thread, n: usize, $x: &[u32], out: Disjoint<u32>) {
                for ($i, out) in out.each(t) {
                    let $n = n;
                    *out = $body;
                }
            }
            let ptx = ptx_of(|q| sum(q, 8, 8, vec![0; 8], &mut q.zeros(8)?))?;
            assert!(loads_at_once(ptx) >= $loads && !ptx.contains(".local"), "{ptx}");
            Ok(())
        }
    )*};
}

const TABLE: [u32; 5] = [3, 1, 4, 1, 5];

sums! {
    an_index_loop_is_unrolled_without_checks: 8, |x, i, n| (0..n).map(|k| x[i * n + k] * x[k * n + i]).sum();
    an_inclusive_range_is_counted: 4, |x, i, n| {
        let mut sum = 0;
        for k in -(n as i32)..=n as i32 {
            sum += x[(i as i32 + k) as usize];
        }
        sum
    };
    a_step_is_counted: 4, |x, i, n| {
        let mut sum = 0;
        for k in (i..x.len()).step_by(n) {
            sum += x[k];
        }
        sum
    };
    zipped_slices_are_unrolled: 8, |x, i, n| x[i..][..n].iter().zip(x).map(|(a, b)| a * b).sum();
    chunks_are_unrolled: 4, |x, i, n| x[i..][..n].chunks(4).fold(0, |most, it| it.iter().sum::<u32>().max(most));
    gathers_overlap: 4, |x, i, n| (i..n).map(|k| x[x[k] as usize]).sum();
    a_stencil_has_one_branch: 9, |x, i, n| {
        let clamped = |at: usize, by: usize| (at + by).saturating_sub(1).min(n - 1);
        (0..3).flat_map(|a| (0..3).map(move |b| x[clamped(i / n, a) * n + clamped(i % n, b)])).sum()
    };
    an_array_stays_in_registers: 40, |x, i, _| {
        let mut window = [0; 40];
        for k in 0..40 {
            window[k] = x[40 * i + k];
        }
        for row in 1..40 {
            for column in 0..row {
                window[row] += window[column] >> 1;
            }
        }
        window[39]
    };
    tables_are_not_copied: 1, |x, i, _| TABLE[x[i] as usize] + [7, 8, 10][i % 3];
}

#[kernel]
fn look_up(t: Thread, table: [f32; 9], x: &[u32], out: Disjoint<f32>) {
    out.each(t).for_each(|(i, out)| *out = table[x[i] as usize]);
}

#[test]
fn a_parameter_is_indexed_where_it_is() -> Result<()> {
    let ptx = ptx_of(|q| look_up(q, 1, [0.0; 9], vec![0], &mut q.zeros(1)?))?;
    assert!(!ptx.contains(".local") && !ptx.contains("call"), "{ptx}");
    Ok(())
}

#[kernel]
fn count(t: Thread, x: &[u32], out: Disjoint<[u32; 64]>) {
    for (_, out) in out.each(t) {
        let mut counts = [0; 64];
        x.iter().for_each(|&it| counts[it as usize % 64] += 1);
        *out = counts;
    }
}

#[test]
fn an_array_in_local_memory_is_filled_and_copied_by_words() -> Result<()> {
    let ptx = ptx_of(|q| count(q, 1, vec![0], &mut q.zeros(1)?))?;
    assert!(
        ptx.contains("st.local") && !ptx.contains("st.local.b8") && !ptx.contains("ld.local.b8"),
        "{ptx}"
    );
    Ok(())
}
