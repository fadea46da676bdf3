//! The generated kernels, behind one type.

use warplend::prelude::*;
use warplend::{Inspector, Result};

use crate::case::{Case, Outputs};
use crate::ending::Machine;
use crate::inputs::{IDX, X, Y};

/// One kernel, in both of its builds.
pub struct Subject {
    pub name: &'static str,
    pub seed: u64,
    pub is_matrix: bool,
    pub is_zipped: bool,
    /// For each shape, whether its threads would race.
    pub races: &'static [bool],
    pub optimised: Build,
    pub reference: Build,
}

impl Subject {
    /// Where its source is.
    pub fn path(&self) -> String {
        format!("{}/optimised_{}.rs", env!("OUT_DIR"), self.name)
    }
}

pub struct Build {
    pub inspect: fn(&Inspector, &Case, &mut Outputs) -> Result<()>,
    pub run: fn(&Machine, &Case, &mut Outputs) -> Result<()>,
}

macro_rules! launch {
    ($module:ident, $is_matrix:tt, $queue:ident, $case:ident, $x:expr, $outputs:ident) => {{
        let ([a, b, c, u, s, w], [_, y, idx, _]) = ($case.numbers, $case.lengths);
        let Outputs { cells, other, out } = $outputs;
        $module::subject(
            $queue,
            Launch::new($case.grid, $case.block),
            $case.shape,
            $case.threads,
            a as usize,
            b as usize,
            c as usize,
            u as u32,
            s as i32,
            w as i64,
            $case.table(),
            $x,
            &Y[..y as usize],
            &IDX[..idx as usize],
            cells,
            other,
            launch!(@out $is_matrix, out, $case.output[1]),
        )
    }};
    (@out true, $out:ident, $width:expr) => { ($out, $width) };
    (@out false, $out:ident, $width:expr) => { $out };
}

macro_rules! build {
    ($module:ident, $is_matrix:tt) => {
        Build {
            inspect: |queue, case, outputs| {
                let x = &X[..case.lengths[0] as usize];
                launch!($module, $is_matrix, queue, case, x, outputs).map(drop)
            },
            run: |Machine { stream, x }, case, outputs| {
                let len = case.lengths[0] as usize;
                match x {
                    Some(x) => {
                        launch!($module, $is_matrix, stream, case, &x.view(..len), outputs)?.wait()
                    }
                    None => launch!($module, $is_matrix, stream, case, &X[..len], outputs)?.wait(),
                }
            },
        }
    };
}

// Random code is full of what lints look for, and the compiler can see that some of it panics.
#[allow(warnings, clippy::all, unconditional_panic, arithmetic_overflow)]
mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/subjects.rs"));
}

pub use generated::SUBJECTS;
