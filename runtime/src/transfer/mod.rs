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
    let mut start = || -> Result<Option<Claim>> {
        let unpack = prepare::<T>(target, &mut host, to.region, rectangle, true)?;
        // SAFETY: a borrow lasts for this call, and in a scope until that ends.
        let upload = |region| unsafe { start_upload(target, &host, region) };
        match unpack {
            _ if host.bytes() == 0 => Ok(None),
            None => upload(to.region).map(Some),
            Some(transfer) => {
                let packed = target.allocate(host.bytes())?;
                upload(Region::whole(&packed))?;
                target.copy(
                    Region::whole(&packed),
                    to.region,
                    Transfer { from: (packed.address, transfer.bytes), ..transfer },
                )
            }
        }
    };
    match start() {
        Ok(claim) => Ok(Returned::after(Completion::new(claim), host.custody)),
        Err(error) => Err(error.returning(host.take_back())),
    }
}

#[track_caller]
pub fn download<'h, T: Pod, D: HostTarget<'h, T>>(
    target: Target<'_>,
    from: View<'_, T>,
    to: D,
    rectangle: Option<Rectangle>,
) -> Result<Completion<'h, D::Returned>> {
    let mut host = to.lend();
    let mut start = || -> Result<Option<Receipt>> {
        let pack = prepare::<T>(target, &mut host, from.region, rectangle, false)?;
        let download = |region, is_private| {
            // SAFETY: the completion, or the scope, keeps the borrow until the delivery has been made.
            unsafe { start_download(target, region, is_private, &host) }.map(Some)
        };
        match pack {
            _ if host.bytes() == 0 => Ok(None),
            None => download(from.region, false),
            Some(transfer) => {
                let packed = target.allocate(host.bytes())?;
                target.copy(
                    from.region,
                    Region::whole(&packed),
                    Transfer { to: (packed.address, transfer.bytes), ..transfer },
                )?;
                download(Region::whole(&packed), true)
            }
        }
    };
    let done = match start() {
        Ok(Some(receipt)) => complete(target, vec![receipt], host.custody.is_none()),
        Ok(None) => Completion::new(None),
        Err(error) => return Err(error.returning(host.take_back())),
    };
    Ok(Returned::after(done, host.custody))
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
