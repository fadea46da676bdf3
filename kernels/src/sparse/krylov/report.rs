//! How a solve ended.

use std::fmt;

use warplend::DeviceScalar;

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
    /// A NaN or an infinity appeared, or the solution is out of the element type's range.
    DivergedNanOrInf "DIVERGED_NANORINF",
    /// CG found the matrix indefinite or singular.
    DivergedIndefiniteMat "DIVERGED_INDEFINITE_MAT",
    /// CG or MINRES found the preconditioner indefinite.
    DivergedIndefinitePc "DIVERGED_INDEFINITE_PC",
    /// The method can go no further: the matrix is singular, or rounding keeps the residual above
    /// the tolerance.
    DivergedBreakdown "DIVERGED_BREAKDOWN",
    /// GMRES found a solution that is exact but for rounding, though the tolerance asks for more.
    ConvergedHappyBreakdown "CONVERGED_HAPPY_BREAKDOWN",
    /// The preconditioner turned the right-hand side into zeros.
    DivergedPcFailed "DIVERGED_PC_FAILED",
}

impl Reason {
    /// Whether the residual that the [settings](super::Settings) test has met the tolerance.
    pub fn is_converged(self) -> bool {
        matches!(self, Self::ConvergedRtol | Self::ConvergedAtol | Self::ConvergedHappyBreakdown)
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
    /// The last norm that the stopping tests saw.
    pub residual: f64,
    /// That norm at the start and after each iteration, if the settings ask for it.
    pub history: Vec<f64>,
}

/// How a solve ended, in scalars that stay on the device, for kernels, expressions and loops.
#[derive(Debug)]
#[non_exhaustive]
pub struct DeviceReport {
    /// One if it converged, and zero if not.
    pub converged: DeviceScalar<u32>,
    /// The iterations that it made.
    pub iterations: DeviceScalar<u32>,
    /// The last norm that the stopping tests saw.
    pub residual: DeviceScalar<f64>,
}
