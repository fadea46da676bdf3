//! ILU, Chebyshev and multigrid.

use std::collections::BTreeMap;

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_kernels::Vector;
use warplend_kernels::sparse::{
    Chebyshev, CsrMatrix, Ilu, Method, Multigrid, MultigridSettings, Preconditioner, Reason,
    Settings, Solver, Stencil,
};
use warplend_tests::{expect_error, own_device, scaled, stream};

use crate::systems::{
    apply, assert_near, convection, graph, grid_edges, laplacian, noise, preconditioner,
    relative_residual, run, solve_with, triplets, with_values,
};

fn cg() -> Settings {
    Settings::new(Method::Cg).rtol(1e-8)
}

/// The textbook's ILU(0) and its two solves.
fn ilu_on_host(a: &CsrMatrix<f64>, x: &[f64]) -> Vec<f64> {
    let mut rows = vec![BTreeMap::new(); a.rows()];
    triplets(a).into_iter().for_each(|(i, j, value)| _ = rows[i].insert(j, value));
    for i in 0..rows.len() {
        let (done, rest) = rows.split_at_mut(i);
        let own = &mut rest[0];
        for k in own.range(..i).map(|(&k, _)| k).collect::<Vec<_>>() {
            let multiplier = own[&k] / done[k][&k];
            own.insert(k, multiplier);
            for (j, value) in own.range_mut(k + 1..) {
                *value -= multiplier * done[k].get(j).unwrap_or(&0.0);
            }
        }
    }
    let mut y = x.to_vec();
    for (i, row) in rows.iter().enumerate() {
        y[i] -= row.range(..i).map(|(&j, value)| value * y[j]).sum::<f64>();
    }
    for (i, row) in rows.iter().enumerate().rev() {
        y[i] = (y[i] - row.range(i + 1..).map(|(&j, value)| value * y[j]).sum::<f64>()) / row[&i];
    }
    y
}

/// A path, with one node that is linked to all others.
fn hub(nodes: usize, at: usize) -> CsrMatrix<f64> {
    let spokes = (0..nodes).filter(|&i| i != at).map(|i| (at, i, 0.01));
    graph(nodes, (1..nodes).map(|i| (i - 1, i, 1.0)).chain(spokes), 0.01)
}

#[test]
fn ilu_and_its_symmetric_form_match_the_textbook() -> Result<()> {
    let stream = stream();
    let rows = scaled(300, 40_000);
    let links = (0..6 * rows).map(|k| (k % rows, (k * k / 7) % rows, -1.0 - (k % 3) as f64));
    let scattered: Vec<_> = links.chain((0..rows).map(|i| (i, i, 30.0))).collect();
    for (a, is_symmetric) in [
        (laplacian(4), true),
        (CsrMatrix::laplacian_3d([scaled(5, 30); 3], Stencil::Box)?, true),
        (hub(scaled(200, 3000), 0), true),
        (hub(scaled(200, 3000), scaled(199, 2999)), true),
        (convection(scaled(35, 300)), false),
        (CsrMatrix::from_triplets(rows, rows, &scattered)?, false),
    ] {
        let (matrix, x) = (a.upload(&stream)?, noise(a.rows()));
        let expected = ilu_on_host(&a, &x);
        assert_near(&apply(&mut Ilu::new(&stream, &matrix)?, &x)?, &expected, 1e-11);
        if is_symmetric {
            let lower =
                with_values(&a, |row, column, value| if column > row { 77.0 } else { value });
            assert_near(
                &apply(&mut Ilu::symmetric(&stream, &lower.upload(&stream)?, 0.0)?, &x)?,
                &expected,
                1e-11,
            );
        }
    }
    Ok(())
}

#[test]
fn ilu_ends_whatever_its_vector_holds() -> Result<()> {
    let stream = stream();
    let unknown = f64::from_bits(u64::MAX);
    for side in [3, 9] {
        let mut ilu = Ilu::new(&stream, &laplacian(side).upload(&stream)?)?;
        assert!(apply(&mut ilu, &vec![unknown; side * side])?.iter().all(|y| y.is_nan()));
    }
    Ok(())
}

