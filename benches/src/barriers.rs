//! What it costs on one CPU core when the threads of a block wait for each other.

use std::hint::black_box;
use std::time::Duration;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use warplend::__private::abi::cpu::Staggered;
use warplend::Scope;
use warplend::prelude::*;
use warplend::runner::{Runner, Settings, Task};

use crate::harness::data::random;
use crate::harness::{Benchmark, Comparison, Group, Result, Unit, ensure, interleave, wall};

pub const GROUP: Group = Group {
    name: "barriers",
    cuda: None,
    benchmarks: &[
        Benchmark::cpu("cpu_barrier", |_| barriers()),
        Benchmark::cpu("cpu_block_reduce", |_| block_reductions()),
    ],
};

const THREADS: usize = 256;
const BLOCKS: usize = 256;
/// One after the loads, and one after each level of the tree.
const BARRIERS: usize = 1 + THREADS.ilog2() as usize;

#[kernel(block = 256)]
fn tree_sums(t: Thread, x: &[u32], tile: Shared<[u32; THREADS]>, sums: Cells<u32>) {
    let me = t.local_index();
    tile.set(me, x[t.global_index()]);
    t.sync_block();
    let mut stride = THREADS / 2;
    while stride > 0 {
        if me < stride {
            tile.set(me, tile.get(me) + tile.get(me + stride));
        }
        t.sync_block();
        stride /= 2;
    }
    if me == 0 {
        sums.set(t.block_index(), tile.get(0));
    }
}

#[kernel(block = 256)]
fn collective_sums(t: Thread, x: &[u32], sums: Cells<u32>) {
    let sum = t.block_reduce(x[t.global_index()], |a, b| a + b);
    if t.local_index() == 0 {
        sums.set(t.block_index(), sum);
    }
}

enum Method {
    Tree,
    Collective,
}

/// The sum of each block of `x`.
struct Sums {
    method: Method,
    x: Vec<u32>,
    sums: Vec<u32>,
}

impl Task for Sums {
    fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> warplend::Result<()> {
        let Self { method, x, sums } = self;
        match method {
            Method::Tree => tree_sums(scope, x.len(), &x[..], &mut sums[..]).map(drop),
            Method::Collective => collective_sums(scope, x.len(), &x[..], &mut sums[..]).map(drop),
        }
    }
}

fn input() -> Vec<u32> {
    random(BLOCKS * THREADS, 1, |rng| rng.u32(..1 << 20))
}

fn plain_sums(x: &[u32]) -> Vec<u32> {
    x.chunks(THREADS).map(|block| block.iter().sum()).collect()
}

/// Times a launch, and checks its result. A runner with no device keeps it on the calling thread.
fn on_one_core(method: Method) -> Result<impl FnMut() -> Result<Duration>> {
    let runner = Runner::new(Settings::default().devices([]))?;
    let expected = plain_sums(&input());
    let mut task = Some(Sums { method, x: input(), sums: vec![0; BLOCKS] });
    Ok(move || {
        let time = wall(|| {
            let outcome = runner.execute(task.take().ok_or("the task was lost")?).wait();
            task = Some(outcome.task);
            Ok(outcome.result?)
        })?;
        ensure!(task.as_ref().is_some_and(|task| task.sums == expected), "the sums are wrong");
        Ok(time)
    })
}

fn barriers() -> Result<Vec<Comparison>> {
    let idle = |yielder: &Yielder<(), ()>, ()| loop {
        yielder.suspend(());
    };
    // On stacks whose tops are all aligned alike, the baseline would mostly time cache misses.
    // SAFETY: a default stack has 1 MiB.
    let stack = |seat| unsafe { Staggered::new(DefaultStack::default(), seat) };
    let mut fibers: Vec<Coroutine<(), (), (), _>> =
        (0..THREADS).map(|seat| Coroutine::with_stack(stack(seat), idle)).collect();
    let mut switch = || {
        for _ in 0..BLOCKS * BARRIERS {
            for fiber in &mut fibers {
                fiber.resume(());
            }
        }
        Ok(())
    };
    let times = interleave(on_one_core(Method::Tree)?, || wall(&mut switch))?;
    let case = format!("one barrier of {THREADS} threads");
    Ok(vec![Comparison::new(case, Unit::Microseconds, times.map(|it| it.per(BLOCKS * BARRIERS)))])
}

fn block_reductions() -> Result<Vec<Comparison>> {
    let x = input();
    let plain = || {
        black_box(plain_sums(black_box(&x)));
        Ok(())
    };
    let times = interleave(on_one_core(Method::Collective)?, || wall(plain))?;
    let case = format!("one block of {THREADS} u32");
    Ok(vec![Comparison::new(case, Unit::Microseconds, times.map(|it| it.per(BLOCKS)))])
}
