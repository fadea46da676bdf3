//! Finds the kernels in a compiled program.

/// How each kernel's PTX starts. It is split so that this constant is not taken for one.
pub(crate) const MARKER: [&str; 2] = ["// warplend ", "kernel "];

/// A kernel in a program or library.
pub struct Embedded {
    /// Such as `my_crate::scale<f32>`.
    pub name: String,
    /// Its PTX.
    pub ptx: String,
}

/// The kernels among the bytes of a compiled file.
pub fn embedded_kernels(file: &[u8]) -> Vec<Embedded> {
    let marker = MARKER.concat();
    let kernel = |text: &[u8]| {
        let text = String::from_utf8_lossy(text);
        let ptx = &text[text.find(&marker)?..];
        let name = ptx[marker.len()..].lines().next()?.to_owned();
        // A linker may lay the marker's halves side by side, but then no name follows.
        (!name.is_empty() && ptx.contains("\n.version "))
            .then(|| Embedded { name, ptx: ptx.to_owned() })
    };
    file.split(|&byte| byte == 0).filter(|text| text.len() > 100).filter_map(kernel).collect()
}
