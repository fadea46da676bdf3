//! Simulates a fluid by molecular dynamics, and checks that its energy is conserved.
//!
//! It shows a whole application: parallel algorithms with closures, random numbers, a kernel of its
//! own, and a step that is recorded as a graph. This file drives it, and `fluid.rs` has the
//! physics.
//!
//! Run it with `cargo run --release --bin dynamics -- --plot energy.svg`.

mod fluid;

use std::error::Error;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, value_parser};
use indicatif::ProgressBar;
use warplend::prelude::*;
use warplend_examples::plot::{Axis, Plot};

use fluid::Fluid;

const TEMPERATURE: f32 = 1.0;
/// Each sample makes the host wait for the device, so not every step has one.
const STEPS_PER_SAMPLE: u32 = 10;
/// The most that the total energy may change, as a share of the kinetic energy at the start.
const TOLERANCE: f64 = 0.005;
const SIDES: RangeInclusive<i64> = Fluid::LEAST_SIDE as i64..=1000;

/// Simulates a Lennard-Jones fluid from a random start.
#[derive(Parser)]
struct Options {
    /// Particles along each edge of the cube
    #[arg(long, default_value_t = 12, value_parser = value_parser!(u32).range(SIDES))]
    side: u32,
    /// Steps to take
    #[arg(long, default_value_t = 200)]
    steps: u32,
    /// The length of each, in Lennard-Jones units
    #[arg(long, default_value_t = 0.004)]
    time_step: f32,
    /// Chooses the random start
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Draw the energy into this SVG file
    #[arg(long)]
    plot: Option<PathBuf>,
}

/// The mean energy of a particle after a step.
struct Sample {
    step: u32,
    kinetic: f64,
    potential: f64,
}

impl Sample {
    fn total(&self) -> f64 {
        self.kinetic + self.potential
    }
}

fn simulate(stream: &Stream, options: &Options) -> warplend::Result<Vec<Sample>> {
    let mut fluid = Fluid::new(stream, options.side, TEMPERATURE, options.seed)?;
    // A step is many launches, and a graph queues them all with one call.
    let one_step = stream.record(|recorder| fluid.step(recorder, options.time_step))?;

    let progress = ProgressBar::new(options.steps.into());
    let mut samples = Vec::new();
    for step in 0..=options.steps {
        if step > 0 {
            stream.replay(&one_step)?;
        }
        if step % STEPS_PER_SAMPLE == 0 || step == options.steps {
            let [kinetic, potential] = fluid.energy(stream)?;
            samples.push(Sample { step, kinetic, potential });
            progress.set_position(step.into());
        }
    }
    progress.finish_and_clear();
    Ok(samples)
}

fn draw(samples: &[Sample], path: &Path) -> Result<(), String> {
    let mut plot = Plot::new("Energy", Axis::linear("step"), Axis::linear("energy of a particle"));
    let points = |energy: fn(&Sample) -> f64| {
        samples.iter().map(move |sample| (f64::from(sample.step), energy(sample)))
    };
    plot.line("kinetic", points(|sample| sample.kinetic));
    plot.line("potential", points(|sample| sample.potential));
    plot.line("total", points(Sample::total));
    plot.save(path).map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    let stream = Device::auto()?.stream()?;
    let start = Instant::now();
    let samples = simulate(&stream, options)?;
    let seconds = start.elapsed().as_secs_f64();
    if let Some(path) = &options.plot {
        draw(&samples, path)?;
    }

    let first = &samples[0];
    let changes = samples.iter().map(|sample| (sample.total() - first.total()).abs());
    let change = changes.max_by(f64::total_cmp).unwrap_or_default() / first.kinetic;
    if change.is_nan() || change > TOLERANCE {
        return Err(format!(
            "the energy changed by {change:.1e} of the kinetic energy, and the limit is \
             {TOLERANCE:.0e}; take a shorter --time-step"
        )
        .into());
    }
    println!(
        "{} particles, {} steps in {seconds:.2} s on the {}: the energy of a particle stayed at \
         {:.4}, within {change:.1e} of the kinetic energy",
        options.side.pow(3),
        options.steps,
        stream.device(),
        first.total(),
    );
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = run(&Options::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
