//! Finds the kernels in a compiled program.

use warplend_device::abi::{Start, Variant, Variants, original_place, parse_place, unescaped};

/// How each kernel's text starts. It is split so that a search does not take this constant for a
/// kernel.
pub(crate) const MARKER: [&str; 2] = ["// warplend ", "kernel "];
/// Starts a comment with a place, as `line:column:file`, a space, and what is slow there.
pub(crate) const SLOW: &str = "// slow ";

/// The comment of a kernel that is as rustc made it.
pub(crate) const UNOPTIMISED: &str = "// not optimised\n";

/// A kernel in a program or library.
pub struct Embedded {
    /// Such as `my_crate::scale<f32>`.
    pub name: String,
    text: String,
}

impl Embedded {
    /// The name and the PTX of each body, from the one that the usual launch runs to the one that
    /// serves any.
    pub fn bodies(&self) -> Vec<(String, String)> {
        let variants = Variants::new(&self.text);
        let body = |facts| variants.module(Variant { facts, ..Variant::default() }, &[]);
        variants.bodies().map(|facts| (facts.to_string(), body(facts))).collect()
    }

    /// The first body, with each of the other parts that a launch can put around a body.
    pub fn other_starts(&self) -> Vec<String> {
        let variants = Variants::new(&self.text);
        let facts = variants.bodies().next().unwrap_or_default();
        let constants = vec![3; variants.constants()];
        let module = |(start, fits_any_block)| {
            variants.module(Variant { facts, start, fits_any_block }, &constants)
        };
        [(Start::Cancellable, true), (Start::Chained, false)].map(module).into()
    }

    /// Whether the optimiser has made its bodies.
    pub fn is_optimised(&self) -> bool {
        !self.text.contains(UNOPTIMISED)
    }

    /// Why it is not optimised, if the optimiser has failed.
    pub fn warnings(&self) -> Vec<String> {
        crate::ptx::warnings(&self.text)
    }

    /// The user's file and line of each thing that is slow in the first body, and what it is.
    pub fn findings(&self) -> Vec<(String, u32, String)> {
        let finding = |line: &str| {
            let (place, what) = line.strip_prefix(SLOW)?.split_once(' ')?;
            let (file, line, _) = parse_place(&String::from_utf8_lossy(&unescaped(place)?))?;
            let (file, line) = original_place(&self.text, &file, line).unwrap_or((file, line));
            Some((file, line, what.to_owned()))
        };
        let mut findings: Vec<_> = self.text.lines().filter_map(finding).collect();
        findings.sort();
        findings.dedup();
        findings
    }
}

/// The kernels among the bytes of a compiled file.
pub fn embedded_kernels(file: &[u8]) -> Vec<Embedded> {
    let marker = MARKER.concat();
    let kernel = |text: &[u8]| {
        let text = String::from_utf8_lossy(text);
        let text = &text[text.find(&marker)?..];
        let name = text[marker.len()..].lines().next()?.to_owned();
        // A linker may lay the marker's halves side by side, but then no name follows.
        (!name.is_empty() && text.contains("\n.version "))
            .then(|| Embedded { name, text: text.to_owned() })
    };
    file.split(|&byte| byte == 0).filter(|text| text.len() > 100).filter_map(kernel).collect()
}
