//! Products and solves. The expected figures are PETSc 3.26's, with Jacobi and b = A x ones.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_kernels::sparse::{CsrMatrix, Method, Reason, Report, Settings, Solver, Stencil};
use warplend_kernels::{Real, Vector};
use warplend_tests::{expect_error, own_device, scaled, stall, stream};

const METHODS: [Method; 2] = [Method::Cg, Method::Gmres];

fn solve<T: Real>(
    a: &CsrMatrix<T>,
    b: &[T],
    guess: f64,
    settings: Settings,
) -> Result<(Report, Vec<T>)> {
    let stream = stream();
    let mut x = Vector::from_slice(&stream, &vec![T::from_f64(guess); b.len()])?;
    let report = Solver::new(&stream, &a.upload(&stream)?, settings)?
        .solve(&stream, &Vector::from_slice(&stream, b)?, &mut x)?
        .wait()?;
    Ok((report, x.to_vec()?))
}

fn solve_for_ones<T: Real>(a: &CsrMatrix<T>, settings: Settings) -> Result<(Report, Vec<T>)> {
    solve(a, &a.multiply(&vec![T::ONE; a.columns()])?, f64::NAN, settings)
}

#[test]
fn products_match_the_host_for_even_and_uneven_rows() -> Result<()> {
    let stream = stream();
    let mut random = fastrand::Rng::with_seed(1);
    let lengths = |row: usize| [0, 9000, 1, 40, 0, 0, 2048, 3][row % 8] / (1 + row / 8 * (row / 8));
    let triplets: Vec<_> = (0..scaled(300, 5000))
        .flat_map(|row| (0..lengths(row)).map(move |k| (row, k, ((row + k) % 7) as f64)))
        .collect();
    let uneven = CsrMatrix::from_triplets(scaled(300, 5000), 9000, &triplets)?;
    let scattered: Vec<_> = (0..70 * 11).map(|k| (k % 70, k * k % 97, k as f64)).collect();
    let band: Vec<_> = (0..70 * 11).map(|k| (k % 70, k % 70 + k / 70 * 2, k as f64)).collect();
    let transposed: Vec<_> =
        band.iter().map(|&(row, column, value)| (column, row, value)).collect();
    for a in [
        uneven,
        CsrMatrix::from_triplets(70, 97, &scattered)?,
        CsrMatrix::from_triplets(70, 90, &band)?,
        CsrMatrix::from_triplets(90, 70, &transposed)?,
        CsrMatrix::laplacian_3d([5, 4, 3], Stencil::Box)?,
        CsrMatrix::laplacian_2d([33, 1], Stencil::Star)?,
        CsrMatrix::from_triplets(3, 0, &[])?,
    ] {
        let x: Vec<f64> = (0..a.columns()).map(|_| random.i8(..).into()).collect();
        let mut y = Vector::from_slice(&stream, &vec![f64::NAN; a.rows()])?;
        a.upload(&stream)?.multiply(&stream, &Vector::from_slice(&stream, &x)?, &mut y)?;
        assert_eq!(y.to_vec()?, a.multiply(&x)?);
    }
    Ok(())
}

#[test]
fn a_gap_in_a_diagonal_does_not_pass_on_a_nan() -> Result<()> {
    let stream = stream();
    let a = CsrMatrix::<f64>::laplacian_2d([8, 8], Stencil::Star)?;
    // Point 7 ends a line of the grid, so it is no neighbour of point 8.
    let x: Vec<_> = (0..64).map(|i| if i == 7 { f64::NAN } else { 1.0 }).collect();
    let mut y = Vector::zeros(&stream, 64)?;
    a.upload(&stream)?.multiply(&stream, &Vector::from_slice(&stream, &x)?, &mut y)?;
    let y = y.to_vec()?;
    assert_eq!((0..64).filter(|&i| y[i].is_nan()).collect::<Vec<_>>(), [6, 7, 15]);
    Ok(())
}

#[test]
fn the_laplacian_takes_petscs_iterations_and_residuals() -> Result<()> {
    let a = CsrMatrix::<f64>::laplacian_2d([32, 32], Stencil::Star)?;
    for (method, iterations, after_20) in
        [(Method::Cg, 62, 2.2700468543e-01), (Method::Gmres, 128, 7.8081703181e-02)]
    {
        let (report, x) = solve_for_ones(&a, Settings::new(method).rtol(1e-8).history(true))?;
        assert_eq!(
            (report.reason, report.iterations, report.history.len()),
            (Reason::ConvergedRtol, iterations, iterations + 1)
        );
        assert!((report.history[20] / after_20 - 1.0).abs() < 1e-6);
        assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-5));
        let (stopped, _) = solve_for_ones(&a, Settings::new(method).max_iterations(21))?;
        assert_eq!(
            (stopped.reason, stopped.iterations, stopped.residual),
            (Reason::DivergedMaxIt, 21, report.history[21])
        );
    }
    Ok(())
}

#[test]
fn each_strategy_solves_in_f32_and_from_a_first_guess() -> Result<()> {
    let sides = [2, scaled(3, 20), scaled(6, 50)];
    for (method, side) in METHODS.into_iter().flat_map(|method| sides.map(|side| (method, side))) {
        let a = CsrMatrix::<f32>::laplacian_3d([side; 3], Stencil::Box)?;
        let (b, settings) = (
            a.multiply(&vec![1.0; a.rows()])?,
            Settings::new(method).first_guess(true).jacobi(side == 2),
        );
        let (report, x) = solve(&a, &b, 0.5, settings)?;
        assert!(report.reason.is_converged(), "{report:?}");
        assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-2), "{report:?}");
        assert_eq!(solve(&a, &b, 1.0, settings)?.0.iterations, 0);
    }
    Ok(())
}

