//! Shapes from extents, and a thread's position along each axis.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{device, expect_error, stream};

#[kernel]
fn locate(t: Thread, extents: Cells<[usize; 3]>, visits: Cells<u32>) {
    let ([x, y, z], [width, height, depth]) = (t.global_position(), t.global_extents());
    if [x, y, z] == [width - 1, height - 1, depth - 1] {
        extents.set(0, [width, height, depth]);
    }
    visits.fetch_add((z * height + y) * width + x, 1);
}

fn sides(shape: impl Into<Launch>) -> Result<[[u32; 3]; 2]> {
    let info = device().inspect(|q| locate(q, shape, &mut [[0; 3]], &mut [0]).map(drop))?;
    Ok([info.blocks, info.threads])
}

#[test]
fn each_thread_has_a_position_of_its_own() -> Result<()> {
    for (shape, expected) in [
        (Launch::new([2, 3, 4], [5, 3, 2]), [10, 9, 8]),
        (Launch::covering([9, 5], [4, 2]), [12, 6, 1]),
        (Launch::covering(70, 32), [96, 1, 1]),
        ([70, 3, 2].into(), [128, 4, 2]),
    ] {
        let mut extents = [[0; 3]];
        let mut visits = vec![0; expected.iter().product()];
        locate(&stream(), shape, &mut extents, &mut visits)?.wait()?;
        assert_eq!(extents, [expected], "{shape:?}");
        assert!(visits.iter().all(|&it| it == 1), "{shape:?}");
    }
    Ok(())
}

#[test]
fn the_block_follows_the_extents() -> Result<()> {
    assert_eq!(sides([1000, 1000])?, [[16, 250, 1], [64, 4, 1]]);
    assert_eq!(sides([1000, 1])?, [[4, 1, 1], [256, 1, 1]]);
    assert_eq!(sides([3, 1000])?, [[1, 16, 1], [4, 64, 1]]);
    assert_eq!(sides([1, 1, 1000])?, [[1, 1, 16], [1, 1, 64]]);
    Ok(())
}

#[test]
fn an_extent_of_zero_launches_nothing() -> Result<()> {
    for shape in [[usize::MAX, 0].into(), Launch::covering([4, 4, 0], [2, 2])] {
        let mut visits = [0];
        locate(&stream(), shape, &mut [[0; 3]], &mut visits)?.wait()?;
        assert_eq!(visits, [0]);
    }
    Ok(())
}

#[test]
fn extents_beyond_the_largest_grid_are_refused() {
    for shape in [[64, 1 << 20].into(), [usize::MAX; 3].into(), Launch::covering(1 << 40, 32)] {
        expect_error(sides(shape), ErrorKind::InvalidInput, &["cannot cover", "65535"]);
    }
}
