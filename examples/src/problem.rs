//! The options that choose a sparse system and its solver, on one device or on many.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use warplend::{Result, Stream};
use warplend_kernels::sparse::{
    Chebyshev, DeviceMatrix, Identity, Ilu, Jacobi, Method, Multigrid, Preconditioner, Settings,
};

/// A matrix, a method and a preconditioner.
#[derive(Args)]
pub struct Problem {
    /// A Matrix Market file, which may be gzipped
    #[arg(conflicts_with = "laplace")]
    pub file: Option<PathBuf>,
    /// Without a file, the Laplacian on a grid such as 2d:1000 or 3d:100
    #[arg(long, default_value = "2d:32", value_parser = parse_grid)]
    pub laplace: GridSize,
    /// The Krylov method
    #[arg(long, default_value = "cg")]
    method: MethodName,
    /// The preconditioner
    #[arg(long, default_value = "jacobi", default_value_if("no_jacobi", "true", "none"))]
    pc: PreconditionerName,
    /// The relative tolerance
    #[arg(long, default_value_t = 1e-5)]
    rtol: f64,
    /// The most iterations
    #[arg(long, default_value_t = 10_000)]
    max_it: usize,
    /// The same as --pc none
    #[arg(long, conflicts_with = "pc")]
    no_jacobi: bool,
    /// Enlarge the diagonal by this share for ILU, if it meets a bad pivot
    #[arg(long, default_value_t = 0.0)]
    shift: f64,
    /// Test the norm of b - A x, and not that of the preconditioned residual
    #[arg(long)]
    true_residual: bool,
    /// Let GMRES orthogonalise each vector twice
    #[arg(long)]
    reorthogonalise: bool,
}

/// The size of a square or cubic grid.
#[derive(Clone, Copy)]
pub struct GridSize {
    /// The number of axes, which is 2 or 3.
    pub axes: u32,
    /// The points along each axis.
    pub side: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodName {
    /// For symmetric positive definite matrices
    Cg,
    /// For symmetric matrices
    Minres,
    Gmres,
    /// Flexible GMRES
    Fgmres,
    #[value(alias = "bcgs")]
    Bicgstab,
}

#[derive(Clone, Copy, ValueEnum)]
enum PreconditionerName {
    None,
    Jacobi,
    /// ILU(0), or its symmetric form for cg and minres
    Ilu,
    /// Algebraic multigrid
    Amg,
    /// A polynomial of degree 4
    Chebyshev,
}

impl Problem {
    /// The method's name, as it is written on the command line.
    pub fn method_name(&self) -> String {
        self.method.to_possible_value().expect("none is hidden").get_name().into()
    }

    /// Whether the method is only for symmetric matrices.
    pub fn needs_symmetry(&self) -> bool {
        matches!(self.method, MethodName::Cg | MethodName::Minres)
    }

    /// The settings that were asked for.
    pub fn settings(&self) -> Settings {
        let method = match self.method {
            MethodName::Cg => Method::Cg,
            MethodName::Minres => Method::Minres,
            MethodName::Gmres => Method::Gmres,
            MethodName::Fgmres => Method::FlexibleGmres,
            MethodName::Bicgstab => Method::BiCgStab,
        };
        Settings::new(method)
            .rtol(self.rtol)
            .max_iterations(self.max_it)
            .true_residual(self.true_residual)
            .reorthogonalise(self.reorthogonalise)
    }

    /// Sets up the preconditioner that was asked for.
    pub fn preconditioner(
        &self,
        stream: &Stream,
        a: &DeviceMatrix<f64>,
    ) -> Result<Box<dyn Preconditioner<f64>>> {
        Ok(match self.pc {
            PreconditionerName::None => Box::new(Identity),
            PreconditionerName::Jacobi => Box::new(Jacobi::new(a)),
            PreconditionerName::Ilu if self.needs_symmetry() => {
                Box::new(Ilu::symmetric(stream, a, self.shift)?)
            }
            PreconditionerName::Ilu => Box::new(Ilu::shifted(stream, a, self.shift)?),
            PreconditionerName::Amg => Box::new(Multigrid::new(stream, a)?),
            PreconditionerName::Chebyshev => Box::new(Chebyshev::new(stream, a, 4)?),
        })
    }
}

fn parse_grid(text: &str) -> std::result::Result<GridSize, &'static str> {
    match text.split_once(':').map(|(axes, side)| (axes, side.parse())) {
        Some(("2d", Ok(side))) => Ok(GridSize { axes: 2, side }),
        Some(("3d", Ok(side))) => Ok(GridSize { axes: 3, side }),
        _ => Err("write 2d:SIDE or 3d:SIDE"),
    }
}
