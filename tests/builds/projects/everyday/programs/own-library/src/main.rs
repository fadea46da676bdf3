mod cases;

// A kernel may reach the library through a name that the program gives it.
use own_library as engine;

fn main() -> std::process::ExitCode {
    check::run(cases::ALL)
}
