//! Multigrid against Jacobi, ILU against cuSPARSE's, and new values against a copy.

use std::time::Duration;

use warplend::prelude::*;
use warplend_kernels::Vector;
use warplend_kernels::sparse::{
    DeviceMatrix, Ilu, Method, Multigrid, Preconditioner, Settings, Solver,
};

use crate::harness::data::{check_each, uniform_f64};
use crate::harness::{
    Benchmark, Comparison, Context, CudaSource, Group, Result, Unit, ensure, interleave, wall,
};
use crate::sparse::{Grid, laplacian};

pub const GROUP: Group = Group {
    name: "preconditioners",
    cuda: Some(CudaSource {
        text: include_str!("../cuda/triangular.cu"),
        libraries: &["cusparse"],
    }),
    benchmarks: &[
        Benchmark::gpu("amg_solve", |context| {
            GRIDS.iter().map(|&grid| solve(context, grid)).collect()
        }),
        Benchmark::gpu("amg_total_2d", |context| total(context, GRIDS[0])),
        Benchmark::gpu("amg_total_3d", |context| total(context, GRIDS[1])),
        Benchmark::gpu("amg_refresh", |context| {
            GRIDS.iter().map(|&grid| refresh(context, grid)).collect()
        }),
        Benchmark::gpu("amg_growth", growth),
        Benchmark::gpu("ilu_apply", triangular_solves),
        Benchmark::gpu("matrix_update", update),
    ],
};

const GRIDS: [Grid; 2] = [(2, 2000), (3, 200)];

fn settings() -> Settings {
    Settings::new(Method::Cg).rtol(1e-8)
}

/// A Laplacian, with the right-hand side whose solution is all ones.
struct Problem<'a> {
    stream: &'a Stream,
    a: DeviceMatrix<f64>,
    b: Vector<f64>,
    name: String,
}

impl<'a> Problem<'a> {
    fn new(context: &'a Context, (axes, side): Grid) -> Result<Self> {
        let (stream, a) = (&context.stream, laplacian(axes, side)?);
        let b = Vector::from_slice(stream, &a.multiply(&vec![1.0; a.rows()])?)?;
        Ok(Self { stream, a: a.upload(stream)?, b, name: format!("{side}^{axes}") })
    }

    fn with_multigrid(&self) -> Result<Solver<f64>> {
        let Self { stream, a, .. } = self;
        Ok(Solver::preconditioned(stream, a, &mut Multigrid::new(stream, a)?, settings())?)
    }

    fn with_jacobi(&self) -> Result<Solver<f64>> {
        Ok(Solver::new(self.stream, &self.a, settings())?)
    }

    /// Gives the iterations and the solution.
    fn solve(&self, solver: &mut Solver<f64>) -> Result<(usize, Vector<f64>)> {
        let mut x = Vector::from(self.stream.scratch(self.b.len())?);
        let report = solver.solve(self.stream, &self.b, &mut x)?.wait()?;
        ensure!(report.reason.is_converged(), "the solve ended with {report:?}");
        Ok((report.iterations, x))
    }

    fn time(&self, solver: &mut Solver<f64>) -> Result<Duration> {
        wall(|| self.solve(solver).map(drop))
    }

    fn time_with_set_up(&self) -> Result<Duration> {
        wall(|| self.solve(&mut self.with_multigrid()?).map(drop))
    }

    /// Checks the solution, and gives the iterations.
    fn check(&self, solver: &mut Solver<f64>) -> Result<usize> {
        let (iterations, x) = self.solve(solver)?;
        check_each("x", &x.to_vec()?, |_, x| (x - 1.0).abs() < 1e-4).map(|()| iterations)
    }
}

fn solve(context: &Context, grid: Grid) -> Result<Comparison> {
    let problem = Problem::new(context, grid)?;
    let (mut ours, mut jacobi) = (problem.with_multigrid()?, problem.with_jacobi()?);
    let (few, many) = (problem.check(&mut ours)?, problem.check(&mut jacobi)?);
    let times = interleave(|| problem.time(&mut ours), || problem.time(&mut jacobi))?;
    let case = format!("{}, {few} iterations against {many}", problem.name);
    Ok(Comparison::new(case, Unit::Milliseconds, times))
}

/// Jacobi's solver exists beforehand, while multigrid's is made each time.
fn total(context: &Context, grid: Grid) -> Result<Vec<Comparison>> {
    let problem = Problem::new(context, grid)?;
    let mut jacobi = problem.with_jacobi()?;
    problem.check(&mut problem.with_multigrid()?)?;
    let times = interleave(|| problem.time_with_set_up(), || problem.time(&mut jacobi))?;
    Ok(vec![Comparison::new(problem.name, Unit::Milliseconds, times)])
}

