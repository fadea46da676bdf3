//! `cargo warplend`: starts a crate, checks a machine, and shows what became of a kernel.

mod doctor;
mod kernels;
mod new;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::Parser;
use warplend_compiler::cache;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Starts warplend crates, checks the machine, and shows what became of a kernel.
#[derive(Parser)]
#[command(bin_name = "cargo warplend", version)]
enum Task {
    /// Make a crate with a first kernel, which `cargo run` runs at once
    ///
    /// It depends on the warplend that this tool was installed from, unless an option names another.
    New {
        /// The crate's name, or the path of its folder
        name: PathBuf,
        #[command(flatten)]
        source: new::Choice,
    },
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

/// The cargo that started this tool.
fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

fn perform(task: Task) -> Result<()> {
    match task {
        Task::New { name, source } => new::create(&name, source)?,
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
