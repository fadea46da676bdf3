//! `warplend-mpi` is a workspace of its own, which builds only where MPI is installed.

use std::env;
use std::process::Command;

/// Makes a command of cargo work on it.
pub const MANIFEST: &str = "--manifest-path=mpi/Cargo.toml";

/// Whether it can be built. If not, this says that `what` is left out.
pub fn is_installed(what: &str) -> bool {
    let compiler = env::var_os("MPICC").unwrap_or("mpicc".into());
    let is_there =
        Command::new(&compiler).arg("-show").output().is_ok_and(|it| it.status.success());
    if !is_there {
        println!(
            "Left out: the {what} of warplend-mpi, since there is no `{}`. They need Open MPI or \
             MPICH, and libclang.",
            compiler.display()
        );
    }
    is_there
}
