//! What a solver is asked to do.

use super::control::Rules;
use super::resident_cg::Placement;
use crate::invalid;

/// A Krylov method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Conjugate gradients, for symmetric positive definite systems.
    Cg,
    /// Restarted GMRES with classical Gram-Schmidt, for any system.
    Gmres,
    /// BiCGStab, for any system. It keeps few vectors, and applies the operator twice an iteration.
    BiCgStab,
    /// MINRES, for symmetric systems that may be indefinite, with a positive definite
    /// preconditioner. The norm that it tests is `sqrt(r . M r)`, for the preconditioner `M`.
    Minres,
    /// GMRES for a preconditioner that varies, such as another solver. It preconditions from the
    /// right, and keeps twice the vectors.
    FlexibleGmres,
}

/// A solver's method and stopping tests. The defaults are PETSc's.
///
/// Start from [`new`](Self::new), and chain the settings that differ. By default, preconditioning
/// is from the left. A solve has then converged when the norm of the preconditioned residual is at
/// most `atol`, or `rtol` times that of the preconditioned right-hand side. To test `b - A x`
/// itself, set [`true_residual`](Self::true_residual).
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::Vector;
/// use warplend_kernels::sparse::{CsrMatrix, Method, Reason, Settings, Solver, Stencil};
///
/// let stream = Device::auto()?.stream()?;
/// let a = CsrMatrix::<f64>::laplacian_2d([8, 8], Stencil::Star)?.upload(&stream)?;
/// let settings = Settings::new(Method::Gmres).rtol(1e-12).max_iterations(2).history(true);
/// let mut solver = Solver::new(&stream, &a, settings)?;
///
/// let b = Vector::from_slice(&stream, &[1.0; 64])?;
/// let mut x = Vector::zeros(&stream, 64)?;
/// let report = solver.solve(&stream, &b, &mut x)?.wait()?;
/// assert_eq!(report.reason, Reason::DivergedMaxIt);
/// assert_eq!(report.history.len(), 3); // the start, and two iterations
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Settings are a plain value on the host, but some of them make a solver dearer:
///
/// - GMRES keeps a vector for each iteration before a [`restart`](Self::restart).
/// - [`history`](Self::history) takes eight bytes for each of `max_iterations`, and each report
///   downloads them all.
/// - [`true_residual`](Self::true_residual) and [`constant_null_space`](Self::constant_null_space)
///   keep CG from running as a single kernel.
///
/// # Limits
/// The setters check nothing. A solver refuses its settings with `InvalidInput` unless:
///
/// - `rtol` is from 0 to below 1, `atol` is at least 0, and `divtol` is above 0;
/// - `restart` is from 1 to 1,000;
/// - `right_preconditioning` is off for CG and MINRES.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Settings {
    pub(super) method: Method,
    pub(super) rules: Rules,
    pub(super) restart: usize,
    pub(super) jacobi: bool,
    pub(super) first_guess: bool,
    pub(super) history: bool,
    pub(super) right_preconditioning: bool,
    pub(super) true_residual: bool,
    pub(super) reorthogonalise: bool,
    pub(super) constant_null_space: bool,
    pub(super) single_reduction: bool,
    pub(super) placement: Option<Placement>,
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
        Self {
            method,
            rules,
            restart: 30,
            jacobi: true,
            first_guess: false,
            history: false,
            right_preconditioning: false,
            true_residual: false,
            reorthogonalise: false,
            constant_null_space: false,
            single_reduction: false,
            placement: None,
        }
    }

    setters! {
        /// The relative tolerance, by default 1e-5.
        rtol: f64 => rules.rtol;
        /// The absolute tolerance, by default 1e-50.
        atol: f64 => rules.atol;
        /// The growth of the residual that counts as divergence, by default 1e4.
        divtol: f64 => rules.divtol;
        /// The most iterations, by default 10,000.
        max_iterations: usize => rules.max_iterations;
        /// The iterations after which GMRES restarts, by default 30.
        restart: usize => restart;
        /// Whether [`Solver::new`](super::Solver::new) preconditions by the diagonal, as it does by
        /// default.
        jacobi: bool => jacobi;
        /// Whether a solve starts from what `x` holds. By default it starts from zero.
        first_guess: bool => first_guess;
        /// Whether the report has every iteration's residual. By default it does not.
        history: bool => history;
        /// Whether GMRES and BiCGStab precondition from the right. The tests then see the residual
        /// itself, and not the preconditioned one. CG and MINRES have no side, and refuse it.
        right_preconditioning: bool => right_preconditioning;
        /// Whether the tests are on the norm of `b - A x`, relative to that of `b`.
        ///
        /// A method only estimates that, so it is computed anew, and the method starts again unless
        /// it passes. GMRES and BiCGStab precondition from the right.
        true_residual: bool => true_residual;
        /// Whether GMRES orthogonalises each vector twice, which ill-conditioned systems can need.
        reorthogonalise: bool => reorthogonalise;
        /// Whether the operator takes constant vectors to zero, as with pure Neumann conditions.
        ///
        /// The mean is then taken out of each preconditioned vector, so `x` keeps that of its first
        /// guess. CG and MINRES take it out of `b` too, also for `true_residual`.
        /// The other methods need a `b` that has a solution.
        constant_null_space: bool => constant_null_space;
        /// Whether CG takes all of an iteration's sums at one point, at the cost of more passes
        /// over memory. It gains only across machines, where it is always on, so only tests set it.
        #[doc(hidden)]
        single_reduction: bool => single_reduction;
    }

    /// Lets tests run CG in one kernel at sizes, and on devices, for which a solver would not.
    #[doc(hidden)]
    pub fn placement(self, placement: Placement) -> Self {
        Self { placement: Some(placement), ..self }
    }

    #[doc(hidden)]
    pub fn wants_jacobi(&self) -> bool {
        self.jacobi
    }

    pub(super) fn is_symmetric(&self) -> bool {
        matches!(self.method, Method::Cg | Method::Minres)
    }

    pub(super) fn is_from_right(&self) -> bool {
        let is_asked = self.right_preconditioning || self.true_residual;
        self.method == Method::FlexibleGmres || is_asked && !self.is_symmetric()
    }

    /// Whether the residual of `x` must itself pass the tests, and not only the method's estimate
    /// of it. Those of BiCGStab and MINRES can drift far.
    pub(super) fn is_strict(&self) -> bool {
        self.true_residual || matches!(self.method, Method::BiCgStab | Method::Minres)
    }

    pub(super) fn check(&self) -> warplend::Result<()> {
        let Rules { rtol, atol, divtol, .. } = self.rules;
        if !((0.0..1.0).contains(&rtol) && atol >= 0.0 && divtol > 0.0) {
            return Err(invalid(format!(
                "rtol must be from 0 to below 1, atol at least 0 and divtol above 0, \
                 but they are {rtol}, {atol} and {divtol}"
            )));
        }
        if !(1..=1000).contains(&self.restart) {
            return Err(invalid(format!(
                "GMRES can restart after 1 to 1000 iterations, not {}",
                self.restart
            )));
        }
        if self.right_preconditioning && self.is_symmetric() {
            return Err(invalid(
                "CG and MINRES cannot precondition from the right: to test the residual itself, \
                 set `true_residual`",
            ));
        }
        Ok(())
    }
}
