//! The environment variables that turn something on.

/// Whether a variable is set to anything but `0` or nothing.
pub fn is_switched_on(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0")
}
