//! The Krylov methods: their options, their composition, and what they may report.

use std::cell::Cell;

use warplend::prelude::*;
use warplend::{Error, ErrorKind, Recorder, Result, ViewMut};
use warplend_kernels::sparse::team::{Script, Team, TeamSolver, Verdict};
use warplend_kernels::sparse::{
    CsrMatrix, DeviceMatrix, Identity, LinearOperator, Method, Operator, Reason, Settings, Solver,
};
use warplend_kernels::{Real, Vector};
use warplend_tests::{expect_error, own_device, scaled, stall, stream};

use crate::systems::{
    METHODS, assert_near, convection, graph, grid_edges, laplacian, noise, preconditioner,
    relative_residual, run, solve_with, with_values,
};

/// A matrix that the methods cannot see into.
struct Hidden<T: Real>(DeviceMatrix<T>);

impl<T: Real> LinearOperator<T> for Hidden<T> {
    fn size(&self) -> usize {
        self.0.rows()
    }

    fn apply(&self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        self.0.multiply(recorder, x, y)
    }
}

#[test]
fn any_method_takes_any_operator_and_any_preconditioner() -> Result<()> {
    let stream = stream();
    let a = laplacian::<f64>(scaled(11, 70));
    let (matrix, b) = (a.upload(&stream)?, noise(a.rows()));
    for name in ["none", "jacobi", "chebyshev", "icc", "gamg"] {
        let mut preconditioner = preconditioner(name, &stream, &matrix)?;
        for (method, is_true) in METHODS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let settings = Settings::new(method).rtol(1e-7).true_residual(is_true);
            let hidden = Hidden(matrix.clone());
            let operator: &dyn LinearOperator<f64> = if is_true { &hidden } else { &matrix };
            let (report, x) = run(
                &mut Solver::preconditioned(&stream, operator, &mut *preconditioner, settings)?,
                &b,
            )?;
            let residual = relative_residual(&a, &b, &x);
            assert_eq!(report.reason, Reason::ConvergedRtol, "{name}, {settings:?}");
            assert!(
                residual <= if is_true { 1e-7 } else { 2e-5 },
                "{name}, {settings:?}: {residual}"
            );
        }
    }
    Ok(())
}

#[test]
fn cg_with_a_single_reduction_follows_the_usual_cg() -> Result<()> {
    let a = with_values(&laplacian::<f64>(scaled(14, 90)), |row, column, value| {
        value * ((1 + row % 3) * (1 + column % 3)) as f64
    });
    let b = noise(a.rows());
    for (name, is_true) in [("none", false), ("jacobi", false), ("jacobi", true), ("icc", true)] {
        let settings = Settings::new(Method::Cg).rtol(1e-8).true_residual(is_true).history(true);
        let (usual, expected) = solve_with(&a, &b, name, settings)?;
        let (single, x) = solve_with(&a, &b, name, settings.single_reduction(true))?;
        assert_eq!(single.reason, usual.reason, "{name}");
        assert!(single.iterations.abs_diff(usual.iterations) <= 2, "{single:?}, not {usual:?}");
        assert_near(&single.history[..8], &usual.history[..8], 1e-10);
        assert_near(&x, &expected, 1e-6);
    }
    let indefinite = with_values(&a, |row, column, value| if row == column { 0.5 } else { value });
    let settings = Settings::new(Method::Cg).single_reduction(true);
    assert_eq!(
        solve_with(&indefinite, &b, "none", settings)?.0.reason,
        Reason::DivergedIndefiniteMat
    );
    Ok(())
}

/// A team of one rank, which counts its sums.
struct Counting(Stream, Cell<usize>);

impl Team for Counting {
    fn sum(&self, values: ViewMut<'_, f64>, _: Option<Error>) -> Verdict {
        self.1.update(|count| count + 1);
        let first = self.0.to_vec(&values).map(|values| values[0]);
        Box::new(|| first)
    }
}

