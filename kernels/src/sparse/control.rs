//! The scalars of a solve, and its stopping tests. They stay on the device.

use warplend::Result;
use warplend::prelude::*;

use super::settings::REASONS;
use super::sweep::put;
use super::{Reason, Report, Settings};

#[derive(Clone, Copy, Debug, Value)]
pub struct Rules {
    pub rtol: f64,
    pub atol: f64,
    pub divtol: f64,
    pub max_iterations: usize,
}

// The places in the state. Counts are floats too, so that one copy brings a whole report home.
pub const REASON: usize = 0;
pub const ITERATIONS: usize = 1;
pub const RESIDUAL: usize = 2;
/// The norm that the tolerances are relative to.
pub const REFERENCE: usize = 3;
pub const RECORDED: usize = 4;
/// The method has four places from here.
pub const OWN: usize = 5;
pub const HISTORY: usize = 9;

impl Rules {
    #[inline(always)]
    pub fn test(self, residual: f64, reference: f64, iterations: usize) -> Option<Reason> {
        Some(match residual {
            _ if !residual.is_finite() || !reference.is_finite() => Reason::DivergedNanOrInf,
            _ if residual < self.atol => Reason::ConvergedAtol,
            _ if residual <= self.atol.max(self.rtol * reference) => Reason::ConvergedRtol,
            _ if residual >= self.divtol * reference => Reason::DivergedDtol,
            _ if iterations >= self.max_iterations => Reason::DivergedMaxIt,
            _ => return None,
        })
    }
}

/// Every thread may read it before the launch's reduction. After that, only the thread with the
/// totals uses it.
#[derive(Clone, Copy, Arguments)]
pub struct Control<'k> {
    pub state: Cells<'k, f64>,
    pub running: Cells<'k, u32>,
    pub rules: Rules,
}

impl Control<'_> {
    #[inline(always)]
    pub fn has_stopped(self) -> bool {
        self.running.get(0) == 0
    }

    #[inline(always)]
    pub fn stop(self, reason: Option<Reason>) {
        if let Some(reason) = reason {
            self.state.set(REASON, f64::from(reason as u8));
            self.running.set(0, 0);
        }
    }

    /// Notes a residual, and gives the reason to stop if there is one.
    #[inline(always)]
    pub fn judge(self, residual: f64) -> Option<Reason> {
        let (iterations, stated) = (self.state.get(ITERATIONS) as usize, self.state.get(REFERENCE));
        let reference = if stated == 0.0 { residual } else { stated };
        self.state.set_chunk(RESIDUAL, [residual, reference, iterations as f64 + 1.0]);
        put(self.state, HISTORY + iterations, residual);
        self.rules.test(residual, reference, iterations)
    }
}

#[kernel(block = 1)]
fn reset(control: Control<'_>) {
    control.state.set_chunk(0, [0.0; HISTORY]);
    control.running.set(0, 1);
}

/// The buffers of a [`Control`], but for `running`, which a graph's loop holds.
#[derive(Debug)]
pub struct Scalars {
    pub state: DeviceBuffer<f64>,
    pub rules: Rules,
}

type Arguments<'a> = ControlArgs<&'a mut DeviceBuffer<f64>, &'a mut DeviceScalar<u32>>;

impl Scalars {
    pub fn new(stream: &Stream, settings: &Settings) -> Result<Self> {
        let history =
            if settings.history { settings.rules.max_iterations.saturating_add(1) } else { 0 };
        Ok(Self { state: stream.zeros(history.saturating_add(HISTORY))?, rules: settings.rules })
    }

    pub fn with<'a>(&'a mut self, running: &'a mut DeviceScalar<u32>) -> Arguments<'a> {
        ControlArgs { state: &mut self.state, running, rules: self.rules }
    }

    /// It also cures the poison that a cancelled solve has left.
    pub fn reset<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        running: &mut DeviceScalar<u32>,
    ) -> Result<()> {
        let Self { state, rules } = self;
        let control =
            ControlArgs { state: write_only(state), running: write_only(running), rules: *rules };
        reset(queue, 1, control).map(drop)
    }

    pub fn report<'h>(&self, queue: &impl Queue<'h>) -> Result<Completion<'h, Report>> {
        Ok(queue.read_vec(&self.state)?.map(|state| Report {
            reason: REASONS[state[REASON] as usize].0,
            iterations: state[ITERATIONS] as usize,
            residual: state[RESIDUAL],
            history: state[HISTORY..].iter().copied().take(state[RECORDED] as usize).collect(),
        }))
    }
}
