//! Vectors, matrices and solvers that are split by rows among the ranks.

mod halo;
mod matrix;
mod partition;
mod solver;
mod vector;

pub use halo::Halo;
pub use matrix::DistributedMatrix;
pub use partition::Partition;
pub use solver::DistributedSolver;
pub use vector::DistributedVector;
