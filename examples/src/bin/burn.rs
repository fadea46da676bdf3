//! Processes made-up events of particle physics on a thread pool, and measures their rate.
//!
//! It shows a `Runner`, which keeps the GPUs and the CPU busy at once. A task goes to a GPU that
//! has room for it. If none has, the thread that brought it runs the same kernel itself.
//!
//! Run it with `cargo run --release --bin burn -- --in-flight 0,1,2,4,8 --plot sweep.svg`.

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

/// The result means nothing: the kernel only has to take time.
#[kernel]
fn crunch(t: Thread, flops: usize, momenta: &[f32], results: Disjoint<f32>) {
    for (i, result) in results.each(t) {
        let mut x = momenta[i];
        // Each turn is two operations.
        for _ in 0..flops / 2 {
            x = x * 0.999 + 0.001;
        }
        *result = x;
    }
}

/// An algorithm that can be offloaded. A task owns its data, since it may run on another thread.
struct Crunch {
    flops: usize,
    momenta: Arc<[f32]>,
    results: Vec<f32>,
}

impl Task for Crunch {
    /// It only queues the work. The runner chooses the scope's device, and learns when it is done.
    fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> warplend::Result<()> {
        let threads = self.results.len();
        // The kernel overwrites all results, so there is no need to upload them first.
        crunch(scope, threads, self.flops, &self.momenta, write_only(&mut self.results))?;
        Ok(())
    }
}

/// Where a task ran, or why it failed.
type Report = warplend::Result<Place>;

struct Throughput {
    events_per_second: f64,
    /// The share of the offloadable tasks that ran on a GPU.
    gpu_share: f64,
}

/// Stands for the algorithms that only the CPU can run.
fn keep_cpu_busy(time: Duration) {
    let end = Instant::now() + time;
    while Instant::now() < end {
        std::hint::spin_loop();
    }
}

fn process_event(options: &Options, runner: &Runner, event: u64, reports: &mpsc::Sender<Report>) {
    let momentum = |particle: usize| (event as f32 + particle as f32).sin();
    let momenta: Arc<[f32]> = (0..options.particles).map(momentum).collect();
    for _ in 0..options.gpu_algorithms {
        let task = Crunch {
            flops: options.flops,
            momenta: Arc::clone(&momenta),
            results: vec![0.0; momenta.len()],
        };
        let reports = reports.clone();
        // With a callback, no thread of the pool ever waits for a GPU.
        runner.execute_with(task, move |outcome| {
            let report = outcome.result.map(|()| outcome.place);
            // Sending fails only if an earlier error has ended the measurement.
            _ = reports.send(report);
        });
    }
    keep_cpu_busy(Duration::from_micros(options.cpu_microseconds) * options.cpu_algorithms);
}

fn measure(options: &Options, in_flight: usize) -> warplend::Result<Throughput> {
    let runner = Runner::new(Settings::default().max_in_flight(in_flight))?;
    let (sender, receiver) = mpsc::channel();
    let progress = ProgressBar::new(options.events);

    let start = Instant::now();
    (0..options.events).into_par_iter().for_each_with(sender, |sender, event| {
        process_event(options, &runner, event, sender);
        progress.inc(1);
    });
    // Each callback holds a sender, so the channel ends when the last task has reported.
    let places = receiver.into_iter().collect::<warplend::Result<Vec<_>>>()?;
    progress.finish_and_clear();

    let offloaded = places.iter().filter(|&&place| place != Place::Cpu).count();
    Ok(Throughput {
        events_per_second: options.events as f64 / start.elapsed().as_secs_f64(),
        gpu_share: offloaded as f64 / places.len().max(1) as f64,
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    rayon::ThreadPoolBuilder::new().num_threads(options.threads).build_global()?;

    let mut points = Vec::new();
    for &in_flight in &options.in_flight {
        let Throughput { events_per_second, gpu_share } = measure(&options, in_flight)?;
        let percent = 100.0 * gpu_share;
        println!(
            "{in_flight} in flight: {events_per_second:.0} events a second, {percent:.0}% of the \
             offloadable tasks on a GPU"
        );
        points.push((in_flight as f64, events_per_second));
    }

    if let Some(path) = &options.plot {
        let x_axis = Axis::linear("tasks in flight on each GPU");
        let y_axis = Axis::linear("events a second");
        let mut plot = Plot::new("Throughput", x_axis, y_axis);
        plot.line("runner", points);
        plot.save(path)?;
    }
    Ok(())
}
