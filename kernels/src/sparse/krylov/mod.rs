//! Krylov methods. A solve is a graph whose loops the device ends, or else one cooperative kernel.

mod bicgstab;
mod cg;
mod cg_single;
mod control;
mod cycles;
mod gmres;
mod minres;
mod report;
mod resident_cg;
mod scaling;
mod settings;
mod solver;
mod step;
mod sums;
mod system;
pub mod team;

pub use report::{DeviceReport, Reason, Report};
pub use resident_cg::Placement;
pub use settings::{Method, Settings};
pub use solver::Solver;
