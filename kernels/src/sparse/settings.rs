//! What a solver is asked to do, and what it reports.

use std::fmt;

use super::control::Rules;
use super::invalid;

/// A Krylov method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Conjugate gradients, for symmetric positive definite systems.
    Cg,
    /// Restarted GMRES with classical Gram-Schmidt, for any system.
    Gmres,
}

/// A solver's method and stopping tests. The defaults are PETSc's.
///
/// Preconditioning is from the left. A solve has converged when the norm of the preconditioned
/// residual is at most `atol`, or `rtol` times that of the preconditioned right-hand side.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Settings {
    pub(super) method: Method,
    pub(super) rules: Rules,
    pub(super) restart: usize,
    pub(super) jacobi: bool,
    pub(super) first_guess: bool,
    pub(super) history: bool,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty => $($field:ident).+;)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $type) -> Self {
            self.$($field).+ = $name;
            self
        }
    )*};
}

impl Settings {
    /// The defaults for a method.
    pub fn new(method: Method) -> Self {
        let rules = Rules { rtol: 1e-5, atol: 1e-50, divtol: 1e4, max_iterations: 10_000 };
        Self { method, rules, restart: 30, jacobi: true, first_guess: false, history: false }
    }

    setters! {
        /// The relative tolerance, at first 1e-5.
        rtol: f64 => rules.rtol;
        /// The absolute tolerance, at first 1e-50.
        atol: f64 => rules.atol;
        /// The growth of the residual that counts as divergence, at first 1e4.
        divtol: f64 => rules.divtol;
        /// The most iterations, at first 10,000.
        max_iterations: usize => rules.max_iterations;
        /// The iterations after which GMRES restarts, at first 30.
        restart: usize => restart;
        /// Whether a matrix is preconditioned by its diagonal, as it is at first.
        jacobi: bool => jacobi;
        /// Whether a solve starts from what `x` holds. At first it starts from zero.
        first_guess: bool => first_guess;
        /// Whether the report has every iteration's residual. At first it does not.
        history: bool => history;
    }

    pub(super) fn check(&self) -> warplend::Result<()> {
        let Rules { rtol, atol, divtol, .. } = self.rules;
        if !((0.0..1.0).contains(&rtol) && atol >= 0.0 && divtol > 0.0) {
            return Err(invalid(format!(
                "rtol must be from 0 to below 1, atol at least 0 and divtol above 0, but they are {rtol}, {atol} and {divtol}"
            )));
        }
        if !(1..=1000).contains(&self.restart) {
            return Err(invalid(format!(
                "GMRES can restart after 1 to 1000 iterations, not {}",
                self.restart
            )));
        }
        Ok(())
    }
}

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// Why a solve stopped. It displays under PETSc's name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[$doc])* $variant,)*
        }

        pub(super) const REASONS: &[(Reason, &str)] = &[$((Reason::$variant, $name)),*];
    };
}

reasons! {
    /// The residual fell to `rtol`.
    ConvergedRtol "CONVERGED_RTOL",
    /// The residual fell below `atol`.
    ConvergedAtol "CONVERGED_ATOL",
    /// The iterations ran out.
    DivergedMaxIt "DIVERGED_MAX_IT",
    /// The residual grew by `divtol`.
    DivergedDtol "DIVERGED_DTOL",
    /// A NaN or an infinity appeared.
    DivergedNanOrInf "DIVERGED_NANORINF",
    /// CG found the matrix indefinite or singular.
    DivergedIndefiniteMat "DIVERGED_INDEFINITE_MAT",
    /// CG found the preconditioner indefinite.
    DivergedIndefinitePc "DIVERGED_INDEFINITE_PC",
    /// GMRES can go no further, which a singular matrix causes.
    DivergedBreakdown "DIVERGED_BREAKDOWN",
}

impl Reason {
    /// Whether `x` solves the system to the tolerance.
    pub fn is_converged(self) -> bool {
        matches!(self, Self::ConvergedRtol | Self::ConvergedAtol)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(REASONS[*self as usize].1)
    }
}

/// How a solve ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Why it stopped.
    pub reason: Reason,
    /// The iterations that it made.
    pub iterations: usize,
    /// The last norm of the preconditioned residual.
    pub residual: f64,
    /// That norm at the start and after each iteration, if the settings ask for it.
    pub history: Vec<f64>,
}
