//! Uploads to the device from each kind of host memory.
//!
//! It shows how a function can start a copy and return before the copy has ended. Each signature
//! says what keeps the host's memory alive until then.
//!
//! Run it with `cargo run --release --bin uploads`.

use warplend::prelude::*;
use warplend::{Result, Scope};

const LEN: usize = 1 << 20;

type Buffer = DeviceBuffer<u32>;

/// The runtime owns the vector until the copy has ended, so the caller has nothing to hold.
fn from_owned(stream: &Stream, to: &mut Buffer) -> Result<()> {
    let host = vec![1; to.len()];
    stream.upload(host, to)?;
    Ok(())
}

/// The device reads pinned memory directly. The completion borrows it, so it cannot be changed or
/// freed meanwhile.
fn from_pinned<'h>(
    stream: &Stream,
    host: &'h mut Pinned<u32>,
    to: &mut Buffer,
) -> Result<Completion<'h>> {
    host.fill(2);
    stream.upload(&*host, to)
}

/// A plain slice is staged: the call copies it into pinned memory before it returns.
fn from_plain<'h>(stream: &Stream, host: &'h mut [u32], to: &mut Buffer) -> Result<Completion<'h>> {
    host.fill(3);
    stream.upload(host, to)
}

/// The scope keeps the borrow until it ends, so even the staging happens in the background.
fn from_scoped<'s>(scope: &Scope<'s, '_>, host: &'s mut [u32], to: &mut Buffer) -> Result<()> {
    host.fill(4);
    scope.upload(host, to)?;
    Ok(())
}

fn main() -> Result<()> {
    let stream = Device::auto()?.stream()?;
    let mut ones = stream.zeros(LEN)?;
    let mut twos = stream.zeros(LEN)?;
    let mut threes = stream.zeros(LEN)?;
    let mut fours = stream.zeros(LEN)?;
    let mut pinned = stream.device().pinned(LEN)?;
    let mut plain = vec![0; LEN];

    from_owned(&stream, &mut ones)?;

    let pinned_upload = from_pinned(&stream, &mut pinned, &mut twos)?;
    let plain_upload = from_plain(&stream, &mut plain, &mut threes)?;
    for outcome in warplend::wait_all([pinned_upload, plain_upload]) {
        outcome?;
    }

    // A scope waits for its work before it returns.
    stream.scope(|scope| from_scoped(scope, &mut plain, &mut fours))?;

    for (buffer, value) in [(ones, 1), (twos, 2), (threes, 3), (fours, 4)] {
        assert!(buffer.to_vec()? == vec![value; LEN], "upload {value} is wrong");
    }
    println!("all four uploads arrived");
    Ok(())
}