#[test]
fn across_ranks_cg_takes_one_sum_an_iteration_and_gmres_two() -> Result<()> {
    let stream = stream();
    let a = laplacian::<f64>(12);
    let (matrix, b) = (a.upload(&stream)?, Vector::from_slice(&stream, &noise(a.rows()))?);
    for (method, each) in [(Method::Cg, 1), (Method::Gmres, 2)] {
        let sums = |iterations| -> Result<usize> {
            let settings = Settings::new(method).rtol(0.0).max_iterations(iterations);
            let (script, operator) = (Script::new(a.rows()), Hidden(matrix.clone()));
            let mut solver = TeamSolver::new(&stream, &script, &operator, &mut Identity, settings)?;
            let (team, mut x) =
                (Counting(stream.clone(), Cell::new(0)), Vector::zeros(&stream, a.rows())?);
            assert_eq!(
                solver.solve(&stream, &team, None, &b, &mut x)?.wait()?.iterations,
                iterations
            );
            Ok(team.1.get())
        };
        assert_eq!(sums(20)? - sums(10)?, 10 * each, "{method:?}");
    }
    Ok(())
}

#[test]
fn each_side_solves_a_nonsymmetric_system_from_a_first_guess() -> Result<()> {
    let stream = stream();
    let a = convection::<f32>(scaled(10, 20));
    let (matrix, solution) = (a.upload(&stream)?, noise(a.rows()));
    let b = Vector::from_slice(&stream, &a.multiply(&solution)?)?;
    for method in [Method::Gmres, Method::BiCgStab, Method::FlexibleGmres] {
        for (name, is_right) in [("jacobi", false), ("jacobi", true), ("ilu", false), ("ilu", true)]
        {
            let settings =
                Settings::new(method).restart(7).first_guess(true).right_preconditioning(is_right);
            let mut preconditioner = preconditioner(name, &stream, &matrix)?;
            let mut solver =
                Solver::preconditioned(&stream, &matrix, &mut *preconditioner, settings)?;
            let mut x = Vector::from_slice(&stream, &vec![0.5; a.rows()])?;
            assert!(
                solver.solve(&stream, &b, &mut x)?.wait()?.reason.is_converged(),
                "{settings:?}"
            );
            assert_near(&x.to_vec()?, &solution, 2e-3);
            solver.set_tolerances(&stream, settings.rtol(1e-4))?;
            assert_eq!(solver.solve(&stream, &b, &mut x)?.wait()?.iterations, 0, "{settings:?}");
        }
    }
    let sided =
        Solver::new(&stream, &matrix, Settings::new(Method::Cg).right_preconditioning(true));
    expect_error(sided, ErrorKind::InvalidInput, &["true_residual"]);
    Ok(())
}

