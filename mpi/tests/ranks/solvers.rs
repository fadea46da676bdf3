//! Distributed solves, against those of one device.

use warplend::prelude::*;
use warplend::{ErrorKind, Recorder, Result};
use warplend_kernels::sparse::{
    CsrMatrix, Ilu, Method, Multigrid, Preconditioner, Reason, Report, Settings, Solver, Stencil,
};
use warplend_kernels::{Real, Vector};
use warplend_mpi::{DistributedMatrix, DistributedSolver, DistributedVector, Partition};

use crate::failures::assert_usable;
use crate::launch::{BOTH, THREADED, expect_error, fail, on_ranks, outcome};
use crate::vectors::{split, uneven};

/// A Laplacian whose diagonal varies, so that Jacobi matters. `drift` makes it asymmetric.
fn diffusion<T: Real>(side: usize, drift: f64) -> CsrMatrix<T> {
    let plain = CsrMatrix::<f64>::laplacian_2d([side; 2], Stencil::Star).unwrap();
    let mut entries = Vec::new();
    for row in 0..plain.rows() {
        for (&column, value) in plain.row(row).0.iter().zip(plain.row(row).1) {
            let column = column as usize;
            let value = value + drift * (column as f64 - row as f64).clamp(-1.0, 1.0);
            entries.push((
                row,
                column,
                T::from_f64(value * ((1 + row % 3) * (1 + column % 3)) as f64),
            ));
        }
    }
    CsrMatrix::from_triplets(plain.rows(), plain.rows(), &entries).unwrap()
}

fn side(stream: &Stream) -> usize {
    if stream.device().is_gpu() { 40 } else { 12 }
}

fn source<T: Real>(row: usize) -> T {
    T::from_f64((row as f64).sin())
}

fn solve<T: Real>(
    stream: &Stream,
    solver: &mut DistributedSolver<T>,
    partition: &Partition,
) -> Result<(Report, Vec<T>)> {
    let b = DistributedVector::from_fn(stream, partition, source)?;
    let mut x = DistributedVector::from_fn(stream, partition, |_| T::ONE)?;
    let report = solver.solve(stream, &b, &mut x)?.wait()?;
    Ok((report, x.gather(stream)?.to_vec()?))
}

fn solve_alone<T: Real>(
    stream: &Stream,
    a: &CsrMatrix<T>,
    settings: Settings,
) -> Result<(Report, Vec<T>)> {
    let b = Vector::from_slice(stream, &Vec::from_iter((0..a.rows()).map(source)))?;
    let mut x = Vector::from_slice(stream, &vec![T::ONE; a.rows()])?;
    let report =
        Solver::new(stream, &a.upload(stream)?, settings)?.solve(stream, &b, &mut x)?.wait()?;
    Ok((report, x.to_vec()?))
}

#[track_caller]
fn assert_near<T: Real>(got: &[T], expected: &[T], tolerance: f64) {
    let largest = |values: &mut dyn Iterator<Item = T>| {
        values.map(|it| it.to_f64().abs()).max_by(f64::total_cmp)
    };
    let error = largest(&mut got.iter().zip(expected).map(|(&a, &b)| a - b)).unwrap();
    let size = largest(&mut expected.iter().copied()).unwrap();
    assert!(
        got.len() == expected.len() && error <= tolerance * size,
        "off by {error:e} in {size:e}"
    );
}

fn compare<T: Real>(
    stream: &Stream,
    partition: &Partition,
    a: &CsrMatrix<T>,
    settings: Settings,
    tolerance: f64,
) -> Result<()> {
    let mut solver = DistributedSolver::new(stream, &split(stream, partition, a)?, settings)?;
    let (report, x) = solve(stream, &mut solver, partition)?;
    let (alone, expected) = solve_alone(stream, a, settings)?;
    // BiCGStab's count changes with the order of its sums, also on one device.
    let share = if format!("{settings:?}").contains("BiCgStab") { 4 } else { 50 };
    let is_close = report.iterations.abs_diff(alone.iterations) <= 2.max(alone.iterations / share);
    assert!(report.reason == alone.reason && is_close, "{settings:?}: {report:?}, not {alone:?}");
    assert_eq!(report.history.is_empty(), alone.history.is_empty());
    assert_near(&x, &expected, tolerance);
    Ok(())
}

#[test]
fn each_method_takes_the_iterations_of_one_device() {
    on_ranks(&[1, 2, 3, 4], BOTH, |ranks, stream| {
        let side = side(stream);
        let partition = Partition::even(ranks, side * side)?;
        for (method, drift) in [
            (Method::Cg, 0.0),
            (Method::Minres, 0.0),
            (Method::Gmres, 0.4),
            (Method::FlexibleGmres, 0.4),
            (Method::BiCgStab, 0.4),
        ] {
            let settings = Settings::new(method).rtol(1e-9);
            compare::<f64>(stream, &partition, &diffusion(side, drift), settings, 1e-6)?;
        }
        Ok(())
    });
}

