use warplend::HostSource;
use warplend::prelude::*;

pub fn send<S: HostSource<'static, u8>>(stream: &Stream, source: S) -> warplend::Result<()> {
    let _address = source.lend();
    stream.synchronize()
}

fn main() {}
