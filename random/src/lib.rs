//! Random numbers for warplend kernels, from the counter-based generator Philox4x32-10.
//!
//! A generator is a pure function of a seed and a sequence's number, so it needs no memory and no
//! set-up. Give each element its own sequence, and the results depend on neither the shape of the
//! launch nor the device. The host can draw the same bits.
//!
//! # Examples
//! The same code runs on the host and inside a `#[kernel]`, where `particle` would be the index of
//! the element.
//!
//! ```
//! use warplend_random::Philox;
//!
//! let seed = 42;
//! let particle = 7;
//! let mut random = Philox::new(seed, particle);
//! let position: f32 = random.uniform();
//! let [vx, vy] = random.normal_pair::<f64>();
//! let species = random.range(0..3u32);
//!
//! assert!((0.0..1.0).contains(&position));
//! assert_ne!(vx, vy);
//! assert!(species < 3);
//! ```
//!
//! # Where to start
//! [`Philox`] has all the draws. It also has the traits of [`rand_core`], so the distributions of
//! `rand` 0.10 work with it. [`philox4x32`] is the bare function, for counters of your own. Neither
//! is for cryptography.

#![forbid(unsafe_code)]
#![allow(private_bounds, reason = "private supertraits seal the public ones")]

mod float;
mod generator;
mod integer;
mod rounds;
mod traits;

pub use float::Float;
pub use generator::Philox;
pub use integer::Integer;
pub use rand_core;
pub use rounds::philox4x32;
