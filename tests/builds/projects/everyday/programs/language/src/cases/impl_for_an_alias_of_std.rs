use std::os::raw::c_double;

trait Norm {
    fn norm(&self) -> f64;
}

impl Norm for [f64] {
    fn norm(&self) -> f64 {
        self.iter().sum()
    }
}

impl Norm for [c_double; 2] {
    fn norm(&self) -> f64 {
        self[0].max(self[1])
    }
}

fn value(i: u32) -> u64 {
    [f64::from(i), 3.0].norm().to_bits()
}
