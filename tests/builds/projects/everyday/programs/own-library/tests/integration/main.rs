mod cases;

#[test]
fn cases() {
    assert_eq!(check::run(cases::ALL), std::process::ExitCode::SUCCESS);
}
