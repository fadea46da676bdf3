//! `cargo warplend`: checks and prepares a machine, and shows what became of a kernel.

mod doctor;
mod kernels;

use std::process::ExitCode;

use clap::Parser;
use warplend_compiler::cache;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Checks and prepares a machine for warplend.
#[derive(Parser)]
#[command(bin_name = "cargo warplend", version)]
enum Task {
    /// Check the toolchain, the driver and the devices, and say how to mend what is wrong
    Doctor,
    /// Get the standard library's sources, which kernels are compiled against
    Setup,
    /// Build the current package, and print a kernel's PTX
    Ptx {
        /// The variant, such as `general`, in the place of the one that the usual launch runs
        #[arg(long)]
        variant: Option<String>,
        /// Its name, such as `scale`, `scale<f32>` or `my_crate::scale`
        kernel: String,
        /// Passed on to `cargo build`, such as `--release`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Build the current package, and list the checks in a kernel's loops and its arrays in local memory
    Slow {
        /// Its name, as for `ptx`
        kernel: String,
        /// Passed on to `cargo build`, such as `--release`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Empty the cache of sysroots and compiled kernels
    Clean,
}

fn perform(task: Task) -> Result<()> {
    match task {
        Task::Doctor => doctor::examine()?,
        Task::Setup => println!(
            "The standard library's sources are in {}",
            warplend_compiler::setup()?.display()
        ),
        Task::Ptx { variant, kernel, arguments } => {
            kernels::print_ptx(&kernel, variant.as_deref(), &arguments)?
        }
        Task::Slow { kernel, arguments } => kernels::print_findings(&kernel, &arguments)?,
        Task::Clean => {
            let bytes = cache::size()?;
            cache::clean()?;
            println!("Removed {} MiB from {}", bytes >> 20, cache::root()?.display());
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    // Cargo passes its subcommand's name first.
    let arguments = std::env::args_os()
        .enumerate()
        .filter(|(index, argument)| *index != 1 || argument != "warplend");
    perform(Task::parse_from(arguments.map(|(_, argument)| argument)))
        .map(|()| ExitCode::SUCCESS)
        .unwrap_or_else(|error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        })
}
