//! The PTX has the instructions that make a kernel fast, and right.

use warplend::Result;
use warplend::hardware::tma::TensorMap;
use warplend::hardware::{Swizzle, Tiled, Tiling};
use warplend::prelude::*;
use warplend_tests::{device, stream};

use crate::cooperation::{atomics, leader_twice};

#[kernel(block = 256)]
fn staged(
    t: Thread,
    x: &[f32],
    y: Disjoint<f32, Wide>,
    _first: Shared<[u8; 100]>,
    tile: Shared<[f32; 1024]>,
) {
    tile.set_chunk(4 * t.local_index(), x.chunk::<4>(4 * t.global_index()));
    t.sync_block();
    y.each(t).for_each(|(_, mut y)| y.set(tile.get_chunk(8)));
}

#[kernel(fast_math)]
fn fused(x: f32, y: Cells<f32>) {
    y.set(0, x.sin() * x + 1.0);
}

#[kernel]
fn unfused(x: f32, y: Cells<f32>) {
    y.set(0, x * x + 1.0);
}

#[track_caller]
fn assert_has(ptx: &str, present: &[&str], absent: &[&str]) {
    let entry = ptx.split(".entry").nth(1).unwrap().split("\n}").next().unwrap();
    assert!(present.iter().all(|it| entry.contains(it)), "{entry}");
    assert!(!absent.iter().any(|it| entry.contains(it)), "{entry}");
}

#[test]
fn memory_is_accessed_widely_and_in_its_address_space() -> Result<()> {
    let ptx = device().inspect(|q| staged(q, 1, &[0.0], &mut [0.0]).map(drop))?.ptx;
    assert_has(
        ptx,
        &[
            "ld.global.v4",
            "st.global.v4",
            "ld.shared.v4",
            "st.shared.v4",
            ".reqntid 256, 1, 1",
            ", 144;",
        ],
        &["\tld.b32", "\tst.b32", ".local"],
    );
    Ok(())
}

#[test]
fn float_atomics_are_native() -> Result<()> {
    let ptx = device()
        .inspect(|q| atomics(q, 1, &mut [0], &mut [0], &mut [0.0], &mut [0.0]).map(drop))?
        .ptx;
    assert_has(
        ptx,
        &[
            "atom.relaxed.gpu.global.add.f32",
            "atom.relaxed.gpu.global.add.f64",
            "fence.acq_rel.sys",
        ],
        &[],
    );
    Ok(())
}

#[test]
fn no_barrier_is_cloned_into_the_arms_of_a_branch() -> Result<()> {
    let ptx = device().inspect(|q| leader_twice(q, 1, &mut [[0; 2]]).map(drop))?.ptx;
    let calls = ptx
        .lines()
        .filter(|line| line.contains("call") && line.contains("barrier_in_a_helper"))
        .count();
    assert_eq!((ptx.matches("barrier.sync").count(), calls), (3, 1), "{ptx}");
    Ok(())
}

#[test]
fn only_fast_math_fuses_and_approximates() -> Result<()> {
    assert_has(
        device().inspect(|q| fused(q, 1, 0.0, &mut [0.0]).map(drop))?.ptx,
        &["fma.rn.f32", "sin.approx"],
        &[],
    );
    assert_has(
        device().inspect(|q| unfused(q, 1, 0.0, &mut [0.0]).map(drop))?.ptx,
        &["mul.rn.f32", "add.rn.f32"],
        &["fma"],
    );
    Ok(())
}

#[kernel]
fn odd_pair(x: Cells<f64>) {
    let [a, b] = x.get_chunk(1);
    x.set_chunk(3, [b, a]);
}

#[test]
fn a_wide_access_that_is_not_taken_has_an_aligned_address_too() -> Result<()> {
    let mut x = [0.0, 1.0, 2.0, 3.0, 4.0];
    odd_pair(&stream(), Launch::new(1, 1), &mut x)?.wait()?;
    assert_eq!(x, [0.0, 1.0, 2.0, 2.0, 1.0]);
    let ptx = device().inspect(|q| odd_pair(q, 1, &mut x).map(drop))?.ptx;
    let wide: Vec<_> = ptx.lines().filter(|line| line.contains(".global.v2.b64")).collect();
    assert_eq!(wide.len(), 2, "{ptx}");
    for line in wide {
        let address = line.split(['[', ']']).nth(1).unwrap();
        assert!(ptx.contains(&format!("and.b64 {address}, {address},")), "{ptx}");
    }
    Ok(())
}

#[kernel(arch = "sm_90a")]
fn acquire_map(map: TensorMap<'_, u16>) {
    map.acquire();
}

#[test]
fn a_tensor_map_from_the_host_is_acquired_at_the_scope_of_the_system() -> Result<()> {
    let stream = stream();
    let matrix = stream.zeros::<u16>(64)?;
    let map = Tiled(matrix.view(..), Tiling::new([8, 8], [8, 8], Swizzle::None));
    let outcome = acquire_map(&stream, 1, map).and_then(Completion::wait);
    assert_eq!(outcome.is_ok(), device().info().compute_capability == Some((9, 0)));

    // Only such a GPU can inspect the kernel, so its PTX is taken from this program.
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let mut texts = program.split(|&byte| byte == 0).map(String::from_utf8_lossy);
    let entry = [".entry", "language__ptx__acquire_map_kernel("].join(" ");
    let ptx = texts.find(|text| text.contains(&entry)).unwrap();
    assert_has(&ptx, &["fence.proxy.tensormap::generic.acquire.sys"], &[".acquire.gpu"]);
    Ok(())
}
