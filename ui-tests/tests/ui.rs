//! Each mistake gives one message, at the user's token. Its twin beside it compiles.

/// The expected messages are those of Rust 1.95. Later compilers word their part of these otherwise.
const REWORDED: [&str; 4] =
    ["captured_host_memory", "hidden_reference", "self_in_a_field", "stashed_thread"];

#[test]
fn mistakes_fail_and_their_twins_pass() {
    let cases = trybuild::TestCases::new();
    for folder in std::fs::read_dir("tests/cases").unwrap() {
        let folder = folder.unwrap().path();
        if rustversion::cfg!(stable(1.95)) || !REWORDED.iter().any(|name| folder.ends_with(name)) {
            cases.compile_fail(folder.join("fail.rs"));
        }
    }
    cases.pass("tests/cases/*/pass.rs");
}
