use std::{env, fs, path::Path};

fn main() {
    let len = if env::var_os("CARGO_FEATURE_FINE").is_some() { 16 } else { 4 };
    let cubes: Vec<u64> = (0..len).map(|i| i * i * i).collect();
    let path = Path::new(&env::var_os("OUT_DIR").unwrap()).join("cubes.rs");
    fs::write(path, format!("pub const CUBES: [u64; {len}] = {cubes:?};")).unwrap();

    println!("cargo::rustc-check-cfg=cfg(fast_path, native_target)");
    println!("cargo::rustc-cfg=fast_path");
    println!("cargo::rustc-env=TABLE_SEED=abc");
    // A script that is run again for the GPU would decide otherwise.
    if env::var("TARGET") == env::var("HOST") {
        println!("cargo::rustc-cfg=native_target");
    }
}
