//! Copies between the host and the device.
//!
//! Pinned memory is copied directly. Plain memory goes through pinned staging: by the calling
//! thread and its helpers if it is borrowed, and in the background if it is owned or in a scope.

mod background;
mod completion;
mod delivery;
mod download;
pub mod host;
mod promise;
mod rectangle;
pub mod staging;
mod upload;

use std::sync::Arc;

use bytemuck::Pod;

use crate::backend::Transfer;
use crate::dispatch::{Claim, Mode, Target};
use crate::error::{Error, Result};
use crate::memory::{Region, View};
use host::{Host, Returned};

pub use completion::{Completion, wait_all};
pub use delivery::{Delivery, Receipt};
pub use download::{download_now, start_download};
pub use host::{HostSource, HostTarget};
pub use promise::{Promise, Snapshot, copy_across};
pub use rectangle::Rectangle;
pub use staging::can_work_in_place;
pub use upload::start_upload;

pub fn check_lengths(from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "cannot copy {from} elements into {to}: the lengths must be equal; take a slice or a view of the longer one"
    )))
}

/// Checks a copy. If it has a rectangle, this cuts `host` down to that, and gives the copy on the
/// device that packs or unpacks it. The caller fills in the address of the packed side.
fn prepare<T: Pod>(
    target: Target<'_>,
    host: &mut Host,
    device: Region<'_>,
    rectangle: Option<Rectangle>,
    is_upload: bool,
) -> Result<Option<Transfer>> {
    device.check_device(target.device())?;
    host.check(target.device())?;
    let mut ends = [(host.address, host.bytes()), (device.address(), device.bytes)];
    ends.rotate_left(usize::from(!is_upload));
    let Some(rectangle) = rectangle else {
        return check_lengths(ends[0].1 / size_of::<T>(), ends[1].1 / size_of::<T>())
            .map(|()| None);
    };
    let mut transfer = rectangle.transfer::<T>(ends[0], ends[1])?;
    let own = if is_upload { &mut transfer.from } else { &mut transfer.to };
    host.row_bytes = transfer.bytes;
    host.pitch = own.1;
    host.rows = transfer.rows;
    *own = (0, transfer.bytes);
    Ok(Some(transfer))
}

#[track_caller]
pub fn upload<'h, T: Pod, S: HostSource<'h, T>>(
    target: Target<'_>,
    from: S,
    to: View<'_, T>,
    rectangle: Option<Rectangle>,
) -> Result<Completion<'h, S::Returned>> {
    let mut host = from.lend();
    // SAFETY: a borrow lasts for this call, and in a scope until that ends.
    match unsafe { queue_upload::<T>(target, &mut host, to.region, rectangle) } {
        Ok(claim) => Ok(Returned::after(Completion::new(claim), host.custody)),
        Err(error) => Err(error.returning(host.take_back())),
    }
}

/// Gives `None` if there is nothing to copy.
///
/// # Safety
/// As for [`start_upload`].
#[track_caller]
unsafe fn queue_upload<T: Pod>(
    target: Target<'_>,
    host: &mut Host,
    to: Region<'_>,
    rectangle: Option<Rectangle>,
) -> Result<Option<Claim>> {
    let unpack = prepare::<T>(target, host, to, rectangle, true)?;
    if host.bytes() == 0 {
        return Ok(None);
    }
    let Some(transfer) = unpack else {
        // SAFETY: the caller promises the memory.
        return unsafe { start_upload(target, host, to) }.map(Some);
    };
    let packed = target.allocate(host.bytes())?;
    // SAFETY: as above.
    unsafe { start_upload(target, host, Region::whole(&packed)) }?;
    let transfer = Transfer { from: (packed.address, transfer.bytes), ..transfer };
    target.copy(Region::whole(&packed), to, transfer)
}

#[track_caller]
pub fn download<'h, T: Pod, D: HostTarget<'h, T>>(
    target: Target<'_>,
    from: View<'_, T>,
    to: D,
    rectangle: Option<Rectangle>,
) -> Result<Completion<'h, D::Returned>> {
    let mut host = to.lend();
    // SAFETY: the completion, or the scope, keeps the borrow until the delivery has been made.
    let done = match unsafe { queue_download::<T>(target, from.region, &mut host, rectangle) } {
        Ok(Some(receipt)) => complete(target, vec![receipt], host.custody.is_none()),
        Ok(None) => Completion::new(None),
        Err(error) => return Err(error.returning(host.take_back())),
    };
    Ok(Returned::after(done, host.custody))
}

/// Gives `None` if there is nothing to copy.
///
/// # Safety
/// As for [`start_download`].
#[track_caller]
unsafe fn queue_download<T: Pod>(
    target: Target<'_>,
    from: Region<'_>,
    host: &mut Host,
    rectangle: Option<Rectangle>,
) -> Result<Option<Receipt>> {
    let pack = prepare::<T>(target, host, from, rectangle, false)?;
    if host.bytes() == 0 {
        return Ok(None);
    }
    let Some(transfer) = pack else {
        // SAFETY: the caller promises the memory.
        return unsafe { start_download(target, from, false, host) }.map(Some);
    };
    let packed = target.allocate(host.bytes())?;
    let transfer = Transfer { to: (packed.address, transfer.bytes), ..transfer };
    target.copy(from, Region::whole(&packed), transfer)?;
    // SAFETY: as above.
    unsafe { start_download(target, Region::whole(&packed), true, host) }.map(Some)
}

/// The completion of work on one stream that writes host memory. There is at least one receipt.
#[track_caller]
pub fn complete<'h>(
    target: Target<'_>,
    receipts: Vec<Receipt>,
    is_borrowed: bool,
) -> Completion<'h> {
    let delivery = Arc::new(Delivery::new(receipts));
    if is_borrowed && let Mode::Scoped(loans) = target.mode {
        loans.add(Arc::clone(&delivery) as _);
    }
    Completion::delivering(delivery, is_borrowed && matches!(target.mode, Mode::Run))
}
