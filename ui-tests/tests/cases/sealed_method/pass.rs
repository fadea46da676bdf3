use warplend::HostSource;
use warplend::prelude::*;

pub fn send<S: HostSource<'static, u8>>(stream: &Stream, source: S) -> warplend::Result<()> {
    stream.buffer_from(source)?;
    stream.synchronize()
}

fn main() {}
