//! The scalars of a solve, and its stopping tests. They stay on the device.
//!
//! A solve is one or more cycles. Each starts from a residual that is computed from `x`, and then
//! iterates on the method's own estimate of it.

use warplend::Result;
use warplend::prelude::*;

use super::report::REASONS;
use super::scaling::Losses;
use super::{DeviceReport, Reason, Report, Settings};
use crate::invalid;
use crate::sparse::sweep::put;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Rules {
    pub rtol: f64,
    pub atol: f64,
    pub divtol: f64,
    pub max_iterations: usize,
}

// The places in the state. Counts are floats too, so that one copy brings a whole report home.
/// A [`Reason`] once the solve has ended, and until then a [`Restart`].
pub const REASON: usize = 0;
pub const ITERATIONS: usize = 1;
pub const RESIDUAL: usize = 2;
/// The residuals in the history.
pub const RECORDED: usize = 3;
/// The factor of `b` and `x` during the solve. `RESIDUAL` and the history are without it.
pub const SCALE: usize = 4;
/// A flag: 1 if `b` is not zero.
pub const HAS_RHS: usize = 5;
/// The norm that the tolerances are relative to.
const REFERENCE: usize = 6;
/// The residual at the start of the cycle, and its latest estimate.
const AT_START: usize = 7;
const ESTIMATE: usize = 8;
/// The relative residual that counts as exact after [`Restart::SpaceEnded`].
pub const ROUNDING: usize = 9;
/// The two numbers of the solution's [`Losses`].
pub const LOSSES: usize = 10;
/// The method has the places from here to the history.
pub const OWN: usize = 12;
pub const HISTORY: usize = 28;

/// Why a cycle starts.
#[derive(Clone, Copy)]
pub enum Restart {
    First = -1,
    /// GMRES has no room for another vector.
    BasisFull = -2,
    /// The estimate cannot be trusted.
    InDoubt = -3,
    /// GMRES has met its happy breakdown.
    SpaceEnded = -4,
}

impl Restart {
    #[inline(always)]
    pub fn code(self) -> f64 {
        f64::from(self as i8)
    }
}

/// What a norm is measured for.
#[derive(Clone, Copy, PartialEq, Value)]
pub enum Stage {
    /// The norm of `b`, which differs from that of the first residual if there is a first guess.
    Reference,
    Start,
    Iteration,
}

impl Rules {
    /// Both norms have the factor `scale`.
    #[inline(always)]
    pub fn test(
        &self,
        residual: f64,
        reference: f64,
        scale: f64,
        iterations: usize,
    ) -> Option<Reason> {
        let atol = self.atol * scale;
        Some(match residual {
            _ if !residual.is_finite() || !reference.is_finite() => Reason::DivergedNanOrInf,
            _ if residual < atol || residual == 0.0 && self.atol > 0.0 => Reason::ConvergedAtol,
            _ if residual <= atol.max(self.rtol * reference) => Reason::ConvergedRtol,
            _ if residual >= self.divtol * reference => Reason::DivergedDtol,
            _ if iterations >= self.max_iterations => Reason::DivergedMaxIt,
            _ => return None,
        })
    }
}

/// How far the residual of `x` may exceed an estimate that has converged, as a share of the
/// reference. Rounding makes the two differ a little. In a system with no solution they differ far
/// more.
#[inline(always)]
pub fn allowed_drift<T>() -> f64 {
    if size_of::<T>() == 4 { 0.1 } else { 1e-4 }
}

/// A solve's state and stopping tests, as a kernel sees them.
///
/// Every thread may read it before the launch's reduction. After that, only the thread with the
/// totals uses it.
#[derive(Clone, Copy, Arguments)]
pub struct Control<'k> {
    pub state: Cells<'k, f64>,
    /// Whether the cycle goes on.
    running: Cells<'k, u32>,
    rules: &'k Rules,
    /// The [`allowed_drift`], or zero if only a residual that is computed from `x` can show
    /// convergence.
    drift: f64,
}

impl Control<'_> {
    #[inline(always)]
    pub fn has_stopped(self) -> bool {
        self.running.get(0) == 0
    }

    /// Ends the solve, if there is a reason to.
    #[inline(always)]
    pub fn stop(self, reason: Option<Reason>) {
        if let Some(reason) = reason {
            self.state.set(REASON, f64::from(reason as u8));
            self.running.set(0, 0);
        }
    }

    /// Ends the cycle, and asks for another.
    #[inline(always)]
    pub fn restart(self, why: Restart) {
        self.state.set(REASON, why.code());
        self.running.set(0, 0);
    }

    /// Notes a norm, and gives whether another iteration follows.
    #[inline(always)]
    pub fn judge(self, stage: Stage, norm: f64) -> bool {
        if stage == Stage::Reference {
            self.state.set(REFERENCE, norm);
            self.stop(self.check_reference(norm));
            return false;
        }
        let [stated, at_start, estimate] = self.state.get_chunk(REFERENCE);
        let reference = if stated == 0.0 { norm } else { stated };
        let iterations = self.state.get(ITERATIONS) as usize;
        let scale = self.state.get(SCALE);
        if stage == Stage::Start
            && self.state.get(REASON) == Restart::InDoubt.code()
            && norm < estimate + self.drift * reference
            && self.drift > 0.0
            && let Some(reason) = self.rules.test(estimate, reference, scale, iterations)
            && reason.is_converged()
        {
            self.stop(Some(reason));
            return false;
        }
        self.state.set_chunk(RESIDUAL, [norm / scale, iterations as f64 + 1.0]);
        self.state.set(REFERENCE, reference);
        self.state.set(ESTIMATE, norm);
        put(self.state, HISTORY + iterations, norm / scale);

        let mut reason = self.rules.test(norm, reference, scale, iterations);
        if stage == Stage::Start {
            self.state.set(AT_START, norm);
            let progress = self.judge_progress(norm, reference, at_start, estimate);
            reason = self.check_reference(reference).or(reason).or(progress);
        } else if reason.is_some_and(Reason::is_converged) {
            self.restart(Restart::InDoubt);
            return false;
        }
        self.stop(reason);
        reason.is_none()
    }

    /// Refuses a preconditioner that turns `b` into zeros, since every `x` would then pass.
    #[inline(always)]
    fn check_reference(self, norm: f64) -> Option<Reason> {
        (norm == 0.0 && self.state.get(HAS_RHS) != 0.0).then_some(Reason::DivergedPcFailed)
    }

    /// Compares a cycle's first residual with the start and the end of the cycle before.
    #[inline(always)]
    fn judge_progress(
        self,
        residual: f64,
        reference: f64,
        before: f64,
        estimate: f64,
    ) -> Option<Reason> {
        /// PETSc's limit for the estimate's error, as a share of the residual that it started from.
        const DRIFT: f64 = 0.1;
        let why = self.state.get(REASON);
        if why == Restart::SpaceEnded.code() && residual <= self.state.get(ROUNDING) * reference {
            return Some(Reason::ConvergedHappyBreakdown);
        }
        let is_stuck = match why {
            _ if why == Restart::First.code() => false,
            _ if why == Restart::BasisFull.code() => (residual - estimate).abs() > DRIFT * before,
            _ => residual >= before,
        };
        is_stuck.then_some(Reason::DivergedBreakdown)
    }
}

