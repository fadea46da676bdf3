//! If the impl's `cost` is lost with its neighbours, the trait's default takes over.

use std::os::unix::net::UnixStream;

trait Task {
    type Channel;

    fn cost(&self) -> u64 {
        111
    }

    fn report(&self, _: &warplend::Stream) {}
}

struct Sweep(u32);

impl Task for Sweep {
    type Channel = UnixStream;

    fn cost(&self) -> u64 {
        500 + u64::from(self.0)
    }

    fn report(&self, stream: &warplend::Stream) {
        stream.synchronize().unwrap();
    }
}

fn value(i: u32) -> u64 {
    Sweep(i).cost()
}
