//! The features of particular GPUs that the library's own kernels do not use.

use warplend::hardware::{self, Cluster, F16, Float16, SharedPtr, mma};
use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, gpu, stream};

#[inline(always)]
fn reverse_by_copies<'k>(t: Thread, x: &'k [u32], tile: Shared<'k, [u32]>, y: Disjoint<u32>) {
    hardware::copy_async::<_, 4>(x, 4 * t.local_index(), tile, 4 * t.local_index());
    hardware::commit_copies();
    hardware::wait_for_copies::<0>();
    t.sync_block();
    y.each(t).for_each(|(i, y)| {
        *y = tile.get(15 - i) + hardware::load_streaming(&x[0]) + hardware::load_read_only(&x[1])
    });
}

#[kernel(block = 4, max_registers = 40)]
fn portable<'k>(t: Thread<'k>, x: &'k [u32], tile: Shared<'k, [u32]>, y: Disjoint<'k, u32>) {
    reverse_by_copies(t, x, tile, y);
}

#[kernel(block = 4, arch = "sm_90a")]
fn in_the_background<'k>(
    t: Thread<'k>,
    x: &'k [u32],
    tile: Shared<'k, [u32]>,
    y: Disjoint<'k, u32>,
) {
    reverse_by_copies(t, x, tile, y);
}

const X: [u32; 14] = [100, 1000, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13];
const REVERSED: [u32; 5] = [1100, 1100, 1113, 1112, 1111];

#[test]
fn hints_and_copies_work_anywhere_but_an_arch_does_not() -> Result<()> {
    let mut y = [0; 5];
    portable(&stream(), 4, &X, 16, &mut y)?.wait()?;
    assert_eq!(y, REVERSED);
    expect_error(
        in_the_background(&Device::cpu().stream()?, 4, &X, 16, &mut y),
        ErrorKind::Unsupported,
        &["`arch`"],
    );
    Ok(())
}

/// Multiplies a matrix of ones by one that the other block of the cluster has chosen.
#[kernel(block = 32, cluster = 2, arch = "sm_90a")]
fn cluster_product(t: Thread, own: Shared<[u32; 128]>, y: Disjoint<f32>) {
    let cluster = Cluster::of(t);
    let place = SharedPtr::from(own.as_slice());
    let mut sums = [0.0; 4];
    own.set_chunk(4 * t.lane(), [F16::narrow_pair([cluster.rank() as f32 + 1.0; 2]); 4]);
    cluster.sync();
    // SAFETY: the warp is whole, the places are inside `own`, and the other block waits below.
    unsafe {
        let (a, b) = (
            mma::load_blocks(place.offset(4 * t.lane()).cast()),
            place.read_in(cluster.rank() ^ 1),
        );
        mma::multiply_16x8x16::<F16>(
            &mut sums,
            a,
            [b, F16::narrow_pair([cluster.rank() as f32; 2])],
        );
    }
    cluster.sync();
    y.each(t).for_each(|(_, y)| *y = sums[3]);
}

#[test]
#[ignore = "needs a GPU"]
fn background_copies_clusters_and_mma_work_on_hopper() -> Result<()> {
    let stream = gpu();
    let mut y = [0; 5];
    let mut products = [0.0; 64];
    in_the_background(&stream, 4, &X, 16, &mut y)?.wait()?;
    cluster_product(&stream, 64, &mut products)?.wait()?;
    assert_eq!((y, products[5], products[40]), (REVERSED, 16.0, 32.0));
    let info = stream.device().inspect(|q| in_the_background(q, 4, &X, 16, &mut y).map(drop))?;
    assert!(info.ptx.contains("cp.async.cg"));
    assert!(info.registers > 0);
    assert!(info.shared_bytes >= 64);
    assert!(info.occupancy > 0.0);
    Ok(())
}