/// It also tells multigrid's memory, in units of the matrix's as compressed rows.
fn refresh(context: &Context, grid: Grid) -> Result<Comparison> {
    let problem @ Problem { stream, a, .. } = &Problem::new(context, grid)?;
    let held = |trims: bool| -> Result<f64> {
        context.device.synchronize()?;
        if trims {
            context.device.trim();
        }
        Ok(context.device.stats().device_bytes as f64 / (12 * a.entries() + 4 * a.rows()) as f64)
    };
    let before = held(true)?;
    let mut multigrid = Multigrid::new(stream, a)?;
    let (cached, kept) = (held(false)? - before, held(true)? - before);
    let times = interleave(
        || wall(|| Ok(multigrid.refresh(stream).and_then(|()| stream.synchronize())?)),
        || wall(|| Ok(Multigrid::new(stream, a).and_then(|_| stream.synchronize())?)),
    )?;
    problem.check(&mut Solver::preconditioned(stream, a, &mut multigrid, settings())?)?;
    let case = format!("{}, keeping {kept:.2} matrices, {cached:.2} with the cache", problem.name);
    Ok(Comparison::new(case, Unit::Milliseconds, times))
}

/// Set-up and solve for each million rows, against the same on a smaller grid.
fn growth(context: &Context) -> Result<Vec<Comparison>> {
    let case = |grids: [Grid; 2]| {
        let [large, small] = [Problem::new(context, grids[0])?, Problem::new(context, grids[1])?];
        let per_million =
            |it: &Problem| Ok(it.time_with_set_up()?.mul_f64(1e6 / it.b.len() as f64));
        let times = interleave(|| per_million(&large), || per_million(&small))?;
        Ok(Comparison::new(
            format!("{} against {}", large.name, small.name),
            Unit::Milliseconds,
            times,
        ))
    };
    [[(2, 4000), (2, 1265)], [(3, 256), (3, 119)]].into_iter().map(case).collect()
}

fn triangular_solves(context: &Context) -> Result<Vec<Comparison>> {
    let stream = &context.stream;
    let a = laplacian(3, 100)?.upload(stream)?;
    let rows = a.rows();
    let x = Vector::from_slice(stream, &uniform_f64(rows, 1))?;
    let mut y = Vector::zeros(stream, rows)?;
    let mut ilu = Ilu::new(stream, &a)?;
    let graph = stream.record(|r| ilu.apply(r, &x, &mut y))?;

    let (pattern, factors) = (a.pattern(stream)?, a.values(stream)?);
    let [between, theirs] = [stream.zeros::<f64>(rows)?, stream.zeros(rows)?];
    let buffers = || {
        let [offsets, indices] = [pattern.offsets(), pattern.indices()].map(DeviceBuffer::handle);
        [offsets, indices, factors.handle(), x.handle(), between.handle(), theirs.handle()]
    };
    context.baseline("ilu_prepare")?(buffers(), rows)?;
    let baseline = context.baseline("ilu_apply")?;
    let times = interleave(
        || context.time(5, || Ok(stream.replay(&graph)?)),
        || context.time(5, || baseline(buffers(), rows)),
    )?;
    let expected = theirs.to_vec()?;
    check_each("y", &y.to_vec()?, |i, y| (y - expected[i]).abs() < 1e-12)?;
    Ok(vec![Comparison::new("100^3", Unit::Microseconds, times)])
}

fn update(context: &Context) -> Result<Vec<Comparison>> {
    let stream = &context.stream;
    let case = |(axes, side): Grid| {
        let mut a = laplacian(axes, side)?.upload(stream)?;
        let values = stream.buffer_from(uniform_f64(a.entries(), 1))?;
        let mut copy = stream.zeros(a.entries())?;
        let times = interleave(
            || context.time(20, || Ok(a.set_values(stream, &values)?)),
            || context.time(20, || Ok(stream.copy(&values, &mut copy)?)),
        )?;
        ensure!(a.values(stream)?.to_vec()? == copy.to_vec()?, "the matrix has other values");
        Ok(Comparison::new(
            format!("{side}^{axes}, {} entries", a.entries()),
            Unit::Microseconds,
            times,
        ))
    };
    [(2, 1415), (3, 113)].into_iter().map(case).collect()
}