#[test]
fn a_bad_pivot_or_diagonal_names_its_row_and_leaves_the_device_usable() -> Result<()> {
    let stream = stream();
    let a = laplacian::<f64>(11);
    let refuse = |name: &str, a: &CsrMatrix<f64>, parts: &[&str]| {
        let made = preconditioner(name, &stream, &a.upload(&stream).unwrap());
        expect_error(made, ErrorKind::InvalidInput, parts);
    };
    let without = |gone: (usize, usize)| {
        let kept: Vec<_> = triplets(&a).into_iter().filter(|it| (it.0, it.1) != gone).collect();
        CsrMatrix::from_triplets(121, 121, &kept).unwrap()
    };
    let with = |row: usize, entry: f64| {
        with_values(&a, |i, j, value| if (i, j) == (row, row) { entry } else { value })
    };
    for name in ["ilu", "icc", "chebyshev", "gamg"] {
        refuse(name, &without((37, 37)), &["row 37 ", "diagonal"]);
        refuse(name, &with(0, 0.0), &["row 0 ", "zero"]);
        refuse(name, &with(50, f64::NAN), &["row 50 "]);
        refuse(name, &CsrMatrix::from_triplets(2, 3, &[])?, &["square", "2 x 3"]);
        let empty = CsrMatrix::<f64>::from_triplets(0, 0, &[])?;
        assert_eq!(solve_with(&empty, &[], name, cg())?.0.reason, Reason::ConvergedAtol);
    }
    // Elimination takes 1/4 off this entry.
    refuse("ilu", &with(1, 0.25), &["pivot of row 1 ", "Ilu::shifted"]);
    refuse("icc", &with(1, 0.2), &["pivot of row 1 ", "shift"]);
    refuse("icc", &without((5, 6)), &["row 6 ", "not symmetric"]);
    Ilu::symmetric(&stream, &with(1, 0.2).upload(&stream)?, 2.0)?;

    let mut matrix = a.upload(&stream)?;
    let mut ilu = Ilu::shifted(&stream, &matrix, 0.0)?;
    matrix.upload_values(&stream, &with(1, 0.25))?;
    expect_error(ilu.refresh(&stream), ErrorKind::InvalidInput, &["row 1 "]);
    assert_near(&apply(&mut ilu, &noise(121))?, &ilu_on_host(&a, &noise(121)), 1e-12);

    let wrong_size =
        Solver::preconditioned(&stream, &laplacian(3).upload(&stream)?, &mut ilu, cg());
    expect_error(wrong_size, ErrorKind::InvalidInput, &["121 rows", "9 and 9"]);
    expect_error(
        Chebyshev::new(&stream, &matrix, 0),
        ErrorKind::InvalidInput,
        &["degree", "not 0"],
    );
    let blocks =
        Multigrid::with_settings(&stream, &matrix, MultigridSettings::default().block_size(2));
    expect_error(blocks, ErrorKind::InvalidInput, &["block size is 2", "121 rows"]);
    Ok(())
}

#[test]
fn a_higher_degree_of_chebyshev_saves_as_many_iterations() -> Result<()> {
    let stream = stream();
    let a = laplacian::<f64>(scaled(24, 200));
    let (matrix, b) = (a.upload(&stream)?, noise(a.rows()));
    let jacobi = solve_with(&a, &b, "jacobi", cg())?.0.iterations;
    for degree in [1, 2, 5] {
        let mut chebyshev = Chebyshev::new(&stream, &matrix, degree)?;
        let report =
            run(&mut Solver::preconditioned(&stream, &matrix, &mut chebyshev, cg())?, &b)?.0;
        assert!(report.reason.is_converged(), "{degree}: {report:?}, {jacobi}");
        assert!(report.iterations * degree <= jacobi * 3 / 2, "{degree}: {report:?}, {jacobi}");
    }
    Ok(())
}

