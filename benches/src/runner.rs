//! The runner with the GPU and the CPU together, against the sum of each alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use warplend::Scope;
use warplend::prelude::*;
use warplend::runner::{Place, Runner, Settings, Task};

use crate::harness::{
    Benchmark, Comparison, Context, Group, Result, Unit, ensure, interleave, measure,
};

pub const GROUP: Group =
    Group { name: "runner", cuda: None, benchmarks: &[Benchmark::gpu("runner", together)] };

const PARTICLES: usize = 4096;
const STEPS: usize = 100;
const IN_FLIGHT: usize = 8;

#[kernel]
fn drift(t: Thread, steps: usize, x: &[f32], y: Disjoint<f32>) {
    y.each(t).for_each(|(i, y)| *y = (0..steps).fold(x[i], |x, _| x * 0.5 + 1.0));
}

struct Drift(Arc<[f32]>, Vec<f32>);

impl Task for Drift {
    fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> warplend::Result<()> {
        drift(scope, self.1.len(), STEPS, &self.0[..self.1.len()], write_only(&mut self.1))
            .map(drop)
    }
}

/// Tasks a second. With `waits`, a caller holds back until the GPU has room.
fn rate(context: &Context, in_flight: usize, threads: usize, waits: bool) -> Result<f64> {
    static IS_WRONG: AtomicBool = AtomicBool::new(false);
    let runner = Runner::new(
        Settings::default().devices([context.device.clone()]).max_in_flight(in_flight),
    )?;
    let (x, start): (Arc<[f32]>, _) = (vec![7.0; PARTICLES].into(), Instant::now());
    let work = || {
        while start.elapsed() < Duration::from_millis(100) {
            if !waits || runner.stats(Place::Device(0)).in_flight < in_flight {
                runner.execute_with(Drift(Arc::clone(&x), vec![0.0; PARTICLES]), |done| {
                    _ = IS_WRONG.fetch_or(
                        done.result.is_err() || done.task.1[PARTICLES - 1] != 2.0,
                        Relaxed,
                    )
                });
            } else {
                thread::yield_now();
            }
        }
    };
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    ensure!(!IS_WRONG.load(Relaxed), "a task gave a wrong result");
    Ok((runner.stats(Place::Cpu).tasks + runner.stats(Place::Device(0)).tasks) as f64
        / start.elapsed().as_secs_f64())
}

fn together(context: &Context) -> Result<Vec<Comparison>> {
    struct Empty;
    impl Task for Empty {
        fn run<'s>(&'s mut self, _: &Scope<'s, '_>) -> warplend::Result<()> {
            Ok(())
        }
    }
    // One core is the submitter's.
    let threads = thread::available_parallelism()?.get().max(2) - 1;
    let (mut cpu, mut gpu, thousand) =
        (0.0, 0.0, |rate: f64| Duration::from_secs_f64(1000.0 / rate));
    let alone = || {
        (cpu, gpu) = (rate(context, 0, threads, false)?, rate(context, IN_FLIGHT, 1, true)?);
        Ok(thousand(cpu + gpu))
    };
    let times = interleave(|| rate(context, IN_FLIGHT, threads, false).map(thousand), alone)?;
    ensure!(
        cpu >= gpu / 4.0,
        "the CPU alone gives {cpu:.0} tasks a second, under a quarter of the GPU's {gpu:.0}"
    );

    let runner = Runner::new(Settings::default().devices([context.device.clone()]))?;
    let empty = measure(|| {
        let start = Instant::now();
        let pending = runner.execute(Empty);
        let time = start.elapsed();
        Ok(pending.wait().result.map(|()| time)?)
    })?;
    let case = format!(
        "alone: CPU {cpu:.0}/s, GPU {gpu:.0}/s; `execute` of an empty task: {:.2} us",
        empty.seconds * 1e6
    );
    Ok(vec![Comparison::new(case, Unit::Items(1000), times)])
}