/// Lets another cycle run, unless the solve has ended.
#[kernel(block = 1)]
pub fn resume(state: &[f64], running: Cells<u32>, again: Cells<u32>, is_stale: Cells<u32>) {
    let goes_on = u32::from(state[REASON] < 0.0);
    running.set(0, goes_on);
    again.set(0, goes_on);
    is_stale.set(0, goes_on);
}

#[inline(always)]
fn final_reason(state: &[f64]) -> Reason {
    match Losses([state[LOSSES], state[LOSSES + 1]]).are_significant() {
        true => Reason::DivergedNanOrInf,
        false => REASONS[state[REASON] as usize].0,
    }
}

#[kernel(block = 1)]
fn publish(state: &[f64], converged: Cells<u32>, iterations: Cells<u32>, residual: Cells<f64>) {
    converged.set(0, final_reason(state).is_converged().into());
    iterations.set(0, state[ITERATIONS] as u32);
    residual.set(0, state[RESIDUAL]);
}

/// The buffers of a [`Control`] that outlast a solve.
#[derive(Debug)]
pub struct Scalars {
    pub state: DeviceBuffer<f64>,
    pub rules: DeviceScalar<Rules>,
    pub settings: Settings,
    drift: f64,
}

impl Scalars {
    pub fn new<T>(stream: &Stream, settings: &Settings) -> Result<Self> {
        let history =
            if settings.history { settings.rules.max_iterations.saturating_add(1) } else { 0 };
        let mut state = stream.zeros(history.saturating_add(HISTORY))?;
        stream
            .fill(&mut state.view_mut(REASON..=REASON), f64::from(Reason::DivergedMaxIt as u8))?;
        let rules = stream.scalar(settings.rules)?;
        let drift = if settings.is_strict() { 0.0 } else { allowed_drift::<T>() };
        Ok(Self { state, rules, settings: *settings, drift })
    }

    pub fn set_tolerances<'h>(&mut self, queue: &impl Queue<'h>, settings: Settings) -> Result<()> {
        settings.check()?;
        if settings != (Settings { rules: settings.rules, ..self.settings }) {
            return Err(invalid(
                "only rtol, atol, divtol and max_iterations can change: start from \
                 `solver.settings()`, or make a new solver for the other settings",
            ));
        }
        let (asked, room) = (settings.rules.max_iterations, self.state.len() - HISTORY);
        if settings.history && asked >= room {
            return Err(invalid(format!(
                "the history has room for {} iterations, not {asked}: make the solver with the \
                 largest `max_iterations` that it will have",
                room - 1
            )));
        }
        queue.set(&mut self.rules, settings.rules)?;
        self.settings = settings;
        Ok(())
    }

    pub fn report<'h>(&self, queue: &impl Queue<'h>) -> Result<Completion<'h, Report>> {
        Ok(queue.read_vec(&self.state)?.map(|state| Report {
            reason: final_reason(&state),
            iterations: state[ITERATIONS] as usize,
            residual: state[RESIDUAL],
            history: state[HISTORY..].iter().copied().take(state[RECORDED] as usize).collect(),
        }))
    }

    pub fn device_report<'h>(&self, queue: &impl Queue<'h>) -> Result<DeviceReport> {
        let mut report = DeviceReport {
            converged: queue.scratch_scalar()?,
            iterations: queue.scratch_scalar()?,
            residual: queue.scratch_scalar()?,
        };
        publish(
            queue,
            1,
            &self.state,
            write_only(&mut report.converged),
            write_only(&mut report.iterations),
            write_only(&mut report.residual),
        )?;
        Ok(report)
    }
}

/// The host's side of a [`Control`].
pub struct Controls<'a> {
    pub scalars: &'a mut Scalars,
    pub running: &'a mut DeviceScalar<u32>,
}

type Arguments<'a> =
    ControlArgs<&'a mut DeviceBuffer<f64>, &'a mut DeviceScalar<u32>, &'a DeviceScalar<Rules>>;

impl Controls<'_> {
    pub fn arguments(&mut self) -> Arguments<'_> {
        let Scalars { state, rules, drift, .. } = self.scalars;
        ControlArgs { state, running: self.running, rules, drift: *drift }
    }
}
