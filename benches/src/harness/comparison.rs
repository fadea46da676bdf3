//! One measured case, and how it is printed.

use std::fmt;

use super::Timing;

/// How a time is shown. A rate holds the work done in that time.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Milliseconds,
    Microseconds,
    /// GB/s, from the bytes moved.
    Bytes(usize),
    /// TFLOP/s, from the operations done.
    Flops(usize),
    /// Thousands of items a second, from the items done.
    Items(usize),
    /// Billions of elements a second, from the elements done.
    Elements(usize),
    /// Per cent, from the time on a core in each second.
    ShareOfCore,
}

impl Unit {
    fn label(self) -> &'static str {
        match self {
            Self::Milliseconds => "ms",
            Self::Microseconds => "us",
            Self::Bytes(_) => "GB/s",
            Self::Flops(_) => "TFLOP/s",
            Self::Items(_) => "k/s",
            Self::Elements(_) => "G/s",
            Self::ShareOfCore => "% core",
        }
    }

    fn figure(self, timing: Timing) -> f64 {
        match self {
            Self::Milliseconds => timing.seconds * 1e3,
            Self::Microseconds => timing.seconds * 1e6,
            Self::Bytes(count) | Self::Elements(count) => count as f64 / timing.seconds / 1e9,
            Self::Flops(flops) => flops as f64 / timing.seconds / 1e12,
            Self::Items(items) => items as f64 / timing.seconds / 1e3,
            Self::ShareOfCore => timing.seconds * 1e2,
        }
    }
}

/// Our time and the baseline's for the same work.
#[derive(Clone, Debug)]
pub struct Comparison {
    case: String,
    unit: Unit,
    ours: Timing,
    baseline: Timing,
}

impl Comparison {
    pub fn new(case: impl Into<String>, unit: Unit, [ours, baseline]: [Timing; 2]) -> Self {
        Self { case: case.into(), unit, ours, baseline }
    }

    /// The geometric mean of the times, whose ratio is the geometric mean of the ratios.
    pub fn mean(cases: &[Self]) -> Self {
        let mean = |timing: fn(&Self) -> Timing| {
            let (timings, count) = (cases.iter().map(timing), cases.len() as f64);
            Timing {
                seconds: (timings.clone().map(|it| it.seconds.ln()).sum::<f64>() / count).exp(),
                spread: timings.map(|it| it.spread).sum::<f64>() / count,
            }
        };
        let timings = [mean(|case| case.ours), mean(|case| case.baseline)];
        Self::new(format!("geometric mean of {}", cases.len()), Unit::Milliseconds, timings)
    }

    /// Above 1 when ours is faster.
    pub fn ratio(&self) -> f64 {
        self.baseline.seconds / self.ours.seconds
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({
            "case": self.case,
            "ours": self.unit.figure(self.ours),
            "ours_spread": self.ours.spread,
            "baseline": self.unit.figure(self.baseline),
            "baseline_spread": self.baseline.spread,
            "unit": self.unit.label(),
            "ratio": self.ratio(),
        })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ratio {:6.3}", self.ratio())?;
        for (who, timing) in [("ours", self.ours), ("baseline", self.baseline)] {
            let (figure, spread) = (self.unit.figure(timing), timing.spread * 100.0);
            write!(f, "  {who} {figure:9.3} {:<7} (spread {spread:4.1}%)", self.unit.label())?;
        }
        write!(f, "  {}", self.case)
    }
}
