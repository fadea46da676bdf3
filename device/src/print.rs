//! The printing macros of `std`, for the GPU. On the CPU a kernel uses `std`'s own.

use core::fmt;

/// Text is sent in pieces of this many bytes. Another thread's output never splits a piece.
const PIECE: usize = 255;

unsafe extern "C" {
    /// Supplied by the driver, which prints when the host next waits for the device.
    fn vprintf(format: *const u8, arguments: *const *const u8) -> i32;
}

struct Console {
    text: [u8; PIECE + 1],
    len: usize,
}

impl Console {
    fn flush(&mut self) {
        self.text[self.len.min(PIECE)] = 0;
        self.len = 0;
        // SAFETY: both strings end with a NUL, and the one argument matches the format.
        unsafe { vprintf(c"%s".as_ptr().cast(), &self.text.as_ptr()) };
    }
}

impl fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // A NUL would end the piece early, so it is left out.
        for byte in text.bytes().filter(|&byte| byte != 0) {
            if self.len >= PIECE {
                self.flush();
            }
            self.text[self.len] = byte;
            self.len += 1;
        }
        Ok(())
    }
}

#[inline(never)]
pub fn print(arguments: fmt::Arguments<'_>) {
    let mut console = Console { text: [0; PIECE + 1], len: 0 };
    let result = fmt::write(&mut console, arguments);
    console.flush();
    assert!(result.is_ok(), "a formatting trait implementation returned an error");
}

/// Where the printing macros of the GPU's `std` lead. Unlike `no_mangle`, the attribute lets a
/// kernel that does not print drop it.
#[rustc_std_internal_symbol]
fn warplend_print(arguments: fmt::Arguments<'_>) {
    print(arguments);
}

/// Prints to the host's standard output.
#[macro_export]
macro_rules! print {
    ($($text:tt)*) => { $crate::print::print(::core::format_args!($($text)*)) };
}

/// Prints a line to the host's standard output.
#[macro_export]
macro_rules! println {
    () => { $crate::print!("\n") };
    ($($text:tt)*) => { $crate::print!("{}\n", ::core::format_args!($($text)*)) };
}

/// As `print!`: the GPU has one output.
#[macro_export]
macro_rules! eprint {
    ($($text:tt)*) => { $crate::print!($($text)*) };
}

/// As `println!`: the GPU has one output.
#[macro_export]
macro_rules! eprintln {
    ($($text:tt)*) => { $crate::println!($($text)*) };
}

/// Prints an expression with its place and value, and gives the value back.
#[macro_export]
macro_rules! dbg {
    () => { $crate::println!("[{}:{}:{}]", ::core::file!(), ::core::line!(), ::core::column!()) };
    ($expression:expr $(,)?) => {
        match $expression {
            value => {
                let (file, line, column) = (::core::file!(), ::core::line!(), ::core::column!());
                let text = ::core::stringify!($expression);
                $crate::println!("[{}:{}:{}] {} = {:#?}", file, line, column, text, &value);
                value
            }
        }
    };
    ($($expression:expr),+ $(,)?) => { ($($crate::dbg!($expression)),+,) };
}
