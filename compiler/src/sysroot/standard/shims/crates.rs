//! Stands in for the crates that `std` names and rust-src may lack: `cfg_if`, `rustc_demangle`,
//! `libc` and `unwind`. On the GPU, `std` uses nothing from the last two.
#![no_std]

#[macro_export]
macro_rules! cfg_if {
    ($(if #[cfg($condition:meta)] { $($then:tt)* })else+ $(else { $($otherwise:tt)* })?) => {
        ::core::cfg_select! { $($condition => { $($then)* })+ _ => { $($($otherwise)*)? } }
    };
}

/// There are no backtraces, so no name is ever demangled.
#[derive(Clone, Debug)]
pub struct Demangle<'a>(&'a str);

pub fn try_demangle(_: &str) -> Result<Demangle<'_>, ()> {
    Err(())
}

impl<'a> Demangle<'a> {
    pub fn as_str(&self) -> &'a str {
        self.0
    }
}

impl core::fmt::Display for Demangle<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(self.0)
    }
}
