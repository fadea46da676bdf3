//! An event loop on a thread pool, whose offloadable algorithms go through a runner.

use std::error::Error;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use clap::Parser;
use indicatif::ProgressBar;
use rayon::prelude::*;
use warplend::Scope;
use warplend::prelude::*;
use warplend::runner::{Place, Runner, Settings, Task};
use warplend_examples::plot::{Axis, Plot};

/// Processes events on the CPU and the GPU at once.
#[derive(Parser)]
struct Options {
    /// Threads in the pool; 0 means one for each core
    #[arg(long, default_value_t = 0)]
    threads: usize,
    /// Events to process
    #[arg(long, default_value_t = 200)]
    events: u64,
    /// Particles in each event
    #[arg(long, default_value_t = 1000)]
    particles: usize,
    /// Algorithms in each event that only the CPU can run
    #[arg(long, default_value_t = 2)]
    cpu_algorithms: u32,
    /// The length of each of those
    #[arg(long, default_value_t = 50)]
    cpu_microseconds: u64,
    /// Algorithms in each event that can be offloaded
    #[arg(long, default_value_t = 2)]
    gpu_algorithms: usize,
    /// Their floating-point operations for each particle
    #[arg(long, default_value_t = 100)]
    flops: usize,
    /// The most tasks in flight on each GPU; several, with commas between, make a sweep
    #[arg(long, default_value = "2", value_delimiter = ',')]
    in_flight: Vec<usize>,
    /// Draw the sweep into this SVG file
    #[arg(long)]
    plot: Option<PathBuf>,
}

#[kernel]
fn crunch(t: Thread, flops: usize, momenta: &[f32], results: Disjoint<f32>) {
    for (i, result) in results.each(t) {
        *result = (0..flops / 2).fold(momenta[i], |x, _| x * 0.999 + 0.001);
    }
}

struct Crunch {
    flops: usize,
    momenta: Arc<[f32]>,
    results: Vec<f32>,
}

impl Task for Crunch {
    fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> warplend::Result<()> {
        crunch(scope, self.results.len(), self.flops, &self.momenta, write_only(&mut self.results))
            .map(drop)
    }
}

/// Gives the events a second, and the GPUs' share of the offloadable tasks.
fn process(options: &Options, in_flight: usize) -> warplend::Result<(f64, f64)> {
    let (runner, (reports, outcomes)) =
        (Runner::new(Settings::default().max_in_flight(in_flight))?, mpsc::channel());
    let (progress, start) = (ProgressBar::new(options.events), Instant::now());
    (0..options.events).into_par_iter().for_each_with(reports, |reports, event| {
        let momenta: Arc<[f32]> =
            (0..options.particles).map(|i| (event as f32 + i as f32).sin()).collect();
        for _ in 0..options.gpu_algorithms {
            let (task, reports) = (
                Crunch {
                    flops: options.flops,
                    momenta: Arc::clone(&momenta),
                    results: vec![0.0; momenta.len()],
                },
                reports.clone(),
            );
            runner.execute_with(task, move |outcome| {
                _ = reports.send(outcome.result.map(|()| outcome.place))
            });
        }
        let busy_until = Instant::now()
            + Duration::from_micros(options.cpu_microseconds) * options.cpu_algorithms;
        while Instant::now() < busy_until {
            std::hint::spin_loop();
        }
        progress.inc(1);
    });
    let places = outcomes.into_iter().collect::<warplend::Result<Vec<_>>>()?;
    progress.finish_and_clear();
    let offloaded = places.iter().filter(|&&place| place != Place::Cpu).count();
    Ok((
        options.events as f64 / start.elapsed().as_secs_f64(),
        offloaded as f64 / places.len().max(1) as f64,
    ))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (options, mut points) = (Options::parse(), Vec::new());
    rayon::ThreadPoolBuilder::new().num_threads(options.threads).build_global()?;
    for &in_flight in &options.in_flight {
        let (rate, share) = process(&options, in_flight)?;
        println!(
            "{in_flight} in flight: {rate:.0} events a second, {:.0}% of the offloadable tasks on a GPU",
            100.0 * share
        );
        points.push((in_flight as f64, rate));
    }
    if let Some(path) = &options.plot {
        let mut plot = Plot::new(
            "Throughput",
            Axis::linear("tasks in flight on each GPU"),
            Axis::linear("events a second"),
        );
        plot.line("runner", points);
        plot.save(path)?;
    }
    Ok(())
}
