//! Compares both one-kernel forms of CG with the graph's. They run with several blocks here, which a
//! solver on the CPU never chooses.

use warplend::Result;
use warplend_kernels::Vector;
use warplend_kernels::sparse::{CsrMatrix, Method, Placement, Settings, Solver, Stencil};

fn compare(a: &CsrMatrix<f64>, placement: Placement, first_guess: bool) -> Result<()> {
    let stream = warplend_tests::stream();
    let len = a.rows();
    let settings =
        Settings::new(Method::Cg).max_iterations(4).history(true).first_guess(first_guess);
    let vector = |period: usize| {
        Vector::from_slice(&stream, &(0..len).map(|i| (i % period) as f64).collect::<Vec<_>>())
    };
    let b = vector(7)?;
    let (mut x, mut expected_x) = (vector(3)?, vector(3)?);

    let matrix = a.upload(&stream)?;
    let operator =
        |r: &warplend::Recorder, x: &Vector<f64>, y: &mut Vector<f64>| matrix.multiply(r, x, y);
    let mut graph = Solver::matrix_free(&stream, len, &operator, None, settings)?;
    let expected = graph.solve(&stream, &b, &mut expected_x)?.wait()?;

    let mut resident = Solver::new(&stream, &matrix, settings.jacobi(false).placement(placement))?;
    assert!(format!("{resident:?}").contains("Resident"), "{resident:?}");
    let report = resident.solve(&stream, &b, &mut x)?.wait()?;

    assert_eq!(report.reason, expected.reason);
    assert_eq!(report.history.len(), 5);
    for (got, wanted) in [(report.history, expected.history), (x.to_vec()?, expected_x.to_vec()?)] {
        let worst = got
            .iter()
            .zip(&wanted)
            .map(|(got, wanted)| (got - wanted).abs())
            .max_by(f64::total_cmp);
        assert!(worst < Some(1e-10), "{placement:?} is off by {worst:?}");
    }
    Ok(())
}

#[test]
fn both_placements_agree_with_the_graph_for_both_storages() -> Result<()> {
    const LEN: usize = 700;
    let links = (0..5 * LEN).map(|k| (k % LEN, (k % LEN * 13 + k / LEN * 101) % LEN));
    let scattered: Vec<_> =
        links.flat_map(|(i, j)| [(i, j, -1.0), (j, i, -1.0), (i, i, 2.5)]).collect();
    for (a, first_guess) in [
        (CsrMatrix::laplacian_2d([28, 25], Stencil::Box)?, false),
        (CsrMatrix::from_triplets(LEN, LEN, &scattered)?, true),
    ] {
        compare(&a, Placement::Registers, first_guess)?;
        compare(&a, Placement::Shared { rows_per_block: 544 }, first_guess)?;
    }
    Ok(())
}
