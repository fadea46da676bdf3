macro_rules! precision {
    ($($module:ident $real:ty),*) => {$(
        mod $module {
            use warplend::prelude::*;

            fn energy(speed: $real) -> $real {
                0.5 * speed * speed
            }

            #[kernel]
            fn energies(t: Thread, speeds: &[$real], out: Disjoint<$real>) {
                out.each(t).for_each(|(i, out)| *out = energy(speeds[i]));
            }

            pub fn run() {
                let speeds: Vec<_> = (0..check::LEN).map(|i| i as $real / 3.0).collect();
                let host = |i| energy(speeds[i as usize]);
                let ending = check::compare!(energies, host, slice = &speeds[..]);
                assert_eq!(ending, check::Ending::Returned);
            }
        }
    )*};
}
precision!(single f32, double f64);

pub fn run() {
    single::run();
    double::run();
}