#[test]
fn bad_systems_end_with_their_reason() -> Result<()> {
    for padding in [0, scaled(10, 100_000), scaled(20, 2_000_000)] {
        let reason = |method, jacobi, diagonal: [f64; 2], b: [f64; 2]| {
            let entries: Vec<_> = diagonal
                .into_iter()
                .chain(vec![1.0; padding])
                .enumerate()
                .map(|(i, value)| (i, i, value))
                .collect();
            let a = CsrMatrix::from_triplets(entries.len(), entries.len(), &entries).unwrap();
            solve(
                &a,
                &[&b[..], &vec![0.0; padding]].concat(),
                0.0,
                Settings::new(method).jacobi(jacobi),
            )
            .unwrap()
            .0
            .reason
        };
        for method in METHODS {
            assert_eq!(reason(method, true, [1.0, 2.0], [0.0; 2]), Reason::ConvergedAtol);
            assert_eq!(reason(method, true, [1.0, 2.0], [f64::NAN, 1.0]), Reason::DivergedNanOrInf);
            assert_eq!(reason(method, false, [f64::NAN, 2.0], [1.0; 2]), Reason::DivergedNanOrInf);
        }
        assert_eq!(reason(Method::Cg, false, [3.0, -1.0], [1.0; 2]), Reason::DivergedIndefiniteMat);
        assert_eq!(reason(Method::Cg, true, [1.0, 0.0], [0.0, 1.0]), Reason::DivergedIndefiniteMat);
        assert_eq!(reason(Method::Gmres, true, [1.0, 0.0], [0.0, 1.0]), Reason::DivergedBreakdown);
    }
    let oblong = CsrMatrix::<f64>::from_triplets(2, 3, &[])?;
    expect_error(
        solve(&oblong, &[0.0; 2], 0.0, Settings::new(Method::Cg)),
        ErrorKind::InvalidInput,
        &["2 x 3"],
    );
    Ok(())
}

#[kernel]
fn second_difference(t: Thread, x: &[f64], y: Disjoint<f64>) {
    let at = |i: usize| x.get(i).copied().unwrap_or(0.0);
    y.each(t).for_each(|(i, y)| *y = 3.0 * x[i] - at(i.wrapping_sub(1)) - at(i + 1));
}

#[test]
fn a_matrix_free_solve_returns_at_once_and_survives_a_cancellation() -> Result<()> {
    let stream = own_device().stream()?;
    let n = 100;
    let (mut b, mut x) = (Vector::zeros(&stream, n)?, Vector::zeros(&stream, n)?);
    second_difference(&stream, n, vec![1.0; n], &mut b)?;
    for method in METHODS {
        let preconditioner =
            |r: &warplend::Recorder, x: &Vector<f64>, y: &mut Vector<f64>| y.waxpy(r, -0.5, x, x);
        let mut solver = Solver::matrix_free(
            &stream,
            n,
            &|r, x, y| second_difference(r, n, x, y).map(drop),
            Some(&preconditioner),
            Settings::new(method).rtol(1e-10),
        )?;
        let token = stream.device().cancel_token()?;
        // Loading the kernels would wait for the stall, on a GPU.
        solver.solve(&stream.cancellable(&token), &b, &mut x)?.wait()?;
        let (held, waits) = (stall(&stream), stream.device().stats().host_waits);
        let cancelled = solver.solve(&stream.cancellable(&token), &b, &mut x)?;
        assert_eq!(stream.device().stats().host_waits, waits);
        token.cancel();
        drop(held);
        expect_error(cancelled.wait(), ErrorKind::Cancelled, &[]);
        assert!(solver.solve(&stream, &b, &mut x)?.wait()?.reason.is_converged());
        assert!(x.to_vec()?.iter().all(|x| (x - 1.0).abs() < 1e-8));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_running_solve_stops_at_its_token() -> Result<()> {
    let stream = warplend_tests::gpu();
    // One size for each place where CG keeps its vectors. Each would take tens of thousands of iterations.
    for len in [30_000, 500_000, 2_000_000] {
        let a = CsrMatrix::<f64>::laplacian_2d([len, 1], Stencil::Star)?;
        let (offsets, indices, values) = a.as_csr();
        let values = values.iter().map(|&value| if value > 0.0 { 2.0 } else { value }).collect();
        let a = CsrMatrix::from_csr(len, len, offsets.to_vec(), indices.to_vec(), values)?;
        let b: Vec<_> = (0..len).map(|i| i as f64).collect();
        let (b, mut x) = (Vector::from_slice(&stream, &b)?, Vector::zeros(&stream, len)?);
        let settings = Settings::new(Method::Cg).rtol(1e-10).max_iterations(100_000);
        let mut solver = Solver::new(&stream, &a.upload(&stream)?, settings)?;
        let token = stream.device().cancel_token()?;
        let solve = solver.solve(&stream.cancellable(&token), &b, &mut x)?;
        std::thread::sleep(std::time::Duration::from_millis(5));
        token.cancel();
        expect_error(solve.wait(), ErrorKind::Cancelled, &[]);
        stream.fill(&mut x, 0.0)?;
        let zeros = Vector::zeros(&stream, len)?;
        assert_eq!(solver.solve(&stream, &zeros, &mut x)?.wait()?.reason, Reason::ConvergedAtol);
    }
    Ok(())
}