fn check_no_convergence_without_a_solution<T: Real>() -> Result<()> {
    for side in [2, 3, 5, 9] {
        let a = graph::<T>(side * side, grid_edges(side, [0.7, 1.0]), 0.0);
        let b: Vec<T> = noise(a.rows()).into_iter().map(|it: T| it + T::ONE).collect();
        for (method, name) in METHODS.into_iter().flat_map(|it| [(it, "none"), (it, "jacobi")]) {
            for is_single in [false, true].into_iter().take(1 + usize::from(method == Method::Cg)) {
                let settings =
                    Settings::new(method).max_iterations(200).single_reduction(is_single);
                let (report, _) = solve_with(&a, &b, name, settings)?;
                assert!(!report.reason.is_converged(), "{side}, {name}, {settings:?}: {report:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_system_with_no_solution_does_not_converge() -> Result<()> {
    check_no_convergence_without_a_solution::<f32>()?;
    check_no_convergence_without_a_solution::<f64>()
}

#[test]
fn minres_solves_an_indefinite_system_but_needs_a_definite_preconditioner() -> Result<()> {
    let a = with_values(
        &laplacian::<f64>(9),
        |row, column, value| if row == column { 2.7 } else { value },
    );
    let (b, settings) = (noise(81), Settings::new(Method::Minres).rtol(1e-9).history(true));
    let (report, x) = solve_with(&a, &b, "jacobi", settings)?;
    assert!(relative_residual(&a, &b, &x) < 1e-9);
    assert!(report.history.is_sorted_by(|a, b| a >= b), "{report:?}");
    let negative = with_values(&a, |_, _, value| -value);
    assert_eq!(
        solve_with(&negative, &b, "jacobi", settings)?.0.reason,
        Reason::DivergedIndefinitePc
    );
    Ok(())
}

#[test]
fn the_true_residual_is_computed_before_convergence_is_reported() -> Result<()> {
    let a = laplacian::<f32>(12);
    let b = vec![1.0; a.rows()];
    for method in METHODS {
        // Each method's estimate falls that far, but no `x` in f32 has such a residual.
        let (report, x) =
            solve_with(&a, &b, "jacobi", Settings::new(method).rtol(1e-9).true_residual(true))?;
        assert_eq!(report.reason, Reason::DivergedBreakdown, "{method:?}: {report:?}");
        assert!(relative_residual(&a, &b, &x) < 1e-4, "{method:?}");
    }
    Ok(())
}

#[test]
fn a_constant_null_space_is_kept_out_of_the_solution() -> Result<()> {
    let side = scaled(14, 90);
    let a = graph::<f64>(side * side, grid_edges(side, [1.0; 2]), 0.0);
    let mut solution = noise::<f64>(a.rows());
    let mean = solution.iter().sum::<f64>() / a.rows() as f64;
    solution.iter_mut().for_each(|x| *x -= mean);
    for (method, name) in METHODS.into_iter().flat_map(|it| [(it, "jacobi"), (it, "gamg")]) {
        // The symmetric methods drop the part of `b` that no `x` can give.
        let offset = if matches!(method, Method::Cg | Method::Minres) { 0.3 } else { 0.0 };
        let b: Vec<_> = a.multiply(&solution)?.iter().map(|b| b + offset).collect();
        let (report, x) =
            solve_with(&a, &b, name, Settings::new(method).rtol(1e-10).constant_null_space(true))?;
        assert!(report.reason.is_converged(), "{method:?}, {name}: {report:?}");
        assert_near(&x, &solution, 1e-5);
    }
    Ok(())
}

#[test]
fn gmres_reorthogonalises_and_checks_itself() -> Result<()> {
    let diagonal = |values: Vec<f64>| {
        let entries: Vec<_> = values.iter().enumerate().map(|(i, &value)| (i, i, value)).collect();
        CsrMatrix::from_triplets(values.len(), values.len(), &entries)
    };
    let gmres = Settings::new(Method::Gmres).restart(60).max_iterations(60);
    let graded = diagonal((0..50).map(|i| 10f64.powf(-0.2 * f64::from(i))).collect())?;
    let reason = |settings| solve_with(&graded, &[1.0; 50], "none", settings).map(|it| it.0.reason);
    assert!(!reason(gmres)?.is_converged());
    assert!(reason(gmres.reorthogonalise(true))?.is_converged());

    // Three eigenvalues make a space of three vectors.
    let few = diagonal((0..40).map(|i| [0.3, 1.1, 2.9][i % 3]).collect())?;
    let (report, _) = solve_with(&few, &noise(40), "none", gmres.rtol(0.0))?;
    assert_eq!((report.reason, report.iterations), (Reason::ConvergedHappyBreakdown, 3));

    // The space ends here too, and the estimate is zero, but there is no solution.
    let (report, x) = solve_with(&diagonal(vec![1.0, 0.0])?, &[1.0, 1.0], "none", gmres)?;
    assert_eq!(report.reason, Reason::DivergedBreakdown);
    assert!(x.iter().all(|x| x.abs() < 10.0), "{x:?}");

    // An operator that is not linear makes the estimate false, which the next restart shows.
    let stream = stream();
    let b = Vector::from_slice(&stream, &noise::<f64>(20))?;
    let cube: Operator<f64> = &|r, x, y| y.pointwise_mul(r, x, x).and_then(|()| y.mul_assign(r, x));
    let report = Solver::matrix_free(&stream, 20, cube, None, gmres.restart(2))?
        .solve(&stream, &b, &mut Vector::zeros(&stream, 20)?)?
        .wait()?;
    assert_eq!((report.reason, report.iterations), (Reason::DivergedBreakdown, 2));
    Ok(())
}

/// Solves `size A x = size A (solution, ...)`, which must go as it does with both at one.
fn check_scaled<T: Real>(
    side: usize,
    name: &str,
    methods: &[Method],
    cases: &[[f64; 2]],
) -> Result<()> {
    for &method in methods {
        let settings = Settings::new(method).atol(0.0).max_iterations(3000);
        let outcome = |[size, solution]: [f64; 2]| -> Result<_> {
            // The larger diagonal keeps a large system quick.
            let shift = |row, column| if row == column { 0.1 } else { 0.0 };
            let a = with_values(&laplacian::<T>(side), |i, j, value| (value + shift(i, j)) * size);
            let b = a.multiply(&vec![T::from_f64(solution); a.rows()])?;
            let (report, x) = solve_with(&a, &b, name, settings)?;
            assert_eq!(
                report.reason,
                Reason::ConvergedRtol,
                "{method:?}, {name}, {size:e}, {solution:e}"
            );
            assert_near(&x, &vec![T::from_f64(solution); a.rows()], 5e-3);
            Ok(report.iterations)
        };
        let plain = outcome([1.0; 2])?;
        for &case in cases {
            assert!(
                outcome(case)?.abs_diff(plain) <= 2 + plain / 4,
                "{method:?}, {name}, {case:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn the_units_of_a_system_do_not_matter() -> Result<()> {
    let singles =
        [[1.0, 1e-20], [1.0, 1e20], [1e-12, 1e-15], [1e-20, 1.0], [1e13, 1.0], [1e25, 1e-25]];
    let doubles = [[1.0, 1e-170], [1.0, 1e170], [1e-120, 1.0], [1e120, 1e100]];
    for name in ["none", "jacobi"] {
        check_scaled::<f32>(7, name, &METHODS, &singles)?;
        check_scaled::<f64>(7, name, &METHODS, &doubles)?;
        // These are the sizes at which CG keeps its vectors in registers, in shared memory and in neither.
        for side in [4, scaled(5, 300), scaled(6, 1700)] {
            check_scaled::<f32>(side, name, &[Method::Cg], &singles[3..5])?;
        }
        check_scaled::<f64>(4, name, &[Method::Cg], &doubles)?;
    }
    for name in ["ilu", "chebyshev", "gamg"] {
        check_scaled::<f32>(11, name, &[Method::Cg], &singles[2..5])?;
    }
    Ok(())
}

#[test]
fn no_solve_reports_a_convergence_that_it_has_not_reached() -> Result<()> {
    let stream = stream();
    for (method, side) in METHODS.map(|it| (it, 6)).into_iter().chain([(Method::Cg, 4)]) {
        let settings = Settings::new(method).atol(0.0).max_iterations(600);
        // The solutions are out of the range of f32.
        for (size, b) in [(1e-25, 1e25), (1e25, 1e-25)] {
            let a = with_values(&laplacian::<f32>(side), |_, _, value| value * size);
            let reason = solve_with(&a, &vec![b; a.rows()], "jacobi", settings)?.0.reason;
            assert!(!reason.is_converged(), "{method:?}, {size:e}: {reason}");
        }

        let a = laplacian::<f64>(side);
        let (b, matrix) = (noise(a.rows()), a.upload(&stream)?);
        let mut zeros = |r: &Recorder, _: &Vector<f64>, y: &mut Vector<f64>| y.fill(r, 0.0);
        let report =
            run(&mut Solver::preconditioned(&stream, &matrix, &mut zeros, settings)?, &b)?.0;
        assert!(!report.reason.is_converged(), "{method:?}: {report:?}");

        // The estimate falls until its square underflows.
        let report = solve_with(&a, &b, "jacobi", settings.rtol(1e-200))?.0;
        assert!(
            !matches!(report.reason, Reason::ConvergedAtol | Reason::ConvergedRtol),
            "{method:?}: {report:?}"
        );
    }
    Ok(())
}

#[test]
fn work_that_escapes_the_recording_is_an_error() -> Result<()> {
    let s = &stream();
    let a = laplacian::<f64>(4).upload(s)?;
    let product: Operator<f64> = &|r, x, y| a.multiply(r, x, y);
    let escapes: [(Operator<f64>, &str); 6] = [
        (&|_, x, y| y.copy_from(s, x), "escaped"),
        (&|r, x, y| y.copy_from(r, &Vector::from_slice(s, &x.to_vec()?)?), "escaped"),
        (&|r, x, y| y.copy_from(r, x).and_then(|()| y.scale(s, 0.25)), "escaped"),
        (&|r, x, y| y.copy_from(r, x).map(|()| drop(y.scale(s, 0.25))), "escaped"),
        (
            &|r, x, y| {
                let square = x.dot(r, x)?;
                y.waxpy(r, square.get()?, x, x)
            },
            "escaped",
        ),
        (&|_, _, _| Ok(()), "no work that writes"),
    ];
    for (method, (escape, message)) in
        METHODS.into_iter().flat_map(|it| escapes.map(|escape| (it, escape)))
    {
        for (operator, preconditioner) in [(product, Some(escape)), (escape, None)] {
            let solver =
                Solver::matrix_free(s, 16, operator, preconditioner, Settings::new(method));
            expect_error(solver, ErrorKind::InvalidInput, &[message, "Recorder"]);
        }
    }
    // Making a constant on a stream loses nothing.
    let constant: Operator<f64> =
        &|r, x, y| y.pointwise_mul(r, x, &Vector::from_slice(s, &[0.25; 16])?);
    let mut solver =
        Solver::matrix_free(s, 16, product, Some(constant), Settings::new(Method::Cg))?;
    assert!(run(&mut solver, &[1.0; 16])?.0.reason.is_converged());
    Ok(())
}

#[test]
fn a_time_loop_with_its_solves_is_one_graph() -> Result<()> {
    // CG is one kernel for the first size, and a graph for the second.
    for (side, method) in [(4, Method::Cg), (scaled(6, 1200), Method::Cg), (6, Method::BiCgStab)] {
        let stream = own_device().stream()?;
        let a = with_values(&laplacian::<f64>(side), |i, j, value| 0.1 * value + f64::from(i == j));
        let settings = Settings::new(method).rtol(1e-12);
        let mut solver = Solver::new(&stream, &a.upload(&stream)?, settings)?;
        let start = noise(a.rows());
        let mut heat = Vector::from_slice(&stream, &start)?;
        let (mut steps, mut iterations) = (stream.scalar(3u32)?, stream.scalar(0u32)?);
        let graph = stream.record(|r| {
            r.repeat_while(&mut steps, |r, steps| {
                let mut next = Vector::zeros(r, heat.len())?;
                let report = solver.solve_on_device(r, &heat, &mut next)?;
                heat.copy_from(r, &next)?;
                (&iterations + &report.iterations).eval_into(r, &mut iterations)?;
                (&*steps - &report.converged).eval_into(r, steps).map(drop)
            })
        })?;
        stream.replay(&graph)?;
        let mut back = heat.to_vec()?;
        for _ in 0..3 {
            back = a.multiply(&back)?;
        }
        assert_near(&back, &start, 1e-9);
        let last = solver.report(&stream)?.wait()?;
        assert!(last.reason.is_converged());
        assert!(iterations.get()? as usize >= 3 * (last.iterations - 1));

        let mut x = Vector::zeros(&stream, heat.len())?;
        let graph = stream.record(|r| {
            expect_error(
                solver.solve(r, &heat, &mut x)?.wait(),
                ErrorKind::Unsupported,
                &["Solver::report"],
            );
            Ok(())
        })?;
        solver.set_tolerances(&stream, settings.max_iterations(2))?;
        stream.replay(&graph)?;
        let report = solver.report(&stream)?.wait()?;
        assert_eq!((report.reason, report.iterations), (Reason::DivergedMaxIt, 2));
    }
    Ok(())
}

#[test]
fn only_tolerances_change_between_solves() -> Result<()> {
    let stream = stream();
    let b = noise::<f64>(64);
    let settings = Settings::new(Method::Gmres).history(true).max_iterations(200);
    let mut solver = Solver::new(&stream, &laplacian(8).upload(&stream)?, settings)?;
    let loose = run(&mut solver, &b)?.0;
    solver.set_tolerances(&stream, solver.settings().rtol(1e-11))?;
    let tight = run(&mut solver, &b)?.0;
    assert!(tight.iterations > loose.iterations);
    assert!(tight.residual < 1e-11 * tight.history[0]);
    for (settings, message) in [
        (settings.restart(5), "only rtol"),
        (settings.max_iterations(201), "room for 200"),
        (settings.rtol(2.0), "rtol must"),
    ] {
        expect_error(solver.set_tolerances(&stream, settings), ErrorKind::InvalidInput, &[message]);
    }
    assert_eq!(run(&mut solver, &b)?.0, tight);
    Ok(())
}

#[test]
fn a_solver_preconditions_another() -> Result<()> {
    let stream = stream();
    for (side, method) in
        [(4, Method::Cg), (scaled(10, 60), Method::Cg), (scaled(10, 60), Method::Gmres)]
    {
        let a = laplacian::<f64>(side);
        let (matrix, b) = (a.upload(&stream)?, noise(a.rows()));
        let mut inner = Solver::new(&stream, &matrix, Settings::new(method).rtol(1e-2))?;
        let settings = Settings::new(Method::FlexibleGmres).rtol(1e-10);
        let (report, x) =
            run(&mut Solver::preconditioned(&stream, &matrix, &mut inner, settings)?, &b)?;
        assert!(report.iterations <= 6, "{report:?}");
        assert!(relative_residual(&a, &b, &x) < 1e-9);
        let too_small =
            Solver::preconditioned(&stream, &laplacian(3).upload(&stream)?, &mut inner, settings);
        expect_error(too_small, ErrorKind::InvalidInput, &["9 elements"]);
    }
    Ok(())
}

#[test]
fn no_solve_waits_for_the_host_and_each_survives_a_cancellation() -> Result<()> {
    let stream = own_device().stream()?;
    let a = laplacian::<f64>(11);
    let matrix = a.upload(&stream)?;
    let b = Vector::from_slice(&stream, &noise(a.rows()))?;
    let mut x = Vector::zeros(&stream, a.rows())?;
    for (method, name) in METHODS.into_iter().zip(["gamg", "ilu", "jacobi", "chebyshev", "gamg"]) {
        let mut preconditioner = preconditioner(name, &stream, &matrix)?;
        let mut solver =
            Solver::preconditioned(&stream, &matrix, &mut *preconditioner, Settings::new(method))?;
        let token = stream.device().cancel_token()?;
        // This also loads the kernels, which on a GPU would wait for the stall.
        let expected = solver.solve(&stream.cancellable(&token), &b, &mut x)?.wait()?;
        let held = stall(&stream);
        let waits = stream.device().stats().host_waits;
        let cancelled = solver.solve(&stream.cancellable(&token), &b, &mut x)?;
        assert_eq!(stream.device().stats().host_waits, waits);
        token.cancel();
        drop(held);
        expect_error(cancelled.wait(), ErrorKind::Cancelled, &[]);
        assert_eq!(solver.solve(&stream, &b, &mut x)?.wait()?, expected);
    }
    let empty = CsrMatrix::<f64>::from_triplets(0, 0, &[])?.upload(&stream)?;
    for method in METHODS {
        let mut solver =
            Solver::preconditioned(&stream, &empty, &mut Identity, Settings::new(method))?;
        let report =
            solver.solve(&stream, &Vector::zeros(&stream, 0)?, &mut Vector::zeros(&stream, 0)?)?;
        assert_eq!(report.wait()?.reason, Reason::ConvergedAtol);
    }
    Ok(())
}