#[test]
fn multigrid_takes_few_iterations_on_hard_problems_of_any_size() -> Result<()> {
    let side = scaled(36, 500);
    let is_in_island = |i: usize| (i % side * 4 / side + i / side * 4 / side) % 2 == 1;
    let jumps = grid_edges(side, [1.0; 2])
        .map(|(i, j, _)| (i, j, if is_in_island(i) && is_in_island(j) { 1e4 } else { 1.0 }));
    for (name, a, most) in [
        ("2-D", laplacian::<f64>(side), 17),
        ("3-D", CsrMatrix::laplacian_3d([scaled(11, 60); 3], Stencil::Star)?, 15),
        ("27 points", CsrMatrix::laplacian_3d([scaled(8, 40); 3], Stencil::Box)?, 14),
        ("stretched", graph(side * side, grid_edges(side, [1.0, 1e-3]), 1e-6), 25),
        ("jumps", graph(side * side, jumps, 1e-4), scaled(30, 40)),
        ("hub", hub(scaled(700, 20_000), 3), 20),
    ] {
        let b = noise(a.rows());
        let (report, x) = solve_with(&a, &b, "gamg", cg())?;
        assert!(report.reason.is_converged(), "{name}: {report:?}");
        assert!(report.iterations <= most, "{name}: {report:?}");
        assert!(relative_residual(&a, &b, &x) < 1e-3, "{name}");
    }
    let a = with_values(
        &convection::<f32>(side),
        |i, j, value| if i == j { value } else { 0.05 * value - 0.95 },
    );
    let report = solve_with(&a, &noise(a.rows()), "gamg", Settings::new(Method::Gmres))?.0;
    assert!(report.reason.is_converged(), "{report:?}");
    assert!(report.iterations <= 30, "{report:?}");
    Ok(())
}

#[test]
fn multigrid_is_symmetric_and_the_same_on_every_run() -> Result<()> {
    let stream = stream();
    let a = laplacian::<f64>(scaled(30, 400));
    let (matrix, both) = (a.upload(&stream)?, noise(2 * a.rows()));
    let (u, v) = both.split_at(a.rows());
    let mut multigrid = Multigrid::new(&stream, &matrix)?;
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let of_u = apply(&mut multigrid, u)?;
    assert_near(&[dot(&of_u, v)], &[dot(u, &apply(&mut multigrid, v)?)], 1e-9);
    assert_eq!(apply(&mut Multigrid::new(&stream, &matrix)?, u)?, of_u);
    Ok(())
}

#[test]
fn a_matrix_that_does_not_coarsen_is_only_smoothed() -> Result<()> {
    let stream = stream();
    let diagonal = (0..300).map(|i| (i, i, 1.0 + i as f64));
    let one_way = diagonal.clone().chain((1..300).map(|i| (i, 0, 0.5)));
    let diagonal = CsrMatrix::from_triplets(300, 300, &diagonal.collect::<Vec<_>>())?;
    assert_eq!(Multigrid::new(&stream, &diagonal.upload(&stream)?)?.levels(), [[300, 300]]);
    for a in [diagonal, CsrMatrix::from_triplets(300, 300, &one_way.collect::<Vec<_>>())?] {
        let (report, x) = solve_with(&a, &noise(300), "gamg", Settings::new(Method::Gmres))?;
        assert!(report.reason.is_converged(), "{report:?}");
        assert!(relative_residual(&a, &noise(300), &x) < 1e-3, "{report:?}");
    }
    Ok(())
}

/// A beam of springs between all neighbours in a 3-D lattice, held at one end, and its rigid motions.
fn beam(size: [usize; 3]) -> Result<(CsrMatrix<f64>, Vec<Vec<f64>>)> {
    let position = |node: usize| {
        [node % size[0], node / size[0] % size[1], node / size[0] / size[1]].map(|it| it as f64)
    };
    let lattice = CsrMatrix::<f64>::laplacian_3d(size, Stencil::Box)?;
    let mut entries = Vec::new();
    for (i, j, _) in triplets(&lattice).into_iter().filter(|it| it.0 != it.1) {
        let along = [0, 1, 2].map(|axis| position(i)[axis] - position(j)[axis]);
        for (a, b) in (0..9).map(|k| (k / 3, k % 3)) {
            let stiffness = along[a] * along[b] / along.iter().map(|it| it * it).sum::<f64>();
            entries.extend([(3 * i + a, 3 * i + b, stiffness), (3 * i + a, 3 * j + b, -stiffness)]);
        }
    }
    let rows = 3 * lattice.rows();
    entries.extend((0..rows).filter(|row| position(row / 3)[0] == 0.0).map(|row| (row, row, 10.0)));
    let motion = |k: usize, row: usize| match (k, (row + 3 - k % 3) % 3) {
        (..3, 0) => 1.0,
        (3.., 1) => -position(row / 3)[(k + 2) % 3],
        (3.., 2) => position(row / 3)[(k + 1) % 3],
        _ => 0.0,
    };
    let motions = (0..6).map(|k| (0..rows).map(|row| motion(k, row)).collect()).collect();
    Ok((CsrMatrix::from_triplets(rows, rows, &entries)?, motions))
}

