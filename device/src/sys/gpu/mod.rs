//! The primitives, in PTX.
//!
//! Barriers and warp operations are LLVM intrinsics, since LLVM may clone inline assembly into the
//! arms of a branch. `crate::guards` makes it safe for threads to meet in different ones.

mod atomic;
pub mod marks;
mod memory;
mod panic;
pub mod support;

use core::arch::asm;
use core::hint::assert_unchecked;
use core::sync::atomic::Ordering;

use crate::MemoryScope;
use crate::abi::{Header, LaunchState, Report};
use crate::warp::Source;

pub use memory::{Place, SharedPlace, global, read_wide, write_wide};
pub use panic::fail;

macro_rules! intrinsics {
    ($($symbol:literal $name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        // The compiler probes for the name of this ABI.
        #[cfg(warplend_unadjusted_abi)]
        intrinsics!(in "unadjusted": $($symbol $name($($type),*) $(-> $result)?;)*);
        #[cfg(not(warplend_unadjusted_abi))]
        intrinsics!(in "llvm-intrinsic": $($symbol $name($($type),*) $(-> $result)?;)*);
    };
    (in $abi:literal: $($symbol:literal $name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        unsafe extern $abi {
            $(#[link_name = concat!("llvm.nvvm.", $symbol)] pub safe fn $name($(_: $type),*) $(-> $result)?;)*
        }
    };
}

intrinsics! {
    "read.ptx.sreg.tid.x" tid_x() -> u32;
    "read.ptx.sreg.tid.y" tid_y() -> u32;
    "read.ptx.sreg.tid.z" tid_z() -> u32;
    "read.ptx.sreg.ntid.x" ntid_x() -> u32;
    "read.ptx.sreg.ntid.y" ntid_y() -> u32;
    "read.ptx.sreg.ntid.z" ntid_z() -> u32;
    "read.ptx.sreg.ctaid.x" ctaid_x() -> u32;
    "read.ptx.sreg.ctaid.y" ctaid_y() -> u32;
    "read.ptx.sreg.ctaid.z" ctaid_z() -> u32;
    "read.ptx.sreg.nctaid.x" nctaid_x() -> u32;
    "read.ptx.sreg.nctaid.y" nctaid_y() -> u32;
    "read.ptx.sreg.nctaid.z" nctaid_z() -> u32;
    "barrier.cta.sync.all" barrier(u32);
    "bar.warp.sync" warp_barrier(u32);
    "activemask" active_mask() -> u32;
    "vote.ballot.sync" vote(u32, bool) -> u32;
    "vote.any.sync" vote_any(u32, bool) -> bool;
    "shfl.sync.idx.i32" shuffle_from(u32, u32, u32, u32) -> u32;
    "shfl.sync.up.i32" shuffle_up(u32, u32, u32, u32) -> u32;
    "shfl.sync.down.i32" shuffle_down(u32, u32, u32, u32) -> u32;
    "shfl.sync.bfly.i32" shuffle_xor(u32, u32, u32, u32) -> u32;
    "isspacep.global" is_global(*const u8) -> bool;
}

const ALL_LANES: u32 = u32::MAX;

/// The launch's header, from anywhere in the kernel.
///
/// The compiler declares this variable. In an entry point it reads the parameter instead.
#[inline(always)]
fn header() -> Header {
    let (state, rest): (u64, u64);
    // SAFETY: reads what the entry point has stored, or was passed.
    unsafe {
        asm!(
            "ld.volatile.shared.u64 {}, [__warplend_header];", "ld.volatile.shared.u64 {}, [__warplend_header+8];",
            out(reg64) state, out(reg64) rest, options(nomem, nostack)
        );
    }
    Header { state, tag: rest as u32, cancellable: (rest >> 32) as u32 }
}

/// A field of the launch's state.
macro_rules! state {
    ($header:expr, $field:ident) => {
        $crate::sys::Place::Global(
            ($header.state as *mut u8)
                .wrapping_add(core::mem::offset_of!($crate::abi::LaunchState, $field)),
        )
    };
}
use state;

#[inline(always)]
fn exit() -> ! {
    // SAFETY: ends this thread alone. Kernels cannot rely on destructors to run.
    unsafe { asm!("exit;", options(noreturn, nostack)) }
}

/// What is known of the launch at compile time.
#[derive(Clone, Copy)]
pub struct Context {
    block: [u32; 3],
    cooperative: bool,
}

impl Context {
    #[inline(always)]
    pub fn new(block: Option<[u32; 3]>, cooperative: bool) -> Self {
        Self { block: block.unwrap_or_else(|| [ntid_x(), ntid_y(), ntid_z()]), cooperative }
    }

    #[inline(always)]
    pub fn thread_idx(self) -> [u32; 3] {
        let within = |index: u32, size: u32| {
            // SAFETY: the runtime launches only blocks of the stated shape.
            unsafe { assert_unchecked(index < size) };
            if core::intrinsics::is_val_statically_known(size) && size == 1 { 0 } else { index }
        };
        [
            within(tid_x(), self.block[0]),
            within(tid_y(), self.block[1]),
            within(tid_z(), self.block[2]),
        ]
    }

    #[inline(always)]
    pub fn block_idx(self) -> [u32; 3] {
        [ctaid_x(), ctaid_y(), ctaid_z()]
    }

    #[inline(always)]
    pub fn block_dim(self) -> [u32; 3] {
        self.block
    }

    #[inline(always)]
    pub fn grid_dim(self) -> [u32; 3] {
        [nctaid_x(), nctaid_y(), nctaid_z()]
    }

    #[inline(always)]
    pub fn local_index(self) -> usize {
        let ([x, y, z], [width, height, depth]) = (self.thread_idx(), self.block);
        let index = (z * height + y) * width + x;
        // SAFETY: each coordinate is below its size.
        unsafe { assert_unchecked(index < width * height * depth) };
        index as usize
    }

    #[inline(always)]
    pub fn owns_just_one(self) -> bool {
        false
    }

    #[inline(always)]
    pub fn owns_at_most_one(self) -> bool {
        marks::is_covered()
    }

    #[inline(always)]
    pub fn is_cooperative(self) -> bool {
        self.cooperative
    }

    #[inline(always)]
    pub fn global(self, data: *mut u8) -> Place {
        Place::Global(data)
    }

    #[inline(always)]
    pub fn shared(self, offset: u32) -> SharedPlace {
        SharedPlace::in_block(offset)
    }

    #[inline(always)]
    pub fn scratch(self) -> Place {
        SharedPlace::scratch().place()
    }

    #[inline(always)]
    pub fn ticket(self) -> Place {
        state!(header(), ticket)
    }

    #[inline(always)]
    pub fn sync_block(self) {
        barrier(0);
    }

    #[inline(always)]
    pub fn tally(self, vote: bool) -> u32 {
        let count;
        // A convergent call keeps the assembly after it from being cloned.
        active_mask();
        // SAFETY: a barrier without `.aligned`, which threads may reach from different places.
        unsafe {
            asm!(
                "{{ .reg .pred vote;", "setp.ne.u32 vote, {1}, 0;", "barrier.red.popc.u32 {0}, 0, vote; }}",
                out(reg32) count, in(reg32) u32::from(vote), options(nostack)
            );
        }
        count
    }

    #[inline(always)]
    pub fn sync_warp(self) {
        warp_barrier(ALL_LANES);
    }

    #[inline(always)]
    pub fn ballot(self, choice: bool) -> u32 {
        vote(ALL_LANES, choice)
    }

    #[inline(always)]
    pub fn shuffle(self, word: u32, source: Source) -> u32 {
        match source {
            Source::Lane(lane) => shuffle_from(ALL_LANES, word, lane, 31),
            Source::Below(distance) => shuffle_up(ALL_LANES, word, distance, 0),
            Source::Above(distance) => shuffle_down(ALL_LANES, word, distance, 31),
            Source::Xor(mask) => shuffle_xor(ALL_LANES, word, mask, 31),
        }
    }

    #[inline(always)]
    pub fn fence(self, order: Ordering, scope: MemoryScope) {
        atomic::fence(order, scope);
    }

    #[inline(always)]
    pub fn spin(self) {
        // SAFETY: the state outlives the launch.
        if unsafe {
            state!(header(), failed).load_atomic::<u32>(Ordering::Relaxed, MemoryScope::Device)
        } != 0
        {
            exit();
        }
    }

    #[inline(always)]
    pub fn is_cancelled(self) -> bool {
        let header = header();
        // SAFETY: the state, the token and the report outlive a cancellable launch.
        unsafe {
            let token = || Place::Global(state!(header, token).load::<u64, _>(8));
            if header.cancellable == 0
                || token().load_atomic::<u32>(Ordering::Relaxed, MemoryScope::System) == 0
            {
                return false;
            }
            let report = Place::Global(state!(header, report).load::<u64, _>(8));
            report.add(core::mem::offset_of!(Report, interrupted)).store::<u32, u32>(1, 4);
        }
        true
    }

    #[inline(always)]
    fn blocks(self) -> u32 {
        nctaid_x() * nctaid_y() * nctaid_z()
    }

    /// Together the blocks add 2^31 to the counter, so its top bit flips when the last arrives.
    #[inline(always)]
    #[track_caller]
    pub fn sync_grid(self) {
        const FLIP: u32 = 1 << 31;
        const TRIES_PER_POLL: u32 = 64;
        if self.tally(true) != self.block[0] * self.block[1] * self.block[2] {
            fail(crate::grid::LEFT_EARLY, [0; 3]);
        }
        // A whole warp waits. One that had split would take a slow path to the next barriers, which
        // synccheck also faults.
        if self.local_index() < 32 {
            let header = header();
            let share = if self.block_idx() == [0; 3] { FLIP - (self.blocks() - 1) } else { 1 };
            let counter = state!(header, arrived).pointer();
            let mut before = 0u32;
            let mut tries = 0u32;
            // SAFETY: the state outlives the launch.
            unsafe {
                asm!(
                    "{{ .reg .pred first; setp.eq.u32 first, {3}, 0;",
                    "@first atom.add.release.gpu.global.u32 {0}, [{1}], {2}; }}",
                    inout(reg32) before, in(reg64) counter, in(reg32) share, in(reg32) self.local_index() as u32, options(nostack)
                );
                // Threads in `block_tally` can make up the count above. Nothing else votes with
                // this instruction, so its guard lets only a warp pass that is all in here.
                if !vote_any(ALL_LANES, self.local_index() == 0) {
                    fail(crate::grid::LEFT_EARLY, [0; 3]);
                }
                let before = self.shuffle(before, Source::Lane(0));
                let has_flipped = || {
                    let now: u32;
                    asm!("ld.acquire.gpu.global.u32 {}, [{}];", out(reg32) now, in(reg64) counter, options(nostack));
                    (now ^ before) & FLIP != 0
                };
                while !has_flipped() {
                    tries += 1;
                    if tries % TRIES_PER_POLL == 0 {
                        self.spin();
                        let ended = state!(header, ended)
                            .load_atomic::<u32>(Ordering::Acquire, MemoryScope::Device);
                        if ended != 0 && !has_flipped() {
                            fail(crate::grid::LEFT_EARLY, [0; 3]);
                        }
                    }
                }
            }
        }
        self.sync_block();
    }

    /// Lets a grid barrier notice that this block will not come.
    #[inline(always)]
    pub fn leave(self) {
        if self.cooperative && self.local_index() == 0 {
            const _: () = assert!(size_of::<LaunchState>() == 64);
            // SAFETY: the state outlives the launch. `inc` wraps to zero at the last block.
            unsafe {
                asm!("red.inc.release.gpu.global.u32 [{}], {};", in(reg64) state!(header(), ended).pointer(), in(reg32) self.blocks() - 1, options(nostack));
            }
        }
    }
}
