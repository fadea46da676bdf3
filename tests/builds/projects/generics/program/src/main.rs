mod cases;

fn main() -> std::process::ExitCode {
    check::run(cases::ALL)
}