#[test]
fn the_rigid_motions_make_multigrid_work_for_elasticity() -> Result<()> {
    let stream = stream();
    let (a, motions) = beam([scaled(40, 200), scaled(3, 10), scaled(3, 10)])?;
    let (matrix, b) = (a.upload(&stream)?, noise(a.rows()));
    let motions: Vec<_> =
        motions.iter().map(|it| Vector::from_slice(&stream, it)).collect::<Result<_>>()?;
    let iterations = |motions| -> Result<usize> {
        let settings = MultigridSettings::default().block_size(3).near_null_space(motions);
        let mut multigrid = Multigrid::with_settings(&stream, &matrix, settings)?;
        let (report, x) =
            run(&mut Solver::preconditioned(&stream, &matrix, &mut multigrid, cg())?, &b)?;
        assert!(relative_residual(&a, &b, &x) < 1e-3, "{report:?}");
        Ok(report.iterations)
    };
    let (with, without) = (iterations(&motions)?, iterations(&[])?);
    assert!(with <= 20, "{with} iterations, and {without} without them");
    assert!(2 * with <= without, "{with} iterations, and {without} without them");
    Ok(())
}

#[test]
fn a_kept_solver_follows_new_values_once_its_preconditioner_is_refreshed() -> Result<()> {
    fn check<P: Preconditioner<f64>>(
        make: impl Fn(&Stream, &warplend_kernels::sparse::DeviceMatrix<f64>) -> Result<P>,
        refresh: impl Fn(&mut P, &Stream) -> Result<()>,
    ) -> Result<()> {
        let stream = stream();
        let old = laplacian::<f64>(scaled(28, 200));
        let size = |row: usize| 1.0 + 30.0 * row as f64 / old.rows() as f64;
        let new = with_values(&old, |row, column, value| value * size(row) * size(column));
        let (mut matrix, b) = (old.upload(&stream)?, noise(old.rows()));
        let mut kept = make(&stream, &matrix)?;
        let mut solver = Solver::preconditioned(&stream, &matrix, &mut kept, cg())?;
        run(&mut solver, &b)?;

        matrix.set_values(&stream, &stream.buffer_from(new.as_csr().2)?)?;
        refresh(&mut kept, &stream)?;
        let fresh = new.upload(&stream)?;
        let expected = run(
            &mut Solver::preconditioned(&stream, &fresh, &mut make(&stream, &fresh)?, cg())?,
            &b,
        )?;
        let (report, x) = run(&mut solver, &b)?;
        assert!(
            report.iterations.abs_diff(expected.0.iterations) <= 1,
            "{report:?}, not {:?}",
            expected.0
        );
        assert_near(&x, &expected.1, 1e-6);
        Ok(())
    }
    check(Multigrid::new, Multigrid::refresh)?;
    check(Ilu::new, Ilu::refresh)?;
    check(|stream, a| Chebyshev::new(stream, a, 3), Chebyshev::refresh)
}

#[test]
fn multigrid_keeps_at_most_three_times_the_matrixs_memory() -> Result<()> {
    let device = own_device();
    let stream = device.stream()?;
    let in_use = || -> Result<usize> {
        device.synchronize()?;
        device.trim();
        Ok(device.stats().device_bytes)
    };
    for a in [
        laplacian::<f64>(scaled(90, 1000)),
        CsrMatrix::laplacian_3d([scaled(18, 100); 3], Stencil::Star)?,
    ] {
        let matrix = a.upload(&stream)?;
        let before = in_use()?;
        let _multigrid = Multigrid::new(&stream, &matrix)?;
        let share = (in_use()? - before) as f64 / (12 * a.entries() + 4 * a.rows()) as f64;
        assert!((1.0..=3.0).contains(&share), "it takes {share} times the memory");
    }
    Ok(())
}
