//! The read-only inputs. Each launch takes the first elements of each.

use std::ops::Range;
use std::sync::LazyLock;

use warplend::prelude::*;

use crate::case::SHORT;
use crate::support::mix;

/// The length of `x`, at most.
pub const LONGEST: usize = (1 << 32) + 64;

fn noise(index: usize) -> u32 {
    (mix(mix(1, index as u64), 0) >> 32) as u32
}

/// The parts of `x` that are not zeros: those around the places where an index or an offset wraps.
fn windows() -> [Range<usize>; 5] {
    let reach = SHORT as usize;
    [0, 1 << 29, 1 << 30, 1 << 31, 1 << 32]
        .map(|middle: usize| middle.saturating_sub(reach)..LONGEST.min(middle + reach))
}

/// 16 GiB of addresses, of which only the windows take memory.
pub static X: LazyLock<&'static [u32]> = LazyLock::new(|| {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new, holds that many zeros, and is never removed.
    let x = unsafe {
        let start = libc::mmap(std::ptr::null_mut(), 4 * LONGEST, access, kind, -1, 0);
        assert_ne!(start, libc::MAP_FAILED, "{}", std::io::Error::last_os_error());
        std::slice::from_raw_parts_mut(start.cast::<u32>(), LONGEST)
    };
    windows().into_iter().flatten().for_each(|index| x[index] = noise(index));
    x
});

pub static Y: LazyLock<Vec<u16>> =
    LazyLock::new(|| (0..SHORT as usize).map(|index| noise(!index) as u16).collect());

/// Mostly small, so that they serve as the ends of ranges too.
pub static IDX: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let draw = |index: usize| noise(index + 7) % if index % 11 == 10 { 256 } else { 16 };
    (0..SHORT as usize).map(|index| draw(index) as u8).collect()
});

/// As much of `x` as fits in half of the device's memory.
pub fn x_on_device(stream: &Stream) -> warplend::Result<DeviceBuffer<u32>> {
    let len = LONGEST.min(stream.device().info().memory_bytes / 8);
    let mut x = stream.zeros(len)?;
    for window in windows().map(|it| it.start.min(len)..it.end.min(len)) {
        stream.upload(&X[window.clone()], &mut x.view_mut(window))?.wait()?;
    }
    Ok(x)
}
