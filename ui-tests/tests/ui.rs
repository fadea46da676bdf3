//! Each mistake gives one message, at the user's token. Its twin beside it compiles.

#[test]
fn mistakes_fail_and_their_twins_pass() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/cases/*/fail.rs");
    cases.pass("tests/cases/*/pass.rs");
}