#[test]
fn the_settings_hold_also_where_a_rank_has_no_rows() {
    on_ranks(&[3], THREADED, |ranks, stream| {
        let side = side(stream);
        let (partition, a) = (uneven(ranks, side * side)?, diffusion::<f64>(side, 0.0));
        let [cg, gmres] =
            [Method::Cg, Method::Gmres].map(|method| Settings::new(method).rtol(1e-8));
        for settings in [
            cg.first_guess(true).history(true),
            cg.true_residual(true),
            cg.max_iterations(7).jacobi(false),
            cg.atol(1e9),
            gmres.reorthogonalise(true).right_preconditioning(true).restart(9).max_iterations(20),
        ] {
            compare(stream, &partition, &a, settings, 1e-5)?;
        }
        compare::<f32>(
            stream,
            &partition,
            &diffusion(side, 0.0),
            Settings::new(Method::Cg).rtol(1e-4),
            1e-2,
        )?;

        let len = 30;
        let edge =
            |i: usize| [(i, i, 1.0), (i - 1, i - 1, 1.0), (i, i - 1, -1.0), (i - 1, i, -1.0)];
        let neumann = CsrMatrix::from_triplets(len, len, &Vec::from_iter((1..len).flat_map(edge)))?;
        compare(stream, &uneven(ranks, len)?, &neumann, cg.constant_null_space(true), 1e-6)?;
        let lone = CsrMatrix::from_triplets(1, 1, &[(0, 0, 2.0)])?;
        compare(stream, &Partition::even(ranks, 1)?, &lone, cg.first_guess(true), 1e-12)
    });
}

#[test]
fn each_rank_has_its_own_ilu_or_multigrid() {
    on_ranks(&[2, 4], BOTH, |ranks, stream| {
        let side = 2 * side(stream);
        let (partition, a) =
            (uneven(ranks, side * side)?, CsrMatrix::laplacian_2d([side; 2], Stencil::Star)?);
        let (matrix, settings) =
            (split(stream, &partition, &a)?, Settings::new(Method::Cg).rtol(1e-9));
        let (with_jacobi, expected) = solve_alone::<f64>(stream, &a, settings)?;
        let mut ilu = ranks.agree(Ilu::symmetric(stream, matrix.local_block(), 0.0))?;
        let mut multigrid = ranks.agree(Multigrid::new(stream, matrix.local_block()))?;
        for block in [&mut ilu as &mut dyn Preconditioner<f64>, &mut multigrid] {
            let mut solver = DistributedSolver::preconditioned(stream, &matrix, block, settings)?;
            let (report, x) = solve(stream, &mut solver, &partition)?;
            assert!(
                report.iterations < with_jacobi.iterations * 2 / 3,
                "{report:?}, {with_jacobi:?}"
            );
            assert_near(&x, &expected, 1e-6);
            solver.set_tolerances(stream, settings.rtol(1e-3))?;
            assert!(solve(stream, &mut solver, &partition)?.0.iterations < report.iterations);
        }
        Ok(())
    });
}

/// The identity, until its budget of applications is spent.
struct Fragile(DeviceScalar<u32>);

#[kernel(block = 1)]
fn spend(budget: Cells<u32>, _y: Cells<f64>) {
    assert!(budget.get(0) > 0, "planted failure");
    budget.set(0, budget.get(0) - 1);
}

impl Preconditioner<f64> for Fragile {
    fn apply(&mut self, recorder: &Recorder, x: &Vector<f64>, y: &mut Vector<f64>) -> Result<()> {
        recorder.copy(x, y)?;
        spend(recorder, 1, &mut self.0, y).map(drop)
    }
}

#[test]
fn a_failure_on_one_rank_ends_the_solve_on_all() {
    on_ranks(&[3, 2], BOTH, |ranks, stream| {
        let (partition, is_odd) = (Partition::even(ranks, 100)?, ranks.rank() == 1);
        let a: DistributedMatrix<f64> = split(stream, &partition, &diffusion(10, 0.0))?;
        let settings = Settings::new(Method::Cg);
        let differing =
            DistributedSolver::new(stream, &a, settings.rtol(if is_odd { 0.1 } else { 0.2 }));
        expect_error(differing, ErrorKind::InvalidInput, &["settings", "0.1", "0.2"]);

        for method in [Method::Cg, Method::Gmres] {
            let mut fragile = Fragile(stream.scalar(if is_odd { 5 } else { u32::MAX })?);
            let mut solver =
                DistributedSolver::preconditioned(stream, &a, &mut fragile, Settings::new(method))?;
            expect_error(
                solve(stream, &mut solver, &partition),
                ErrorKind::KernelPanic,
                &["planted"],
            );
        }

        let mut solver = DistributedSolver::new(stream, &a, settings)?;
        let mut b = DistributedVector::from_fn(stream, &partition, source)?;
        let mut x = DistributedVector::zeros(stream, &partition)?;
        let mut second = DistributedSolver::new(stream, &a, Settings::new(Method::Gmres))?;
        let either = if is_odd { &mut second } else { &mut solver };
        expect_error(
            outcome(either.solve(stream, &b, &mut x)),
            ErrorKind::InvalidInput,
            &["solver or halo number"],
        );

        let token = ranks.device().cancel_token()?;
        if is_odd {
            token.cancel();
        }
        let cancelled = outcome(solver.solve(&stream.cancellable(&token), &b, &mut x));
        expect_error(cancelled, ErrorKind::Cancelled, &[]);

        let other = uneven(ranks, 100)?;
        let mut unfit = DistributedVector::zeros(stream, if is_odd { &other } else { &partition })?;
        expect_error(
            outcome(solver.solve(stream, &b, &mut unfit)),
            ErrorKind::InvalidInput,
            &["Partition"],
        );

        if is_odd {
            fail::<f64>(stream, 1, b.local_mut())?;
        }
        expect_error(
            outcome(solver.solve(stream, &b, &mut x)),
            ErrorKind::KernelPanic,
            &["planted"],
        );

        assert_eq!(solve(stream, &mut solver, &partition)?.0.reason, Reason::ConvergedRtol);
        assert_usable(ranks);
        Ok(())
    });
}
