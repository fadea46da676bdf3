//! A helper fills a buffer, starts its upload and returns, once for each kind of host memory.

use warplend::prelude::*;
use warplend::{Result, Scope};

type Buffer = DeviceBuffer<u32>;

/// The runtime owns the vector until the copy has ended.
fn from_owned(stream: &Stream, to: &mut Buffer) -> Result<()> {
    stream.upload(vec![1; to.len()], to).map(drop)
}

/// The guard borrows the buffer, which cannot be changed or freed until it is gone.
fn from_pinned<'h>(
    stream: &Stream,
    host: &'h mut Pinned<u32>,
    to: &mut Buffer,
) -> Result<Completion<'h>> {
    host.fill(2);
    stream.upload(&*host, to)
}

/// The call has staged the slice by the time it returns.
fn from_plain<'h>(stream: &Stream, host: &'h mut [u32], to: &mut Buffer) -> Result<Completion<'h>> {
    host.fill(3);
    stream.upload(host, to)
}

/// The scope keeps the borrow, so even staging happens in the background.
fn from_scoped<'s>(scope: &Scope<'s, '_>, host: &'s mut [u32], to: &mut Buffer) -> Result<()> {
    host.fill(4);
    scope.upload(host, to).map(drop)
}

fn main() -> Result<()> {
    let (stream, n) = (Device::auto()?.stream()?, 1 << 20);
    let [mut a, mut b, mut c, mut d] =
        [stream.zeros(n)?, stream.zeros(n)?, stream.zeros(n)?, stream.zeros(n)?];
    let (mut pinned, mut plain) = (stream.device().pinned(n)?, vec![0; n]);
    from_owned(&stream, &mut a)?;
    warplend::wait_all([
        from_pinned(&stream, &mut pinned, &mut b)?,
        from_plain(&stream, &mut plain, &mut c)?,
    ])
    .into_iter()
    .collect::<Result<()>>()?;
    stream.scope(|scope| from_scoped(scope, &mut plain, &mut d))?;
    for (buffer, value) in [a, b, c, d].iter().zip(1..) {
        assert!(buffer.to_vec()? == vec![value; n]);
    }
    println!("all four uploads arrived");
    Ok(())
}
