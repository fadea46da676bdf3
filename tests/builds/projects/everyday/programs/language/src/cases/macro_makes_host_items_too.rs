macro_rules! quantity {
    ($name:ident, $factor:expr) => {
        struct $name(u32);

        impl $name {
            fn in_base_units(&self) -> u64 {
                u64::from(self.0) * $factor
            }

            fn upload(&self, stream: &warplend::Stream) -> warplend::Result<()> {
                stream.scalar(self.0).map(drop)
            }

            fn label(&self) -> String {
                format!("{} {}", self.0, stringify!($name))
            }
        }
    };
}
quantity!(Hours, 3600);

fn value(i: u32) -> u64 {
    Hours(i).in_base_units()
}
