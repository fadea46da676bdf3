use std::{env, fs, path::Path};

fn main() {
    let path = Path::new(&env::var_os("OUT_DIR").unwrap()).join("polynomial.rs");
    fs::write(path, "pub fn polynomial(x: u64) -> u64 { 3 * x * x + 7 }").unwrap();
    println!("cargo::rustc-check-cfg=cfg(stencil, values(\"wide\"))");
    println!("cargo::rustc-cfg=stencil=\"wide\"");
    println!("cargo::rustc-env=BUILD_NAME=nightly-42");
}
