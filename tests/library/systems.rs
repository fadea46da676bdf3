//! Matrices to solve, and ways to solve them, for the other tests.

use warplend::Result;
use warplend::prelude::*;
use warplend_kernels::sparse::{
    Chebyshev, CsrMatrix, DeviceMatrix, Identity, Ilu, Jacobi, Method, Multigrid, Preconditioner,
    Report, Settings, Solver, Stencil,
};
use warplend_kernels::{Real, Vector};
use warplend_tests::stream;

pub const METHODS: [Method; 5] =
    [Method::Cg, Method::Gmres, Method::BiCgStab, Method::Minres, Method::FlexibleGmres];

pub fn laplacian<T: Real>(side: usize) -> CsrMatrix<T> {
    CsrMatrix::laplacian_2d([side; 2], Stencil::Star).unwrap()
}

pub fn triplets<T: Real>(a: &CsrMatrix<T>) -> Vec<(usize, usize, T)> {
    let of_row = |row| {
        let (columns, values) = a.row(row);
        columns.iter().zip(values).map(move |(&column, &value)| (row, column as usize, value))
    };
    (0..a.rows()).flat_map(of_row).collect()
}

/// The same pattern, with the values that `change` gives for a row, a column and a value.
pub fn with_values<T: Real>(
    a: &CsrMatrix<T>,
    change: impl Fn(usize, usize, f64) -> f64,
) -> CsrMatrix<T> {
    let new = |(row, column, value): (_, _, T)| {
        (row, column, T::from_f64(change(row, column, value.to_f64())))
    };
    let entries: Vec<_> = triplets(a).into_iter().map(new).collect();
    CsrMatrix::from_triplets(a.rows(), a.columns(), &entries).unwrap()
}

/// Diffusion with a drift, which is not symmetric.
pub fn convection<T: Real>(side: usize) -> CsrMatrix<T> {
    with_values(&laplacian(side), |row, column, value| {
        value + 0.6 * (column as f64 - row as f64).clamp(-1.0, 1.0)
    })
}

/// The Laplacian of a graph, from its weighted edges, with `extra` added to the diagonal.
pub fn graph<T: Real>(
    nodes: usize,
    edges: impl Iterator<Item = (usize, usize, f64)>,
    extra: f64,
) -> CsrMatrix<T> {
    let terms = edges.flat_map(|(i, j, w)| [(i, j, -w), (j, i, -w), (i, i, w), (j, j, w)]);
    let terms = terms.chain((0..nodes).map(|i| (i, i, extra)));
    let terms: Vec<_> = terms.map(|(i, j, value)| (i, j, T::from_f64(value))).collect();
    CsrMatrix::from_triplets(nodes, nodes, &terms).unwrap()
}

/// The edges of a square grid, with the weights of those along x and along y.
pub fn grid_edges(side: usize, weights: [f64; 2]) -> impl Iterator<Item = (usize, usize, f64)> {
    let along_x =
        (0..side * side).filter(move |i| i % side > 0).map(move |i| (i - 1, i, weights[0]));
    along_x.chain((side..side * side).map(move |i| (i - side, i, weights[1])))
}

/// Numbers from -1 to 1.
pub fn noise<T: Real>(len: usize) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| T::from_f64(2.0 * random.f64() - 1.0)).collect()
}

/// The norm of `b - A x`, relative to that of `b`.
pub fn relative_residual<T: Real>(a: &CsrMatrix<T>, b: &[T], x: &[T]) -> f64 {
    let mut residual: Vec<_> = b.iter().map(|b| b.to_f64()).collect();
    let norm = |values: &[f64]| values.iter().fold(0.0, |norm: f64, &value| norm.hypot(value));
    let of_b = norm(&residual);
    for (row, column, value) in triplets(a) {
        residual[row] -= value.to_f64() * x[column].to_f64();
    }
    norm(&residual) / of_b
}

pub fn preconditioner<T: Real>(
    name: &str,
    stream: &Stream,
    a: &DeviceMatrix<T>,
) -> Result<Box<dyn Preconditioner<T>>> {
    Ok(match name {
        "none" => Box::new(Identity),
        "jacobi" => Box::new(Jacobi::new(a)),
        "chebyshev" => Box::new(Chebyshev::new(stream, a, 4)?),
        "ilu" => Box::new(Ilu::new(stream, a)?),
        "icc" => Box::new(Ilu::symmetric(stream, a, 0.0)?),
        "gamg" => Box::new(Multigrid::new(stream, a)?),
        _ => panic!("there is no preconditioner {name}"),
    })
}

/// Solves from an `x` of NaNs, which a solve with no first guess must not read.
pub fn run<T: Real>(solver: &mut Solver<T>, b: &[T]) -> Result<(Report, Vec<T>)> {
    let stream = stream();
    let mut x = Vector::from_slice(&stream, &vec![T::NAN; b.len()])?;
    let report = solver.solve(&stream, &Vector::from_slice(&stream, b)?, &mut x)?.wait()?;
    Ok((report, x.to_vec()?))
}

pub fn solve_with<T: Real>(
    a: &CsrMatrix<T>,
    b: &[T],
    name: &str,
    settings: Settings,
) -> Result<(Report, Vec<T>)> {
    let stream = stream();
    let a = a.upload(&stream)?;
    let mut preconditioner = preconditioner(name, &stream, &a)?;
    run(&mut Solver::preconditioned(&stream, &a, &mut *preconditioner, settings)?, b)
}

/// What a preconditioner makes of `x`.
pub fn apply<T: Real>(preconditioner: &mut dyn Preconditioner<T>, x: &[T]) -> Result<Vec<T>> {
    let stream = stream();
    let mut y = Vector::from_slice(&stream, &vec![T::NAN; x.len()])?;
    let x = Vector::from_slice(&stream, x)?;
    stream.replay(&stream.record(|r| preconditioner.apply(r, &x, &mut y))?)?;
    y.to_vec()
}

#[track_caller]
pub fn assert_near<T: Real>(got: &[T], expected: &[T], tolerance: f64) {
    assert_eq!(got.len(), expected.len());
    let size = expected.iter().fold(0.0, |most: f64, value| most.max(value.to_f64().abs()));
    for (i, (got, expected)) in got.iter().zip(expected).enumerate() {
        let error = (got.to_f64() - expected.to_f64()).abs();
        assert!(error <= tolerance * size, "element {i} is {got:e}, not {expected:e}");
    }
}
