//! If the inherent impl is lost, the trait's method takes over.

trait Weighted {
    fn weight(&self) -> u64 {
        111
    }
}

impl<T> Weighted for T {}

struct Edge(u32);

mod storage {
    use std::os::unix::fs::FileExt;

    impl super::Edge {
        pub fn weight(&self) -> u64 {
            500 + u64::from(self.0)
        }

        pub fn save(&self, file: &std::fs::File) -> std::io::Result<()> {
            file.write_all_at(&self.0.to_le_bytes(), 0)
        }
    }
}

fn value(i: u32) -> u64 {
    Edge(i).weight()
}
