//! Small kernels for faults that the random ones have found, so that no seed has to keep them.

use warplend::prelude::*;
use warplend_simulator::{Memory, Module, Shape};

use crate::excuse;
use crate::support::{SQUARES, STEPS};

const LEN: usize = 24;

/// Each body gives one element from its index. The PTX of both builds must agree with the host.
macro_rules! regressions {
    ($($name:ident: |$i:ident| $body:expr;)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn optimised(t: Thread, out: Disjoint<u32>) {
                for ($i, out) in out.each(t) {
                    *out = $body;
                }
            }
            #[kernel(optimise = false)]
            fn reference(t: Thread, out: Disjoint<u32>) {
                for ($i, out) in out.each(t) {
                    *out = $body;
                }
            }
            let shape = Launch::new(1, LEN as u32);
            let builds = [
                Device::cpu().inspect(|q| optimised(q, shape, &mut [0; LEN]).map(drop)),
                Device::cpu().inspect(|q| reference(q, shape, &mut [0; LEN]).map(drop)),
            ];
            assert_eq!(excuse(builds[0].as_ref().unwrap().ptx), None);
            for build in builds {
                assert_eq!(simulate(build.unwrap().ptx), (0..LEN).map(|$i| $body).collect::<Vec<_>>());
            }
        }
    )*};
}

fn simulate(ptx: &str) -> Vec<u32> {
    let mut memory = Memory::default();
    let out = memory.buffer(&[0; LEN]);
    let shape = Shape::linear(1, LEN as u32);
    let outcome = Module::parse(ptx).unwrap().launch(shape, &out.words(), &mut memory).unwrap();
    assert_eq!(outcome.panic, None);
    memory.read(out)
}

regressions! {
    // LLVM finds late that the store is dead, and then reads the constant in place of the copy.
    a_local_copy_of_a_constant_that_proves_never_to_be_written: |i| {
        let mut steps = STEPS;
        if (1..=10).step_by(3).sum::<u32>() != 22 {
            steps[i % 12] = 1;
        }
        steps[i % 12]
    };
    a_local_copy_whose_store_dies_when_core_is_linked: |i| {
        let mut steps = STEPS;
        if "ab".chars().count() != 2 {
            steps[i % 12] = 1;
        }
        steps[i % 12]
    };
    // The copy that finds the first failing check must not take the next turn's pointer.
    a_loop_that_carries_a_pointer_past_merged_checks: |i| {
        let mut local = [0; 12];
        for (k, window) in SQUARES[..i % 4 + 17].windows(i % 3 + 11).enumerate() {
            let element = &mut local[k * (i % 2)];
            *element = window[window.len() - 1 - k];
        }
        local[i % 12]
    };
}

#[kernel]
fn meeting(n: usize, x: &[u32], out: Cells<u32>) {
    let mut sum = 0;
    for k in 0..n {
        sum += x[2 * k];
        // SAFETY: every thread takes the same turns.
        #[cfg(target_arch = "nvptx64")]
        unsafe {
            core::arch::asm!("bar.sync 0;")
        };
    }
    out.set(0, sum);
}

#[test]
fn a_loop_with_a_users_barrier_is_not_copied() {
    let info = Device::cpu().inspect(|q| meeting(q, 1, 0, &[0], &mut [0]).map(drop)).unwrap();
    assert_eq!(info.ptx.matches("bar.sync").count(), 1, "{}", info.ptx);
}

/// Its symbol has the same word as the compiler's own notes.
#[inline(never)]
fn warplend_require(index: u64) {
    assert!(index < 12, "too large");
}

#[kernel]
fn trusting(index: u64, out: Cells<u32>) {
    warplend_require(index ^ 1);
    // SAFETY: the call has checked it.
    out.set(0, unsafe { *STEPS.get_unchecked((index ^ 1) as usize) });
}

#[test]
fn an_assumption_does_not_hold_before_the_call_that_checks_it() {
    let info = Device::cpu().inspect(|q| trusting(q, 1, 0, &mut [0]).map(drop)).unwrap();
    let mut memory = Memory::default();
    let words = [&[(1 << 32) + 3][..], &memory.buffer(&[0u32]).words()].concat();
    let outcome = Module::parse(info.ptx).unwrap().launch(Shape::linear(1, 1), &words, &mut memory);
    assert_eq!(outcome.unwrap().panic.unwrap().message, "too large");
}
