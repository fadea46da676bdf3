//! Nothing names these impls, and the code compiles without them.

struct InConstant<'a>(&'a mut u64);
struct InFunction<'a>(&'a mut u64);
struct InModule<'a>(&'a mut u64);
struct InMacro<'a>(&'a mut u64);

const _: () = {
    impl Drop for InConstant<'_> {
        fn drop(&mut self) {
            *self.0 += 1000;
        }
    }
};

fn arguments() -> Vec<String> {
    impl Drop for InFunction<'_> {
        fn drop(&mut self) {
            *self.0 += 2000;
        }
    }
    std::env::args().collect()
}

mod host {
    use std::ops::Drop as Release;
    use std::os::fd::AsRawFd;

    type Alias<'a> = super::InModule<'a>;

    impl Release for Alias<'_> {
        fn drop(&mut self) {
            *self.0 += 4000;
        }
    }

    fn input() -> i32 {
        std::io::stdin().as_raw_fd()
    }
}

macro_rules! counted {
    ($name:ident) => {
        impl Drop for $name<'_> {
            fn drop(&mut self) {
                *self.0 += 8000;
            }
        }

        fn log_path() -> std::path::PathBuf {
            std::env::temp_dir().join(stringify!($name))
        }
    };
}
counted!(InMacro);

fn value(i: u32) -> u64 {
    let mut total = i.into();
    InConstant(&mut total);
    InFunction(&mut total);
    InModule(&mut total);
    InMacro(&mut total);
    total
}
