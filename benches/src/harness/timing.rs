//! Warm-up, sampling and the median.

use std::time::{Duration, Instant};

use super::Result;

const WARM_UP: Duration = Duration::from_millis(40);
const SAMPLING: Duration = Duration::from_millis(200);
const FEWEST_SAMPLES: usize = 5;
const MOST_SAMPLES: usize = 101;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The median.
    pub seconds: f64,
    /// The distance between the quartiles, as a fraction of the median.
    pub spread: f64,
}

impl Timing {
    pub fn of(mut samples: Vec<Duration>) -> Self {
        samples.sort();
        let quartile = |q: usize| samples[(samples.len() - 1) * q / 4].as_secs_f64();
        Self { seconds: quartile(2), spread: (quartile(3) - quartile(1)) / quartile(2) }
    }

    /// The time of one of `count` equal steps.
    pub fn per(self, count: usize) -> Self {
        Self { seconds: self.seconds / count as f64, ..self }
    }
}

/// Times `work` by the host's clock. It must wait for whatever it starts.
pub fn wall(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed())
}

/// Samples one contender, which times itself.
pub fn measure(mut sample: impl FnMut() -> Result<Duration>) -> Result<Timing> {
    let [timing] = take_turns([&mut sample])?;
    Ok(timing)
}

/// Samples ours and the baseline in turn, so that a drifting clock rate hits both alike.
pub fn interleave(
    mut ours: impl FnMut() -> Result<Duration>,
    mut baseline: impl FnMut() -> Result<Duration>,
) -> Result<[Timing; 2]> {
    take_turns([&mut ours, &mut baseline])
}

/// As [`interleave`], for any number of contenders.
pub fn take_turns<const N: usize>(
    mut contenders: [&mut dyn FnMut() -> Result<Duration>; N],
) -> Result<[Timing; N]> {
    let start = Instant::now();
    while start.elapsed() < WARM_UP {
        for sample in &mut contenders {
            sample()?;
        }
    }
    let mut samples = [const { Vec::new() }; N];
    let start = Instant::now();
    for round in 0..MOST_SAMPLES {
        if round >= FEWEST_SAMPLES && start.elapsed() > SAMPLING {
            break;
        }
        for (sample, taken) in contenders.iter_mut().zip(&mut samples) {
            taken.push(sample()?);
        }
    }
    Ok(samples.map(Timing::of))
}
