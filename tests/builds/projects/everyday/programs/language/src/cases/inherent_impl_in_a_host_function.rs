//! An impl counts everywhere, even if it stands in a function that the GPU cannot run.

trait Weighted {
    fn weight(&self) -> u64 {
        111
    }
}

struct Edge(u32);

impl Weighted for Edge {}

fn connect() -> warplend::Result<warplend::Stream> {
    impl Edge {
        fn weight(&self) -> u64 {
            500 + u64::from(self.0)
        }
    }
    warplend::Device::auto()?.stream()
}

fn value(i: u32) -> u64 {
    Edge(i).weight()
}
